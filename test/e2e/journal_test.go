package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

func (n *node) journalPath() string { return filepath.Join(n.StateDir, "history.json") }

// steps returns the EVENT column of "nodefit history".
func (n *node) steps() (string, error) {
	program, err := lab.Build(n.t.Context(), "./cmd/nodefit")
	n.must(err)
	out, err := exec.Command(program, "history", "--state-dir", n.StateDir).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	var events []string
	for line := range strings.Lines(string(out)) {
		events = append(events, strings.Fields(line)[1])
	}
	return strings.Join(events[1:], " "), nil
}

func (n *node) awaitSteps(wanted string) {
	n.t.Helper()
	n.eventually(func() error {
		got, err := n.steps()
		if err != nil {
			return err
		}
		return expect("the history", wanted, got)
	})
}

func TestTheHistoryHasEachKindOfChangeAndCostsNoWriteOfItsOwn(t *testing.T) {
	t.Parallel()
	n := healthyNode(t, enforcing)
	first := n.get()
	n.damageMemory()
	n.await(tainted(failedTaint("hardware")))
	n.annotate(nodeapi.AckPrefix+"memory", "1")
	n.await(fit)
	n.annotate(nodeapi.SilencePrefix+"clock", "2999-01-01T00:00:00Z new server")
	n.await(condition("ClockReady", "Unknown", "Silenced"))
	n.configure(observing)
	const steps = "boot config fail closed acknowledged cleared open silenced config"
	n.awaitSteps(steps)
	page, err := n.Get(t.Context(), "/history")
	require.NoError(t, err)
	assert.Contains(t, page, `"endedBy": "acknowledgement"`)

	n.letRun()
	file, err := os.Stat(n.journalPath())
	require.NoError(t, err)
	n.restart()
	n.letRun()
	n.awaitSteps(steps)
	later, err := os.Stat(n.journalPath())
	require.NoError(t, err)
	assert.Equal(t, file.ModTime(), later.ModTime(), "neither time nor a restart is history")

	versions, err := cluster.History(t.Context(), first)
	require.NoError(t, err)
	versions = slices.Insert(versions, 0, first)
	changes := 0
	for i, v := range versions[1:] {
		if before := versions[i].Annotations; v.Annotations[nodeapi.HistoryAnnotation] != before[nodeapi.HistoryAnnotation] {
			changes++
			assert.NotEqual(t, before[nodeapi.StateAnnotation], v.Annotations[nodeapi.StateAnnotation])
		}
	}
	assert.GreaterOrEqual(t, changes, 4)
}

func TestTheHistorySaysWhyATaintWentAndCameBack(t *testing.T) {
	t.Parallel()
	n := healthyNode(t, enforcing)
	n.damageMemory()
	steps := "boot config fail closed"
	for _, change := range []struct {
		make  func()
		steps string
	}{
		{func() { n.annotate(nodeapi.ModeAnnotation, "observe") }, " mode untainted"},
		{func() { n.update(func(node *corev1.Node) { delete(node.Annotations, nodeapi.ModeAnnotation) }) }, " mode tainted"},
		{func() { n.configure(observing) }, " config untainted"},
		{func() { n.configure(enforcing) }, " config tainted"},
		{func() { n.annotate(nodeapi.AckPrefix+"memory", "1") }, " acknowledged cleared open"},
	} {
		n.eventually(func() error {
			page, err := n.Get(t.Context(), "/history")
			return errors.Join(err, expect("whether the agent has seen a taint", true, strings.Contains(page, `"tainted"`)))
		})
		change.make()
		steps += change.steps
		n.awaitSteps(steps)
	}
}

func TestTheHistorySurvives(t *testing.T) {
	t.Parallel()
	for name, mishap := range map[string]func(n *node){
		"a kill":              func(*node) {},
		"a lost state folder": func(n *node) { n.must(os.RemoveAll(n.StateDir)) },
		"a torn journal":      func(n *node) { n.must(os.WriteFile(n.journalPath(), []byte(`{"version":1,"entr`), 0o600)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := healthyNode(t, enforcing)
			n.damageMemory()
			n.await(tainted(failedTaint("hardware")))
			n.Kill()
			mishap(n)
			n.reboot()
			n.await(fit)
			n.awaitSteps("boot config fail closed boot cleared open")
		})
	}
}

func TestTheHistoryOutlastsAFullDisk(t *testing.T) {
	t.Parallel()
	n := healthyNode(t, enforcing)
	n.awaitSteps("boot config")
	// Each write goes to this name first. A failed one removes it, so it needs a folder that is not empty.
	blocker := n.journalPath() + ".next"
	n.must(os.MkdirAll(filepath.Join(blocker, "full"), 0o700))
	n.breakSensor()
	n.await(func(node *corev1.Node) error {
		return contains("the annotation", node.Annotations[nodeapi.HistoryAnnotation], `"gate":"site"`)
	})
	n.awaitMetric("nodefit_state_saved", 0)
	n.awaitSteps("boot config")
	n.must(os.RemoveAll(blocker))
	n.awaitSteps("boot config fail closed")
	n.awaitMetric("nodefit_state_saved", 1)
}

// refuseHistory is the policy of the first release, for one node.
const refuseHistory = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status], resourceNames: [%[1]s]}]
  validations:
    - {expression: "!('nodefit.io/history' in object.metadata.?annotations.orValue({}))", reason: Forbidden}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

func TestAPolicyThatRefusesTheHistoryHoldsNothingElseBack(t *testing.T) {
	t.Parallel()
	n := newNode(t, lab.JoinTaint)
	n.must(cluster.Apply(t.Context(), fmt.Sprintf(refuseHistory, n.name)))
	n.must(lab.Await(t.Context(), func(ctx context.Context) error {
		if _, err := cluster.Kubectl(ctx, "annotate", "node", n.name, "--dry-run=server", nodeapi.HistoryAnnotation+"={}"); err == nil {
			return errors.New("the policy is not yet in force")
		}
		return nil
	}))
	n.start(enforcing)
	n.await(fit)
	n.damageMemory()
	n.await(tainted(failedTaint("hardware")), stateHas("UncorrectedMemoryError"))
	n.awaitEvent("HistoryDenied", nodeapi.HistoryAnnotation)
	n.awaitSteps("boot config fail closed")
	assert.Empty(t, n.events("WriteDenied"))
	n.awaitMetric("nodefit_node_synced", 1)
}
