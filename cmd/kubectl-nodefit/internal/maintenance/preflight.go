package maintenance

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
)

// longGrace is a grace period that someone who watches a drain would want to know of.
const longGrace = 5 * time.Minute

// An Effect is what a hazard does to a drain.
type Effect string

const (
	// Refuses stops it before anything is changed.
	Refuses Effect = "refuses"
	// Blocks holds it up until something else changes.
	Blocks Effect = "blocks"
	Hurts  Effect = "hurts"
	Slows  Effect = "slows"
)

var effects = []Effect{Refuses, Blocks, Hurts, Slows}

// A Hazard is something to know before draining.
type Hazard struct {
	Effect  Effect `json:"effect"`
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// A Preflight has the nodes in the order in which they would be taken.
type Preflight struct {
	Nodes []Outlook `json:"nodes"`
	// Done are those that have been through this maintenance already.
	Done []string `json:"done,omitempty"`
}

// An Outlook is what draining one node would involve.
type Outlook struct {
	Node    string   `json:"node"`
	Zone    string   `json:"zone,omitempty"`
	Pods    []string `json:"pods"`
	Hazards []Hazard `json:"hazards,omitempty"`
}

// Refused reports whether a hazard needs the user's consent, or mending, first.
func (p *Preflight) Refused() bool {
	return slices.ContainsFunc(p.Nodes, func(o Outlook) bool {
		return slices.ContainsFunc(o.Hazards, func(h Hazard) bool { return h.Effect == Refuses })
	})
}

// Print names a few of each node's pods, or with wide all.
func (p *Preflight) Print(s *screen.Screen, wide bool) {
	if len(p.Done) > 0 {
		s.Line("Already maintained for this reason, so skipped (--again repeats it): %s", screen.Some(p.Done, wide))
	}
	for _, o := range p.Nodes {
		name := o.Node
		if o.Zone != "" {
			name += " in " + o.Zone
		}
		if len(o.Pods) == 0 {
			s.Line("%s: no pod to evict", name)
		} else {
			s.Line("%s: %s to evict: %s", name, screen.Count(len(o.Pods), "pod"), screen.Some(o.Pods, wide))
		}
		for _, h := range o.Hazards {
			s.Line("  %-8s %s %s", h.Effect+":", h.Subject, h.Message)
		}
	}
}

// An inspector looks nodes over, and changes nothing.
type inspector struct {
	Options
	client *cluster.Client
	guards guards
}

func (in inspector) inspect(ctx context.Context, t target) (Outlook, error) {
	pods, err := evictable(ctx, in.client, t.name)
	if err != nil {
		return Outlook{}, err
	}
	o := Outlook{Node: t.name, Zone: t.zone, Pods: []string{}}
	for i := range pods {
		pod := &pods[i]
		volumes, err := in.volumeHazards(ctx, pod)
		if err != nil {
			return Outlook{}, err
		}
		budgets, err := in.guards.covering(ctx, pod)
		if err != nil {
			return Outlook{}, err
		}
		if len(budgets) > 1 {
			o.Hazards = append(o.Hazards, Hazard{Refuses, "pod " + podName(pod), fmt.Sprintf(
				"is under the PodDisruptionBudgets %s and %s, and no pod under two can be evicted; narrow one's selector", budgets[0].Name, budgets[1].Name)})
		}
		o.Pods, o.Hazards = append(o.Pods, podName(pod)), slices.Concat(o.Hazards, podHazards(pod, in.Options), volumes)
	}
	guards, err := in.guards.over(ctx, pods)
	for _, g := range guards {
		switch status := g.budget.Status; {
		case status.DisruptionsAllowed <= 0:
			o.Hazards = append(o.Hazards, Hazard{Blocks, g.name(), fmt.Sprintf("has no headroom for %s (%d healthy, %d needed); add a replica, or relax it",
				screen.Some(g.pods, false), status.CurrentHealthy, status.DesiredHealthy)})
		case int(status.DisruptionsAllowed) < len(g.pods):
			o.Hazards = append(o.Hazards, Hazard{Slows, g.name(), fmt.Sprintf("lets %d of its %d pods here go at a time", status.DisruptionsAllowed, len(g.pods))})
		}
	}
	if !t.ready && len(pods) > 0 {
		o.Hazards = append(o.Hazards, Hazard{Blocks, "the kubelet", "is not ready, so it may never confirm that the pods have stopped"})
	}
	if t.unwatched != nil && in.Run != "" {
		o.Hazards = append(o.Hazards, Hazard{Blocks, "the node", "is unwatched (" + t.unwatched.Message + "), and only its agent can pass it for release"})
	}
	slices.SortStableFunc(o.Hazards, func(a, b Hazard) int { return slices.Index(effects, a.Effect) - slices.Index(effects, b.Effect) })
	return o, err
}

// podHazards are those that show in the pod itself.
func podHazards(pod *corev1.Pod, o Options) (hazards []Hazard) {
	if finished(pod) {
		return nil
	}
	add := func(effect Effect, format string, args ...any) {
		hazards = append(hazards, Hazard{effect, "pod " + podName(pod), fmt.Sprintf(format, args...)})
	}
	needs := func(consent bool, flag, harm string) {
		if consent {
			add(Hurts, "%s", harm)
		} else {
			add(Refuses, "%s; %s accepts that", harm, flag)
		}
	}
	// The drain library picks a DaemonSet's pod only if the DaemonSet is gone.
	if owner := metav1.GetControllerOf(pod); owner == nil || owner.Kind == "DaemonSet" {
		needs(o.Force, "--force", "has no controller, so nothing will replace it")
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }) {
		needs(o.DeleteEmptyDirData, "--delete-emptydir-data", "will lose the data in its emptyDir")
	}
	if returns(pod) {
		add(Hurts, "tolerates the cordon, so its replacement may come here, and is then left running")
	}
	if runsJob(pod) && o.WaitForJobs == 0 {
		add(Hurts, "will lose its Job's unfinished work; --wait-for-jobs lets it finish")
	}
	if seconds := pod.Spec.TerminationGracePeriodSeconds; seconds != nil {
		if grace := time.Duration(*seconds) * time.Second; grace >= o.Timeout {
			add(Blocks, "may take %s to stop, and --timeout is %s", grace, o.Timeout)
		} else if grace >= longGrace {
			add(Slows, "may take %s to stop", grace)
		}
	}
	return hazards
}

// volumeHazards finds the data that cannot follow a pod to another node.
func (in inspector) volumeHazards(ctx context.Context, pod *corev1.Pod) (hazards []Hazard, err error) {
	add := func(format string, args ...any) {
		hazards = append(hazards, Hazard{Hurts, "pod " + podName(pod), fmt.Sprintf(format, args...)})
	}
	for _, v := range pod.Spec.Volumes {
		switch {
		case finished(pod):
		case v.HostPath != nil:
			add("leaves behind what it keeps in the host's %s", v.HostPath.Path)
		case v.PersistentVolumeClaim != nil:
			claim := v.PersistentVolumeClaim.ClaimName
			switch local, err := in.isLocal(ctx, pod, claim); {
			case apierrors.IsForbidden(err):
				add("uses the claim %s, which may be local: you may not read it or its volume", claim)
			case err != nil && !apierrors.IsNotFound(err):
				return nil, err
			case local:
				add("uses the local claim %s, so it cannot run until the node is back", claim)
			}
		}
	}
	return hazards, nil
}

func (in inspector) isLocal(ctx context.Context, pod *corev1.Pod, name string) (bool, error) {
	claim, err := in.client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || claim.Spec.VolumeName == "" {
		return false, err
	}
	volume, err := in.client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	local := volume.Spec.Local != nil || volume.Spec.HostPath != nil
	// A CSI driver of local disks pins a volume by a label of its own, whose value is the node's name.
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
				local = local || slices.Equal(r.Values, []string{pod.Spec.NodeName})
			}
		}
	}
	return local, nil
}
