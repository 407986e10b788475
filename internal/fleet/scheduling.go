package fleet

import (
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
)

// Tolerates reports whether a pod tolerates a taint, by the scheduler's own rules.
func Tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	// The API server admits a toleration with Gt or Lt only in a cluster that supports them.
	const comparisons = true
	return scheduling.TolerationsTolerateTaint(klog.Background(), tolerations, &taint, comparisons)
}

// RequiredTerms returns the alternatives of a pod's required node affinity.
func RequiredTerms(pod corev1.PodSpec) []corev1.NodeSelectorTerm {
	if a := pod.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}
