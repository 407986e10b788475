package reporter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/internal/pool"
)

// nodeCountMaxAge is how long one count is used. It is less than confirmInterval.
const nodeCountMaxAge = 50 * time.Second

// A nodeCount is a cached number of Nodes, from which a percentage gets its size.
type nodeCount struct {
	nodes     int
	countedAt time.Time
}

func (n *nodeCount) stale(now time.Time) bool { return now.Sub(n.countedAt) > nodeCountMaxAge }

func (n *nodeCount) expire() { n.countedAt = time.Time{} }

// countNodes returns the size of the cluster. A list of one Node says how many more there are.
func (a *attempter) countNodes(ctx context.Context) (int, error) {
	if a.clusterSize.stale(time.Now()) {
		var page corev1.NodeList
		if err := a.api.core.get().Resource("nodes").Param("limit", "1").Do(ctx).Into(&page); err != nil {
			return 0, fmt.Errorf("count the Nodes: %w", err)
		}
		nodes, err := totalNodes(&page)
		if err != nil {
			return 0, err
		}
		*a.clusterSize = nodeCount{nodes: nodes, countedAt: time.Now()}
	}
	return a.clusterSize.nodes, nil
}

// totalNodes returns the length of a whole list of Nodes, given its first page.
func totalNodes(page *corev1.NodeList) (int, error) {
	switch {
	case page.RemainingItemCount != nil:
		return len(page.Items) + int(*page.RemainingItemCount), nil
	case page.Continue != "":
		return 0, errors.New("the API server does not count the Nodes; set maxTainted to a number")
	}
	return len(page.Items), nil
}

// poolMembers says of each node of a pool whether it is working: neither down nor cordoned.
type poolMembers map[string]bool

func (m poolMembers) countWorking() (n int) {
	for _, working := range m {
		if working {
			n++
		}
	}
	return n
}

// listPool returns the members of this node's pool. The API server gives no count for a list
// with a label selector, so this reads them all.
func (r *Reporter) listPool(ctx context.Context, p pool.Pool, node *corev1.Node) (poolMembers, error) {
	request := r.api.core.get().Resource("nodes").Param("labelSelector", p.Selector)
	rows, err := listTable(ctx, request, node.ResourceVersion, "Status")
	if err != nil {
		return nil, fmt.Errorf("count the Nodes of this pool: %w", err)
	}
	members := make(poolMembers, len(rows))
	for _, row := range rows {
		members[row.name] = !strings.Contains(row.cell, "NotReady") && !strings.Contains(row.cell, "SchedulingDisabled")
	}
	members[node.Name] = true // the taint is for the time when it would take pods
	return members, nil
}

// otherNode reads another node's Node. It returns nil if there is none.
func (r *Reporter) otherNode(ctx context.Context, name string) (*corev1.Node, error) {
	var node corev1.Node
	err := r.api.core.get().Resource("nodes").Name(name).Do(ctx).Into(&node)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("get Node %s: %w", name, err)
	}
	return &node, nil
}
