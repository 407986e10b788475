package reporter

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// trimNode keeps only the fields that the agent reads. Most of a Node's size is
// its list of images and other writers' managedFields.
func trimNode(node *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:            node.Name,
			UID:             node.UID,
			ResourceVersion: node.ResourceVersion,
			Labels:          node.Labels,
			Annotations:     node.Annotations,
			ManagedFields: slices.DeleteFunc(slices.Clone(node.ManagedFields), func(e metav1.ManagedFieldsEntry) bool {
				return e.Manager != nodeapi.FieldManager || e.FieldsV1 == nil
			}),
		},
		Spec: corev1.NodeSpec{Taints: node.Spec.Taints, Unschedulable: node.Spec.Unschedulable},
		Status: corev1.NodeStatus{
			Capacity:         extendedResources(node.Status.Capacity),
			Allocatable:      extendedResources(node.Status.Allocatable),
			Conditions:       node.Status.Conditions,
			DeclaredFeatures: node.Status.DeclaredFeatures,
			NodeInfo:         corev1.NodeSystemInfo{BootID: node.Status.NodeInfo.BootID},
		},
	}
}

// extendedResources leaves out CPU, memory and the other resources that every node has.
func extendedResources(all corev1.ResourceList) corev1.ResourceList {
	extended := maps.Clone(all)
	maps.DeleteFunc(extended, func(name corev1.ResourceName, _ resource.Quantity) bool { return !strings.Contains(string(name), "/") })
	return extended
}

// node returns the latest Node, or nil. It must not be modified.
func (r *Reporter) node() *corev1.Node {
	if nodes, _, _ := r.nodes.snapshot(); len(nodes) > 0 {
		return nodes[0]
	}
	return nil
}

// Changes receives a value when the result of Current may have changed.
func (r *Reporter) Changes() <-chan struct{} { return r.changes }

// Current returns the Node as last seen, if it exists.
func (r *Reporter) Current() (verdict.Node, bool) {
	node := r.node()
	if node == nil {
		return verdict.Node{}, false
	}
	view := verdict.Node{UID: string(node.UID), Labels: node.Labels, Annotations: node.Annotations, Conditions: map[string]verdict.Condition{}}
	for _, t := range node.Spec.Taints {
		view.Taints = append(view.Taints, fromAPITaint(t))
	}
	for _, c := range node.Status.Conditions {
		view.Conditions[string(c.Type)] = fromAPICondition(c)
		// The kubelet writes Ready and the boot id together, so the id says which boot is shutting down.
		if c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue && strings.Contains(c.Message, "node is shutting down") {
			view.ShutdownOf = node.Status.NodeInfo.BootID
		}
	}
	return view, true
}

func fromAPITaint(t corev1.Taint) nodeapi.Taint {
	return nodeapi.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)}
}

func fromAPICondition(c corev1.NodeCondition) verdict.Condition {
	return verdict.Condition{Type: string(c.Type), Status: string(c.Status), Reason: c.Reason, Message: c.Message}
}

func findCondition(node *corev1.Node, kind string) (corev1.NodeCondition, bool) {
	for _, c := range node.Status.Conditions {
		if string(c.Type) == kind {
			return c, true
		}
	}
	return corev1.NodeCondition{}, false
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// taintsWithKey returns the Node's taints of one key; there may be one for each effect.
func taintsWithKey(node *corev1.Node, key string) (taints []nodeapi.Taint) {
	for _, t := range node.Spec.Taints {
		if t.Key == key {
			taints = append(taints, fromAPITaint(t))
		}
	}
	return taints
}

// send writes a patch, and caches the Node that the API server returns.
func (r *Reporter) send(ctx context.Context, p *patch) error {
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	request := r.api.core.patch(types.StrategicMergePatchType).Resource("nodes").Name(r.name)
	// Both endpoints accept labels and annotations. Taints need the Node itself,
	// and conditions need its status.
	if p.Spec == nil {
		request = request.SubResource("status")
	}
	var node corev1.Node
	err = request.Param("fieldManager", nodeapi.FieldManager).Body(body).Do(ctx).Into(&node)
	r.countWrite(err)
	if err != nil {
		return fmt.Errorf("patch Node %s: %w", r.name, err)
	}
	r.nodes.storeResponse(&node)
	return nil
}

// refresh reads the Node from the API server into the cache, for when the watch may be behind.
func (r *Reporter) refresh(ctx context.Context) error {
	var node corev1.Node
	if err := r.api.core.get().Resource("nodes").Name(r.name).Do(ctx).Into(&node); err != nil {
		return fmt.Errorf("get Node %s: %w", r.name, err)
	}
	r.nodes.storeResponse(&node)
	return nil
}
