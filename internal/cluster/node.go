package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// EachNode visits the Nodes that a label selector matches, in order of name.
func (c *Client) EachNode(ctx context.Context, selector string, visit func(*corev1.Node)) (resourceVersion string, err error) {
	return Each(ctx, c.CoreV1().Nodes().List, metav1.ListOptions{LabelSelector: selector}, visit)
}

// CountNodes counts the Nodes in the same way as the agents do for their budgets.
func (c *Client) CountNodes(ctx context.Context) (int, error) {
	list, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0, err
	}
	if list.RemainingItemCount == nil {
		return len(list.Items), nil
	}
	return len(list.Items) + int(*list.RemainingItemCount), nil
}

// Node reads one Node.
func (c *Client) Node(ctx context.Context, name string) (*corev1.Node, error) {
	return c.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
}

// EditNode reads a Node, lets change edit its metadata or spec, and writes the
// difference. If someone else has written the Node in between, it starts over,
// so change may be called several times.
func (c *Client) EditNode(ctx context.Context, name string, change func(*corev1.Node)) error {
	return c.edit(ctx, name, change)
}

// EditNodeStatus is EditNode for the status.
func (c *Client) EditNodeStatus(ctx context.Context, name string, change func(*corev1.Node)) error {
	return c.edit(ctx, name, change, "status")
}

// Annotate sets one annotation of a Node.
func (c *Client) Annotate(ctx context.Context, name, key, value string) error {
	return c.EditNode(ctx, name, func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value) })
}

func (c *Client) edit(ctx context.Context, name string, change func(*corev1.Node), subresource ...string) error {
	backoff := wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}
	return retry.RetryOnConflict(backoff, func() error {
		before, err := c.Node(ctx, name)
		if err != nil {
			return err
		}
		after := before.DeepCopy()
		change(after)
		if reflect.DeepEqual(before, after) {
			return nil
		}
		// This puts the resourceVersion in the patch, so that the API server checks it.
		before.ResourceVersion = ""
		patch, err := mergePatch(before, after)
		if err != nil {
			return fmt.Errorf("node %s: %w", name, err)
		}
		_, err = c.CoreV1().Nodes().Patch(ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager}, subresource...)
		return err
	})
}

func mergePatch(before, after *corev1.Node) ([]byte, error) {
	from, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	return strategicpatch.CreateTwoWayMergePatch(from, to, corev1.Node{})
}
