package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/test/lab"
)

const (
	memoryKey = "declared.feature.node.kubernetes.io/memory.gib"
	// on512 starts an override, whose settings and closing brackets follow.
	on512 = "probes: {memory: {interval: 1s}}\noverrides: [{nodeSelector: {" + memoryKey + ": 512}, "
)

func memoryLabel(gib string) want { return label(memoryKey, gib) }

func (n *node) setMemory(gib int) {
	n.must(n.host.Write("proc/zoneinfo", ""))
	n.must(n.host.Write("proc/meminfo", fmt.Sprintf("MemTotal: %d kB\n", gib<<20*98/100)))
}

func TestAnOverrideThatRemovesItsOwnLabelSettles(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"ruleset 1": enforcing + on512 + "probes: {memory: {enabled: false}}}]",
		"ruleset 2": "ruleset: 2\n" + enforcing + on512 + "labels: {prefix: example.com}}]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t)
			n.setMemory(512)
			n.start(config)
			n.awaitEvent("OverrideKept", memoryKey+"=512")
			n.letRun()
			settled := n.await(fit, memoryLabel(""))

			n.restart()
			n.letRun()
			assert.Equal(t, settled.ResourceVersion, n.get().ResourceVersion)
			n.reboot()
			n.letRun()
			n.always(settled, memoryLabel(""))
		})
	}
}

func TestMemoryThatIsLostInARebootFailsTheOverrideThatItSelected(t *testing.T) {
	t.Parallel()
	n := newNode(t, lab.JoinTaint)
	n.setMemory(512)
	n.start("ruleset: 2\n" + enforcing + on512 + "probes: {memory: {expect: {gib: 512}}}}]")
	n.await(fit, memoryLabel("512"))

	n.Kill()
	n.setMemory(256)
	n.reboot()
	below := all(condition("MemoryReady", "False", "MemoryBelowExpected"), memoryLabel("256"), unschedulable)
	failing := n.await(below)
	n.awaitEvent("OverrideKept", "nodefit.io/reselect")
	n.restart()
	n.letRun()
	n.Kill()
	n.loseState()
	n.restart()
	n.letRun()
	n.always(failing, below)

	n.annotate("nodefit.io/reselect", "1")
	n.await(untainted, gate("hardware", "open"))
}
