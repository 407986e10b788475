package lab

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// JoinTaint is the taint that a node registers with, by default.
var JoinTaint = corev1.Taint{Key: "readiness.k8s.io/nodefit", Value: "pending", Effect: corev1.TaintEffectNoSchedule}

// Node returns a Ready Node with room for pods, for AddNode.
func Node(name string, labels map[string]string, taints ...corev1.Taint) *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("16"),
		corev1.ResourceMemory: resource.MustParse("64Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Spec:       corev1.NodeSpec{Taints: taints},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			}},
		},
	}
	maps.Copy(node.Labels, labels)
	return node
}

// AddNode registers a Node that has no kubelet.
func (c *Cluster) AddNode(ctx context.Context, node *corev1.Node) error {
	if _, err := c.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return err
	}
	// Admission adds this taint, and nothing here would lift it.
	return c.UpdateNode(ctx, node.Name, func(n *corev1.Node) {
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
	})
}

// GetNode reads a Node.
func (c *Cluster) GetNode(ctx context.Context, name string) (*corev1.Node, error) {
	return c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
}

// UpdateNode changes a Node's metadata or spec, again if another writer came first.
func (c *Cluster) UpdateNode(ctx context.Context, name string, change func(*corev1.Node)) error {
	return c.rewriteNode(ctx, name, change, c.Client.CoreV1().Nodes().Update)
}

// UpdateNodeStatus is UpdateNode for the status.
func (c *Cluster) UpdateNodeStatus(ctx context.Context, name string, change func(*corev1.Node)) error {
	return c.rewriteNode(ctx, name, change, c.Client.CoreV1().Nodes().UpdateStatus)
}

type nodeWriter func(context.Context, *corev1.Node, metav1.UpdateOptions) (*corev1.Node, error)

func (c *Cluster) rewriteNode(ctx context.Context, name string, change func(*corev1.Node), write nodeWriter) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		node, err := c.GetNode(ctx, name)
		if err != nil {
			return err
		}
		change(node)
		if _, err := write(ctx, node, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
			return err
		}
	}
}

// Annotate sets an annotation of a Node, as an operator would.
func (c *Cluster) Annotate(ctx context.Context, name, key, value string) error {
	return c.UpdateNode(ctx, name, func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value) })
}

// KubeletReports sets a Node's boot id and Ready condition, in the kubelet's stead.
func (c *Cluster) KubeletReports(ctx context.Context, name, bootID string, ready corev1.ConditionStatus, message string) error {
	return c.UpdateNodeStatus(ctx, name, func(n *corev1.Node) {
		n.Status.NodeInfo.BootID = bootID
		for i := range n.Status.Conditions {
			if condition := &n.Status.Conditions[i]; condition.Type == corev1.NodeReady {
				condition.Status, condition.Message, condition.Reason = ready, message, "KubeletNotReady"
				if ready == corev1.ConditionTrue {
					condition.Reason = "KubeletReady"
				}
			}
		}
	})
}

// AwaitNode waits until a Node is as wanted, and returns it. The error shows
// the Node as it was last seen.
func (c *Cluster) AwaitNode(ctx context.Context, name string, wanted func(*corev1.Node) bool) (node *corev1.Node, err error) {
	err = Await(ctx, func(ctx context.Context) error {
		if node, err = c.GetNode(ctx, name); err != nil || wanted(node) {
			return err
		}
		return fmt.Errorf("node %s is not as wanted:%s", name, describe(node))
	})
	return node, err
}

// History returns every version of a Node after the given one, up to now.
func (c *Cluster) History(ctx context.Context, since *corev1.Node) (versions []*corev1.Node, err error) {
	const bookmark = "lab/bookmark"
	now := rand.Text()
	if err := c.Annotate(ctx, since.Name, bookmark, now); err != nil {
		return nil, err
	}
	watch, err := c.Client.CoreV1().Nodes().Watch(ctx, metav1.SingleObject(since.ObjectMeta))
	if err != nil {
		return nil, err
	}
	defer watch.Stop()
	for event := range watch.ResultChan() {
		node, ok := event.Object.(*corev1.Node)
		if !ok {
			return nil, fmt.Errorf("watching %s: %v", since.Name, event.Object)
		}
		if versions = append(versions, node); node.Annotations[bookmark] == now {
			return versions, nil
		}
	}
	return nil, fmt.Errorf("the watch of %s ended early", since.Name)
}

// Condition returns a Node's condition of the given type, or the zero value.
func Condition(node *corev1.Node, conditionType string) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if string(condition.Type) == conditionType {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// ShowsFault reports whether a condition of nodefit's says that something is wrong.
func ShowsFault(c corev1.NodeCondition) bool {
	if nodeapi.IsRemedyCondition(string(c.Type)) {
		return c.Status == corev1.ConditionTrue
	}
	return c.Status == corev1.ConditionFalse
}

// HasTaint reports whether a Node has a taint with the given key.
func HasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func describe(node *corev1.Node) string {
	var text strings.Builder
	for _, c := range node.Status.Conditions {
		fmt.Fprintf(&text, "\n  condition %s=%s %s %q", c.Type, c.Status, c.Reason, c.Message)
	}
	for _, t := range node.Spec.Taints {
		fmt.Fprintf(&text, "\n  taint %s", t.ToString())
	}
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		fmt.Fprintf(&text, "\n  label %s=%s", key, node.Labels[key])
	}
	return text.String()
}
