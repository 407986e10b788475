package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

const (
	// nodeName is in every sample, and an agent ignores the state file of another node.
	nodeName  = "node-1"
	csiDriver = "disks.example.com"
)

// newCluster starts a cluster that is ready for addNode.
func newCluster(t *testing.T) *lab.Cluster {
	t.Helper()
	c := lab.New(t, lab.Options{NoScheduler: true})
	require.NoError(t, c.AddNode(t.Context(), lab.Node("spare", nil))) // The budget never taints every node.
	return c
}

// addNode adds a fresh Node called nodeName, which lasts as long as the test.
func addNode(t *testing.T, c *lab.Cluster, annotations map[string]string) {
	t.Helper()
	node := lab.Node(nodeName, nil)
	node.Annotations = annotations
	require.NoError(t, c.AddNode(t.Context(), node))
	t.Cleanup(func() {
		require.NoError(t, c.Client.CoreV1().Nodes().Delete(context.Background(), nodeName, metav1.DeleteOptions{}))
	})
}

// registerCSIDriver does what the kubelet would, until the test ends.
func registerCSIDriver(t *testing.T, c *lab.Cluster) {
	t.Helper()
	api := c.Client.StorageV1().CSINodes()
	_, err := api.Create(t.Context(), &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName},
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: csiDriver, NodeID: nodeName}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, api.Delete(context.Background(), nodeName, metav1.DeleteOptions{})) })
}

func awaitNode(t *testing.T, c *lab.Cluster, wanted func(*corev1.Node) bool) *corev1.Node {
	t.Helper()
	node, err := c.AwaitNode(t.Context(), nodeName, wanted)
	require.NoError(t, err)
	return node
}

// awaitReason waits until the condition nodefit.io/NAME has one of the reasons.
func awaitReason(t *testing.T, c *lab.Cluster, name string, reasons ...string) (reason string) {
	t.Helper()
	awaitNode(t, c, func(n *corev1.Node) bool {
		reason = lab.Condition(n, "nodefit.io/"+name).Reason
		return slices.Contains(reasons, reason)
	})
	return reason
}

// A statusPage is the agent's /status.
type statusPage struct {
	nodeapi.Summary
	Labels map[string]string `json:"labels"`
}

func (s statusPage) reasons(probe string) (reasons []string) {
	p, _ := s.Probe(probe)
	for _, f := range p.Findings {
		reasons = append(reasons, f.Reason)
	}
	return reasons
}

func getStatus(ctx context.Context, agent *lab.Agent) (status statusPage, err error) {
	page, err := agent.Get(ctx, "/status")
	if err != nil {
		return status, err
	}
	err = json.Unmarshal([]byte(page), &status)
	return status, err
}

var checksMetric = regexp.MustCompile(`(?m)^nodefit_probe_checks_total\{probe="(.+)"\} (\d+)$`)

func countChecks(ctx context.Context, agent *lab.Agent) (map[string]int, error) {
	metrics, err := agent.Get(ctx, "/metrics")
	checks := map[string]int{}
	for _, m := range checksMetric.FindAllStringSubmatch(metrics, -1) {
		checks[m[1]], _ = strconv.Atoi(m[2]) // the pattern allows only digits
	}
	return checks, err
}

// awaitFreshVerdicts waits until the agent's Node shows what this process has
// measured, and not only what it has inherited. Every probe has then been
// checked. The named ones, which need a short interval, have been checked twice
// since the call, so the first of those checks is sure to have been judged.
func awaitFreshVerdicts(t *testing.T, c *lab.Cluster, agent *lab.Agent, probes ...string) (status statusPage) {
	t.Helper()
	before, err := countChecks(t.Context(), agent)
	require.NoError(t, err)
	require.NoError(t, agent.Await(t.Context(), func(ctx context.Context) error {
		checks, err := countChecks(ctx, agent)
		if err != nil {
			return err
		}
		if status, err = getStatus(ctx, agent); err != nil {
			return err
		}
		for _, name := range probes {
			if checks[name] < before[name]+2 {
				return fmt.Errorf("%s has not been checked twice", name)
			}
		}
		for _, p := range status.Probes {
			if checks[p.Name] == 0 {
				return fmt.Errorf("%s has not been checked", p.Name)
			}
		}
		return isPublished(ctx, c, status)
	}))
	return status
}

func isPublished(ctx context.Context, c *lab.Cluster, status statusPage) error {
	node, err := c.GetNode(ctx, nodeName)
	if err != nil {
		return err
	}
	published, err := nodeapi.ReadSummary(node.Annotations)
	if err != nil {
		return err
	}
	if published == nil || published.Agent != status.Agent || !reflect.DeepEqual(published.Probes, status.Probes) {
		return fmt.Errorf("the Node says %+v, and the agent %+v", published, status.Summary)
	}
	return nil
}
