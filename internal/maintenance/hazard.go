package maintenance

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// longGracePeriod is long enough that someone who watches a drain wants to be told of it.
const longGracePeriod = 5 * time.Minute

// An Effect is what a hazard does to a drain.
type Effect string

const (
	// Refuses means that the drain must not start.
	Refuses Effect = "refuses"
	// Blocks means that it waits until something else changes.
	Blocks Effect = "blocks"
	// Hurts means that data or work is lost.
	Hurts Effect = "hurts"
	Slows Effect = "slows"
)

// effects are in order, worst first.
var effects = []Effect{Refuses, Blocks, Hurts, Slows}

// Compare puts the worse effect first.
func (e Effect) Compare(other Effect) int {
	return slices.Index(effects, e) - slices.Index(effects, other)
}

// A HazardKind says what a hazard is, and so which fields of the Hazard are set.
type HazardKind string

// These are about a Pod.
const (
	NoController    HazardKind = "NoController"
	EmptyDir        HazardKind = "EmptyDir"
	ToleratesCordon HazardKind = "ToleratesCordon"
	UnfinishedJob   HazardKind = "UnfinishedJob"
	// SlowToStop has the GracePeriod.
	SlowToStop HazardKind = "SlowToStop"
	// HostPath has the path as its Volume.
	HostPath HazardKind = "HostPath"
	// LocalClaim and UnreadableClaim have the claim's name as their Volume.
	LocalClaim      HazardKind = "LocalClaim"
	UnreadableClaim HazardKind = "UnreadableClaim"
	// SeveralBudgets has the names of the pod's PodDisruptionBudgets as Names.
	SeveralBudgets HazardKind = "SeveralBudgets"
)

// These are about a Budget. They have its BudgetStatus, and its pods on the node as Names.
const (
	NoHeadroom     HazardKind = "NoHeadroom"
	LittleHeadroom HazardKind = "LittleHeadroom"
	// HeadroomNotRegained is LittleHeadroom where the evicted pods cannot be replaced. Its Names are only the pods that have no room elsewhere.
	HeadroomNotRegained HazardKind = "HeadroomNotRegained"
)

// These are about the node.
const (
	KubeletNotReady HazardKind = "KubeletNotReady"
	// Unwatched has the AgentProblem.
	Unwatched HazardKind = "Unwatched"
	// NoRoom has the pods that would find no other node as Names.
	NoRoom HazardKind = "NoRoom"
)

// A Hazard is something to know before draining. Pod and Budget are "namespace/name".
type Hazard struct {
	Kind   HazardKind
	Effect Effect

	Pod          string
	GracePeriod  time.Duration
	Volume       string
	Budget       string
	BudgetStatus policyv1.PodDisruptionBudgetStatus
	Names        []string
	AgentProblem *fleet.AgentProblem
}

// podHazards returns the hazards that show in the pod itself.
func podHazards(pod *corev1.Pod, o Options) (hazards []Hazard) {
	if cluster.HasEnded(pod) {
		return nil
	}
	add := func(kind HazardKind, effect Effect) {
		hazards = append(hazards, Hazard{Kind: kind, Effect: effect, Pod: podName(pod)})
	}
	// A DaemonSet's pod is evicted only if the DaemonSet is gone.
	if owner := metav1.GetControllerOf(pod); owner == nil || owner.Kind == "DaemonSet" {
		add(NoController, refusesUnless(o.Force))
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }) {
		add(EmptyDir, refusesUnless(o.DeleteEmptyDirData))
	}
	if mayComeBack(pod) {
		add(ToleratesCordon, Hurts)
	}
	if runsJob(pod) && o.WaitForJobs == 0 {
		add(UnfinishedJob, Hurts)
	}
	if seconds := pod.Spec.TerminationGracePeriodSeconds; seconds != nil {
		if grace := time.Duration(*seconds) * time.Second; grace >= o.Timeout {
			hazards = append(hazards, Hazard{Kind: SlowToStop, Effect: Blocks, Pod: podName(pod), GracePeriod: grace})
		} else if grace >= longGracePeriod {
			hazards = append(hazards, Hazard{Kind: SlowToStop, Effect: Slows, Pod: podName(pod), GracePeriod: grace})
		}
	}
	return hazards
}

func refusesUnless(allowed bool) Effect {
	if allowed {
		return Hurts
	}
	return Refuses
}

// budgetHazards finds the PodDisruptionBudgets that do not let all of their pods on the node go at once.
// A budget regains its headroom only when a replacement is ready, which never happens for a homeless pod.
func budgetHazards(protected []protectedPods, homeless []string) (hazards []Hazard) {
	for _, p := range protected {
		h := Hazard{Budget: p.budgetName(), BudgetStatus: p.budget.Status, Names: p.pods}
		stranded := slices.DeleteFunc(slices.Clone(p.pods), func(pod string) bool { return !slices.Contains(homeless, pod) })
		switch allowed := int(p.budget.Status.DisruptionsAllowed); {
		case allowed <= 0:
			h.Kind, h.Effect = NoHeadroom, Blocks
		case allowed < len(stranded):
			h.Kind, h.Effect, h.Names = HeadroomNotRegained, Blocks, stranded
		case allowed < len(p.pods):
			h.Kind, h.Effect = LittleHeadroom, Slows
		default:
			continue
		}
		hazards = append(hazards, h)
	}
	return hazards
}

func nodeHazards(t Target, pods int, o Options) (hazards []Hazard) {
	if !t.Ready && pods > 0 {
		hazards = append(hazards, Hazard{Kind: KubeletNotReady, Effect: Blocks})
	}
	if t.agentProblem != nil && o.HasCommand {
		hazards = append(hazards, Hazard{Kind: Unwatched, Effect: Blocks, AgentProblem: t.agentProblem})
	}
	return hazards
}
