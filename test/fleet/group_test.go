package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

// Every node has a gate, "power". Its probe "sensor" stands for a threshold, and "memory" for damage.
const (
	sensorCondition = "nodefit.io/SensorReady"
	gateLabel       = "nodefit.io/gate.power"
	failedTaint     = "nodefit.io/power"
	pendingTaint    = "readiness.k8s.io/nodefit-power"
)

func tainted(node *corev1.Node) bool { return lab.HasTaint(node, failedTaint) }

func failing(node *corev1.Node) bool {
	return lab.Condition(node, sensorCondition).Status == corev1.ConditionFalse || damaged(node)
}

func damaged(node *corev1.Node) bool {
	return lab.Condition(node, "nodefit.io/MemoryReady").Reason == "UncorrectedMemoryError"
}

// summaryOf returns an empty summary for a Node that has none.
func summaryOf(node *corev1.Node) *nodeapi.Summary {
	summary, _ := nodeapi.ReadSummary(node.Annotations)
	return cmp.Or(summary, &nodeapi.Summary{})
}

func gateOf(node *corev1.Node, name string) nodeapi.Gate {
	gate, _ := summaryOf(node).Gate(name)
	return gate
}

func healthy(node *corev1.Node) bool {
	return lab.Condition(node, sensorCondition).Status == corev1.ConditionTrue
}

func recovered(node *corev1.Node) bool {
	return healthy(node) && node.Labels[gateLabel] == "open" &&
		!tainted(node) && !lab.HasTaint(node, pendingTaint) && !lab.HasTaint(node, lab.JoinTaint.Key)
}

// withheld matches a Node that says why it has no taint.
func withheld(reason nodeapi.Withheld) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool {
		return gateOf(node, "power").Withheld == reason && failing(node) && node.Labels[gateLabel] == "closed" && !tainted(node)
	}
}

func atMost(limit int) func(census) error {
	return func(nodes census) error {
		if n := nodes.count(tainted); n > limit {
			return fmt.Errorf("%d nodes are tainted, under a budget of %d", n, limit)
		}
		return nil
	}
}

// A group is some Nodes of a cluster, with a namespace for their Leases and a
// user who may do only what an agent needs to. All three have the same name.
type group struct {
	*witness
	cluster *lab.Cluster
	name    string
	user    *lab.Access
}

func newGroup(t testing.TB, cluster *lab.Cluster, name string) *group {
	ctx, meta, rbac := t.Context(), metav1.ObjectMeta{Name: name}, cluster.Client.RbacV1()
	g := &group{witness: newWitness(t, cluster, "group="+name), cluster: cluster, name: name}
	_, err := cluster.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
	require.NoError(t, err)
	g.user, err = cluster.ServiceAccount(ctx, name, name, nil)
	require.NoError(t, err)
	_, err = rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"nodes", "nodes/status"}, Verbs: []string{"get", "list", "watch", "patch"}},
		{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}},
		{APIGroups: []string{"storage.k8s.io"}, Resources: []string{"csinodes"}, Verbs: []string{"list", "watch"}},
	}}, metav1.CreateOptions{})
	require.NoError(t, err)
	subjects := []rbacv1.Subject{{Kind: "Group", Name: "system:serviceaccounts:" + name}}
	_, err = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name}, Subjects: subjects,
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = rbac.Roles(name).Create(ctx, &rbacv1.Role{ObjectMeta: meta}, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = rbac.RoleBindings(name).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name}, Subjects: subjects,
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	g.allowLeases(t, true)
	return g
}

// allowLeases grants or revokes the use of Leases, and waits until that is in force.
func (g *group) allowLeases(t testing.TB, allow bool) {
	role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: g.name}}
	if allow {
		role.Rules = []rbacv1.PolicyRule{{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"list", "create", "delete"}}}
	}
	_, err := g.cluster.Client.RbacV1().Roles(g.name).Update(t.Context(), role, metav1.UpdateOptions{})
	require.NoError(t, err)
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		if _, err := g.user.Client.CoordinationV1().Leases(g.name).List(ctx, metav1.ListOptions{}); (err == nil) != allow {
			return fmt.Errorf("listing Leases gives %v", err) //nolint:errorlint // It may be nil.
		}
		return nil
	}))
}

func (g *group) register(t testing.TB, name string, taints ...corev1.Taint) {
	require.NoError(t, g.cluster.AddNode(t.Context(), lab.Node(name, map[string]string{"group": g.name}, taints...)))
}

// leases returns the gates' slots.
func (g *group) leases(ctx context.Context) ([]coordinationv1.Lease, error) {
	return g.leasesWith(ctx, nodeapi.SlotGateLabel)
}

func (g *group) leasesWith(ctx context.Context, selector string) ([]coordinationv1.Lease, error) {
	list, err := g.cluster.Client.CoordinationV1().Leases(g.name).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// settle waits until so many Nodes are failing and so many tainted, and just
// those hold a Lease each. It returns the names of the tainted.
func (g *group) settle(t testing.TB, failures, taints int) (names []string) {
	t.Helper()
	g.eventually(t, func(nodes census) error {
		if f, n := nodes.count(failing), nodes.count(tainted); f != failures || n != taints {
			return fmt.Errorf("%d nodes are failing and %d tainted, not %d and %d", f, n, failures, taints)
		}
		if all, err := g.leasesWith(t.Context(), ""); err != nil || failures == 0 && len(all) > 0 {
			return errors.Join(err, fmt.Errorf("%d Leases are left", len(all)))
		}
		leases, err := g.leasesWith(t.Context(), nodeapi.SlotGateLabel+"=power")
		names = nil
		for _, lease := range leases {
			holder := nodes[*lease.Spec.HolderIdentity]
			if holder == nil || !tainted(holder) || !failing(holder) || lease.OwnerReferences[0].UID != holder.UID {
				return fmt.Errorf("no taint rests on the Lease %s of %s", lease.Name, *lease.Spec.HolderIdentity)
			}
			names = append(names, holder.Name)
		}
		if slices.Sort(names); err == nil && (len(names) != taints || len(slices.Compact(slices.Clone(names))) != taints) {
			return fmt.Errorf("%d nodes are tainted, and the Leases are held by %v", taints, names)
		}
		return err
	})
	return names
}

// together runs scenarios at once, each in the group that its key names.
// t.Parallel would allow only one for each CPU, and they mostly wait.
func together(t *testing.T, cluster *lab.Cluster, scenarios map[string]func(*testing.T, *group)) {
	var running sync.WaitGroup
	for name, scenario := range scenarios {
		running.Go(func() { t.Run(name, func(t *testing.T) { scenario(t, newGroup(t, cluster, name)) }) })
	}
	running.Wait()
}
