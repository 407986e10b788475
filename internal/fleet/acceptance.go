package fleet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

// Acceptance returns the agent's side of the acceptance tests, and whether that gate is switched on.
func (n Node) Acceptance() (a nodeapi.Acceptance, on bool) {
	if n.Summary == nil || n.Summary.Acceptance == nil {
		return nodeapi.Acceptance{}, false
	}
	return *n.Summary.Acceptance, true
}

// Tests returns the controller's record. One that cannot be read counts as none: the agent reports
// it, and the controller's next run replaces it.
func (n Node) Tests() acceptance.Record {
	record, _ := acceptance.Read(n.Annotations)
	return record
}

// TestsDue returns the finding that says why the tests are due, and how far they have come.
func (n Node) TestsDue() (due nodeapi.Finding, found bool) {
	if n.Summary != nil {
		probe, _ := n.Summary.Probe(nodeapi.AcceptanceName)
		if i := slices.IndexFunc(probe.Findings, func(f nodeapi.Finding) bool { return f.Reason == nodeapi.TestsDue }); i >= 0 {
			return probe.Findings[i], true
		}
	}
	return nodeapi.Finding{}, false
}

// AcceptanceTaint returns the acceptance gate's pending or failed taint, if one is on the Node.
func (n Node) AcceptanceTaint() (taint corev1.Taint, found bool) {
	keys := []string{n.JoinTaint() + "-" + nodeapi.AcceptanceName, n.FailedPrefix() + nodeapi.AcceptanceName}
	if i := slices.IndexFunc(n.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(keys, t.Key) }); i >= 0 {
		return n.Spec.Taints[i], true
	}
	return corev1.Taint{}, false
}

// PodsAtWork names the pods that a test would disturb. It leaves out those that every node has,
// and while the acceptance gate's taint is on, those that have chosen to tolerate it.
func PodsAtWork(ctx context.Context, c *cluster.Client, n Node) (names []string, err error) {
	taint, tainted := n.AcceptanceTaint()
	tolerates := func(t corev1.Toleration) bool { return tainted && t.ToleratesTaint(klog.Background(), &taint, false) }
	pods, err := c.PodsOn(ctx, n.Name)
	for _, pod := range pods {
		_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
		switch owner := metav1.GetControllerOf(pod); {
		case static, owner != nil && owner.Kind == "DaemonSet":
		case cluster.HasEnded(pod):
		case pod.Labels[nodeapi.JobLabel] == nodeapi.AcceptanceName, slices.ContainsFunc(pod.Spec.Tolerations, tolerates):
		default:
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	return names, err
}
