package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd/api"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/lab/proxy"
)

func TestAPITrouble(t *testing.T) {
	t.Parallel()
	cluster := lab.New(t, lab.Options{NoScheduler: true})
	t.Run("server-goes-away", func(t *testing.T) { serverGoesAway(t, newGroup(t, cluster, "away")) })
	together(t, cluster, map[string]func(*testing.T, *group){
		"retry-after-is-honoured": retryAfterIsHonoured,
		"all-is-forbidden":        allIsForbidden,
		"watch-expires":           watchExpires,
		"token-is-rotated":        tokenIsRotated,
		"node-comes-late":         nodeComesLate,
		"node-is-replaced-unseen": nodeIsReplacedUnseen,
		"policy-denies-some-keys": policyDeniesSomeKeys,
		"writer-keeps-undoing":    writerKeepsUndoing,
		"no-config-adds-no-taint": noConfigAddsNoTaint,
	})
}

func serverGoesAway(t *testing.T, g *group) {
	ctx := t.Context()
	running, starting := g.newNode(t), g.newNode(t)
	g.register(t, "running")
	g.register(t, "starting")
	running.start("running", running.config("maxTainted: 2"), g.user)
	running.await(recovered)

	g.cluster.StopAPIServer()
	starting.start("starting", starting.config("maxTainted: 2"), g.user)
	for _, n := range []*node{running, starting} {
		n.fail()
		n.awaitPage("/metrics", `nodefit_probe_status{probe="sensor",status="fail"} 1`)
		n.awaitPage("/metrics", "nodefit_node_synced 0")
		n.awaitPage("/readyz", "connection refused")
		_, err := n.Get(ctx, "/healthz")
		assert.NoError(t, err, "a restart would cure nothing")
	}

	require.NoError(t, g.cluster.StartAPIServer(ctx))
	g.settle(t, 2, 2)
	running.awaitEvent("GateClosed", "power")
	running.awaitPage("/metrics", "nodefit_node_synced 1")
}

func retryAfterIsHonoured(t *testing.T, g *group) {
	const seconds = 18 // longer than the agent waits for one request
	var mu sync.Mutex
	asked := map[string][]time.Time{}
	var nodes []*node
	for i, n := range g.addNodes(t, 3, "maxTainted: 3") {
		kind := [][2]string{{http.MethodPatch, "nodes"}, {http.MethodPost, "leases"}, {http.MethodPost, "events"}}[i]
		n.proxy.Inject(proxy.Calls(kind[0], kind[1]), func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			mu.Lock()
			asked[kind[1]] = append(asked[kind[1]], time.Now())
			isFirst := len(asked[kind[1]]) == 1
			mu.Unlock()
			if isFirst {
				proxy.Throttle(seconds)(w, r, forward)
			} else {
				forward.ServeHTTP(w, r)
			}
		})
		nodes = append(nodes, n)
	}
	failAll(nodes)
	g.settle(t, 3, 3)
	nodes[2].awaitEvent("GateClosed", "power")

	mu.Lock()
	defer mu.Unlock()
	require.Len(t, asked, 3)
	for resource, times := range asked {
		assert.GreaterOrEqual(t, times[1].Sub(times[0]), seconds*time.Second, resource)
	}
}

func allIsForbidden(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 1")[0]
	// An API server that is starting does this for a moment.
	patches, posts := proxy.First(2, proxy.Calls(http.MethodPatch, "nodes")), proxy.First(2, proxy.Calls(http.MethodPost, "events"))
	n.proxy.Inject(func(r *http.Request) bool { return patches(r) || posts(r) }, proxy.Forbid)
	n.fail()
	g.settle(t, 1, 1)
	n.awaitEvent("EndpointFailed", "sensor")
	assert.NotContains(t, n.Log(), "WriteDenied")

	n.proxy.Inject(proxy.Calls(http.MethodPatch, "nodes"), proxy.Forbid)
	n.heal()
	n.awaitEvent("WriteDenied", "nothing can be published")
	g.settle(t, 1, 1) // the slot stays while the taint does
	n.proxy.Mend()
	g.settle(t, 0, 0)
}

func watchExpires(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 1")[0]
	n.fail()
	n.await(tainted)

	// The real server answers a version this old with 410 Gone.
	var expired atomic.Bool
	n.proxy.Inject(func(r *http.Request) bool {
		return proxy.IsWatch(r) && proxy.Calls(http.MethodGet, "nodes")(r) && !r.URL.Query().Has("sendInitialEvents")
	}, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if !expired.Swap(true) {
			assert.NoError(t, g.cluster.Annotate(t.Context(), n.Node, nodeapi.ModeAnnotation, "observe"))
			query := r.URL.Query()
			query.Set("resourceVersion", "1")
			r.URL.RawQuery = query.Encode()
		}
		forward.ServeHTTP(w, r)
	})
	n.proxy.CloseClientConnections()
	g.settle(t, 1, 0)

	n.update(func(n *corev1.Node) { delete(n.Annotations, nodeapi.ModeAnnotation) })
	g.settle(t, 1, 1)
}

// client-go reads a token's file once a minute, so this takes as long.
func tokenIsRotated(t *testing.T, g *group) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "token")
	issue := func(account string) *lab.Access {
		user, err := g.cluster.ServiceAccount(ctx, g.name, account, nil)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path+".new", []byte(user.Config.BearerToken), 0o600))
		require.NoError(t, os.Rename(path+".new", path))
		return user
	}
	old, n := issue("old"), g.newNode(t)
	g.register(t, g.name)
	server := &api.Cluster{Server: old.Config.Host, CertificateAuthorityData: old.Config.CAData}
	n.start(g.name, n.config("maxTainted: 1"), proxy.WriteAccess(t, server, &api.AuthInfo{TokenFile: path}))
	n.await(recovered)

	require.NoError(t, g.cluster.Client.CoreV1().ServiceAccounts(g.name).Delete(ctx, "old", metav1.DeleteOptions{}))
	require.NoError(t, lab.Await(ctx, func(ctx context.Context) error {
		if _, err := old.Client.CoreV1().Nodes().Get(ctx, n.Node, metav1.GetOptions{}); err == nil {
			return errors.New("the old token still works")
		}
		return nil
	}))
	n.fail()
	n.awaitPage("/readyz", "Unauthorized")
	issue("new")
	g.settle(t, 1, 1)
	assert.NotContains(t, n.Log(), old.Config.BearerToken)
}

func nodeComesLate(t *testing.T, g *group) {
	n := g.newNode(t)
	n.start(g.name, n.config("maxTainted: 1"), nil)
	n.awaitPage("/readyz", "the Node does not exist")
	n.awaitPage("/metrics", `nodefit_probe_status{probe="sensor",status="ok"} 1`)
	g.register(t, n.Node, lab.JoinTaint)
	n.await(recovered)

	n.fail()
	g.settle(t, 1, 1)
	require.NoError(t, g.cluster.Client.CoreV1().Nodes().Delete(t.Context(), n.Node, metav1.DeleteOptions{}))
	n.awaitPage("/readyz", "the Node does not exist")
	g.register(t, n.Node, lab.JoinTaint)
	n.await(func(n *corev1.Node) bool {
		return failing(n) && lab.HasTaint(n, pendingTaint) && !lab.HasTaint(n, lab.JoinTaint.Key)
	})
	n.heal()
	n.await(recovered)
}

// With its watch down, the agent learns of the new Node from a write that is refused.
func nodeIsReplacedUnseen(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 1")[0]
	// If the cut lost the answer to its first write, it would read the Node at once, before the sensor fails.
	require.NoError(t, n.Await(t.Context(), func(ctx context.Context) error {
		_, err := n.Get(ctx, "/readyz")
		return err
	}))
	n.proxy.Inject(proxy.IsListOrWatch, proxy.Drop)
	n.proxy.CloseClientConnections()
	require.NoError(t, g.cluster.Client.CoreV1().Nodes().Delete(t.Context(), n.Node, metav1.DeleteOptions{}))
	g.register(t, n.Node, lab.JoinTaint)
	n.fail()
	n.await(func(n *corev1.Node) bool { return failing(n) && lab.HasTaint(n, pendingTaint) })
	assert.NotContains(t, n.Log(), "WriteDenied")
}

const policy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status], resourceNames: [%[1]s]}
  validations:
  - expression: "!has(object.spec.taints) || object.spec.taints.all(t, t.key != 'nodefit.io/power')"
    reason: Forbidden
    message: not that taint
  - expression: "!('nodefit.io/gate.power' in object.metadata.labels)"
    message: not that label
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

func policyDeniesSomeKeys(t *testing.T, g *group) {
	ctx := t.Context()
	g.register(t, g.name)
	require.NoError(t, g.cluster.Apply(ctx, fmt.Sprintf(policy, g.name)))
	require.NoError(t, lab.Await(ctx, func(ctx context.Context) error {
		patch, trial := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"open"}}}`, gateLabel), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
		if _, err := g.cluster.Client.CoreV1().Nodes().Patch(ctx, g.name, types.MergePatchType, patch, trial); err == nil {
			return errors.New("the policy is not in force")
		}
		return nil
	}))
	n := g.newNode(t)
	n.start(g.name, n.config("maxTainted: 1"), nil)
	n.await(healthy)
	n.awaitEvent("WriteDenied", "label "+gateLabel)
	n.awaitPage("/status", "label "+gateLabel)
	n.awaitPage("/metrics", `nodefit_node_entries_unwritten{cause="denied"} 1`)

	n.fail()
	n.awaitEvent("WriteDenied", "taint "+failedTaint)
	n.awaitPage("/metrics", `nodefit_gate_taint_withheld{gate="power",reason="WriteDenied"} 1`)
	g.settle(t, 1, 0) // the slot goes to a node that can use it

	// What is refused is not asked for again each time the Node changes. The two entries' first
	// retries may each fall into one round.
	refusals := func() float64 {
		page, err := n.Get(ctx, "/metrics")
		require.NoError(t, err)
		return sample(page, `nodefit_node_writes_total{result="error"}`)
	}
	for range 3 {
		before := refusals()
		for range 3 {
			require.NoError(t, g.cluster.UpdateNodeStatus(ctx, n.Node, removeCondition))
			n.await(failing)
		}
		if refusals() == before {
			return
		}
	}
	t.Error("every change of the Node brought more refused writes")
}

func removeCondition(n *corev1.Node) {
	n.Status.Conditions = slices.DeleteFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == sensorCondition })
}

func removeTaint(n *corev1.Node) {
	n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == failedTaint })
}

func writerKeepsUndoing(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 1")[0]
	start := time.Now()
	n.fail()
	n.await(tainted)
	for range 7 {
		n.update(removeTaint)
		n.await(tainted)
	}
	assert.Greater(t, time.Since(start), (1+2+4)*time.Second, "the waits after the fifth write")
	n.awaitEvent("WriteContested", "taint "+failedTaint)
	g.settle(t, 1, 1)

	n.update(removeTaint)
	n.awaitPage("/metrics", `nodefit_node_entries_unwritten{cause="contested"} 1`)
	n.heal()
	g.settle(t, 0, 0)
}

func noConfigAddsNoTaint(t *testing.T, g *group) {
	n := g.addNodes(t, 1, "maxTainted: 1")[0]
	n.fail()
	g.settle(t, 1, 1)
	n.Kill()
	n.reconfigure("mode: [")
	require.NoError(t, os.RemoveAll(n.StateDir))
	require.NoError(t, n.Restart(t.Context()))
	n.awaitPage("/metrics", "nodefit_node_synced 1")
	g.settle(t, 1, 1)

	n.update(removeTaint)
	g.settle(t, 1, 0)
	assert.Equal(t, 1, strings.Count(n.Log(), "taint added"))
}
