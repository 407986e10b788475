package maintenance

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/room"
)

// An Inspection says what draining one node would involve.
type Inspection struct {
	Target Target
	// Pods are those that would be evicted.
	Pods []string
	// Hazards are in order, worst first.
	Hazards []Hazard
}

// Inspect looks at each node as if it were the only one to leave. It changes nothing.
func Inspect(ctx context.Context, c *cluster.Client, targets []Target, o Options) ([]Inspection, error) {
	in := inspector{options: o, client: c, budgets: newBudgetCache(c), survey: room.NewSurvey(c)}
	var inspections []Inspection
	for _, t := range targets {
		inspection, err := in.inspect(ctx, t)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.Name, err)
		}
		inspections = append(inspections, inspection)
	}
	return inspections, nil
}

type inspector struct {
	options Options
	client  *cluster.Client
	budgets budgetCache
	survey  *room.Survey
}

func (in inspector) inspect(ctx context.Context, t Target) (Inspection, error) {
	pods, err := listEvictable(ctx, in.client, t.Name)
	if err != nil {
		return Inspection{}, err
	}
	var hazards []Hazard
	for _, pod := range pods {
		volumes, err := in.volumeHazards(ctx, t, pod)
		if err != nil {
			return Inspection{}, err
		}
		budgets, err := in.budgets.covering(ctx, pod)
		if err != nil {
			return Inspection{}, err
		}
		if len(budgets) > 1 { // the Eviction API refuses such a pod
			h := Hazard{Kind: SeveralBudgets, Effect: Refuses, Pod: podName(pod)}
			for _, b := range budgets {
				h.Names = append(h.Names, b.Name)
			}
			hazards = append(hazards, h)
		}
		hazards = slices.Concat(hazards, podHazards(pod, in.options), volumes)
	}
	protected, err := in.budgets.groupByBudget(ctx, pods)
	if err != nil {
		return Inspection{}, err
	}
	homeless, err := in.survey.Homeless(ctx, replaced(pods), []string{t.Name})
	if err != nil {
		return Inspection{}, err
	}
	if len(homeless) > 0 {
		h := Hazard{Kind: NoRoom, Effect: Hurts, Names: podNames(homeless)}
		if in.options.RequireRoom {
			h.Effect = Blocks
		}
		hazards = append(hazards, h)
	}
	hazards = slices.Concat(hazards, budgetHazards(protected, podNames(homeless)), nodeHazards(t, len(pods), in.options))
	slices.SortStableFunc(hazards, func(a, b Hazard) int { return a.Effect.Compare(b.Effect) })
	return Inspection{Target: t, Pods: podNames(pods), Hazards: hazards}, nil
}

// volumeHazards finds the data that cannot follow a pod to another node.
func (in inspector) volumeHazards(ctx context.Context, t Target, pod *corev1.Pod) (hazards []Hazard, err error) {
	if cluster.HasEnded(pod) {
		return nil, nil
	}
	add := func(kind HazardKind, volume string) {
		hazards = append(hazards, Hazard{Kind: kind, Effect: Hurts, Pod: podName(pod), Volume: volume})
	}
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.HostPath != nil:
			add(HostPath, v.HostPath.Path)
		case v.PersistentVolumeClaim != nil:
			claim := v.PersistentVolumeClaim.ClaimName
			switch local, err := in.isLocal(ctx, t, pod, claim); {
			case apierrors.IsForbidden(err):
				add(UnreadableClaim, claim)
			case err != nil && !apierrors.IsNotFound(err):
				return nil, err
			case local:
				add(LocalClaim, claim)
			}
		}
	}
	return hazards, nil
}

// isLocal reports whether a claim's volume is on the pod's own node.
func (in inspector) isLocal(ctx context.Context, t Target, pod *corev1.Pod, name string) (bool, error) {
	claim, err := in.client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || claim.Spec.VolumeName == "" {
		return false, err
	}
	volume, err := in.client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	return IsLocalVolume(volume, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: t.Name, Labels: t.Labels}}, true), nil
}
