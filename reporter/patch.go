package reporter

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A patch is a strategic merge patch of a Node.
type patch struct {
	Metadata struct {
		UID             types.UID          `json:"uid"`
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]string  `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec   *specPatch `json:"spec,omitempty"`
	Status struct {
		Conditions []conditionPatch `json:"conditions,omitempty"`
	} `json:"status,omitzero"`

	// base is the Node that the patch is for. It is not sent.
	base *corev1.Node
}

type specPatch struct {
	Taints []corev1.Taint `json:"taints"`
}

type conditionPatch struct {
	corev1.NodeCondition
	// These two are sent even when they are empty. A merge would otherwise keep the old text.
	Reason    string `json:"reason"`
	Message   string `json:"message"`
	Directive string `json:"$patch,omitempty"`
}

func newPatch(base *corev1.Node, edits []edit) *patch {
	p := &patch{base: base}
	p.Metadata.UID = base.UID
	p.Metadata.Labels, p.Metadata.Annotations = map[string]*string{}, map[string]string{}
	for _, e := range edits {
		e.apply(p)
	}
	return p
}

// requireUnchanged makes the patch fail if the Node has changed since it was read.
func (p *patch) requireUnchanged() { p.Metadata.ResourceVersion = p.base.ResourceVersion }

// setTaint replaces the taints of a key with those given. The list is atomic:
// it is written whole, so it must not have changed since it was read.
func (p *patch) setTaint(key string, taints ...corev1.Taint) {
	if p.Spec == nil {
		p.Spec = &specPatch{Taints: append([]corev1.Taint{}, p.base.Spec.Taints...)}
		p.requireUnchanged()
	}
	p.Spec.Taints = append(slices.DeleteFunc(p.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key }), taints...)
}
