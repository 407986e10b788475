package compat

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

const (
	stateKey          = "nodefit.io/state"
	maintenanceKey    = "nodefit.io/maintenance"
	maintenanceSample = firstReleaseData + "/maintenance.json"
)

// An explanation is the output of "kubectl nodefit explain -o json".
type explanation struct {
	State                string
	Problems             []struct{ Reason string }
	Summary, Maintenance json.RawMessage
}

func explain(t *testing.T, c *lab.Cluster, plugin string) explanation {
	t.Helper()
	return parse[explanation](t, run(t, plugin, "--kubeconfig", c.Kubeconfig, "explain", nodeName, "-o", "json"))
}

func TestOldStateAnnotationsAreRewrittenWhole(t *testing.T) {
	for _, path := range samples(t, "nodes/*/annotation.json") {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			old := read(t, path)
			summary, err := nodeapi.ReadSummary(map[string]string{stateKey: string(old)})
			require.NoError(t, err)
			assertNothingLost(t, old, encode(t, summary))
		})
	}
}

func TestTodaysPluginReadsOldAnnotations(t *testing.T) {
	c, plugin := newCluster(t), today(t, "./cmd/kubectl-nodefit")
	for _, path := range samples(t, "nodes/*/annotation.json") {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			old := read(t, path)
			addNode(t, c, map[string]string{stateKey: string(old)})
			assertNothingLost(t, old, explain(t, c, plugin).Summary)
		})
	}

	t.Run("maintenance is shown and can be ended", func(t *testing.T) {
		old := read(t, maintenanceSample)
		addNode(t, c, map[string]string{maintenanceKey: string(old)})
		// The plugin knows its own cordon by the name of the field manager.
		_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), nodeName, types.MergePatchType,
			[]byte(`{"spec": {"unschedulable": true}}`), metav1.PatchOptions{FieldManager: "kubectl-nodefit"})
		require.NoError(t, err)
		assertNothingLost(t, old, explain(t, c, plugin).Maintenance)

		run(t, plugin, "--kubeconfig", c.Kubeconfig, "release", nodeName, "--force")
		node, err := c.GetNode(t.Context(), nodeName)
		require.NoError(t, err)
		assert.False(t, node.Spec.Unschedulable)
		type record struct{ Reason, By, Phase string }
		want := parse[record](t, old)
		want.Phase = "released"
		assert.Equal(t, want, parse[record](t, []byte(node.Annotations[maintenanceKey])))
	})
}
