package maintenance

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// IsLocalVolume reports whether a volume's data is on a node. usedThere says whether a pod on that node has its claim.
func IsLocalVolume(v *corev1.PersistentVolume, node *corev1.Node, usedThere bool) bool {
	onHost := v.Spec.Local != nil || v.Spec.HostPath != nil
	if onHost && usedThere {
		return true
	}
	if v.Spec.NodeAffinity == nil || v.Spec.NodeAffinity.Required == nil {
		return false
	}
	required := v.Spec.NodeAffinity.Required
	// A CSI driver of local disks pins a volume by a label of its own, whose value is the node's name.
	// That label may have gone with the driver, so it is not looked for on the Node.
	for _, term := range required.NodeSelectorTerms {
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 && isNameOf(node, r.Values[0]) {
				return true
			}
		}
	}
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(required).Match(node) // a term that cannot be parsed matches no node
	return onHost && matches
}

func isNameOf(node *corev1.Node, name string) bool {
	return name == node.Name || name != "" && name == node.Labels[corev1.LabelHostname]
}
