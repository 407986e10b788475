package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
)

// nodeParts take one kind of our entries off a Node each.
var nodeParts = []struct {
	name   string
	remove func(*corev1.Node)
}{
	{"Conditions", func(n *corev1.Node) {
		n.Status.Conditions = slices.DeleteFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool { return isOurs(string(c.Type)) })
	}},
	{"Labels", func(n *corev1.Node) {
		maps.DeleteFunc(n.Labels, func(key, _ string) bool { return !strings.HasPrefix(key, "kubernetes.io/") })
	}},
	{"State", func(n *corev1.Node) { delete(n.Annotations, nodeapi.StateAnnotation) }},
	{"History", func(n *corev1.Node) { delete(n.Annotations, nodeapi.HistoryAnnotation) }},
	{"managedFields", func(n *corev1.Node) {
		n.ManagedFields = slices.DeleteFunc(n.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == nodeapi.FieldManager })
	}},
}

func isOurs(condition string) bool { return strings.HasPrefix(condition, nodeapi.Prefix) }

// measureSize reports what an agent adds to its Node. Every watcher of Nodes gets all of that
// with each change, so growth past a bound fails the test.
func (b *bench) measureSize(t *testing.T) {
	var rows []string
	measure := func(name string, n *corev1.Node, maxKiB float64) {
		row, total := sizeRow(t, n.DeepCopy())
		rows = append(rows, name+row)
		assert.Less(t, total, maxKiB, name)
	}
	small := b.newNode(t, nil)
	b.startAgent(t, small, replayed(t, hosts.SmallVM()), enforce)
	small.await(healthy)
	measure("Small VM", small.latest.node, 11)

	large, m := b.newNode(t, nil), replayed(t, hosts.Large())
	b.startAgent(t, large, m, "ruleset: latest\n") // in observe mode, it takes no slot from the other tests
	large.await(healthy)
	measure("Large host", large.latest.node, 18)
	require.NoError(t, m.Log(3, gpuFault))
	large.await(condition(gpuReady, corev1.ConditionFalse))
	measure("The same with a lost GPU", large.latest.node, 20)

	header := "Added to a Node, in KiB of protobuf | Count of conditions"
	for _, part := range nodeParts {
		header += " | " + part.name
	}
	printTable(t, header+" | In all | In all, as JSON", rows...)
}

func sizeRow(t *testing.T, n *corev1.Node) (row string, totalKiB float64) {
	jsonSize := func() int {
		text, err := json.Marshal(n)
		require.NoError(t, err)
		return len(text)
	}
	kibibytes := func(bytes int) float64 { return float64(bytes) / 1024 }
	whole, wholeJSON, conditions := n.Size(), jsonSize(), len(n.Status.Conditions)
	for _, part := range nodeParts {
		before := n.Size()
		part.remove(n)
		row += fmt.Sprintf(" | %.1f", kibibytes(before-n.Size()))
	}
	totalKiB = kibibytes(whole - n.Size())
	return fmt.Sprintf(" | %d%s | %.1f | %.1f", conditions-len(n.Status.Conditions), row, totalKiB, kibibytes(wholeJSON-jsonSize())), totalKiB
}
