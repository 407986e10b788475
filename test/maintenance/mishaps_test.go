package maintenance

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"nodefit.io/nodefit/internal/fleet"
)

// These are cases of TestWaves in which people step in, or a loss is hard to see.

func (g group) kubectl(args ...string) {
	g.t.Helper()
	_, err := g.Kubectl(g.t.Context(), args...)
	require.NoError(g.t, err)
}

func aCanaryThatWasRolledBackProvesNothing(g group) {
	t, canary := g.t, g.machines[0]
	wave := g.maintain(g.heldCommand(), "--await-reboot", "--canary=1", "--max-unavailable=2", "--patience=1s")
	run := g.start(t, wave...)
	g.awaitRuns(1)
	require.NoError(t, canary.rebootWith(48))
	g.letGo(canary.Node)
	run.exits(1)

	require.NoError(t, canary.rebootWith(64))
	run = g.start(t, wave...)
	g.awaitRuns(2)
	require.NoError(t, g.machines[1].rebootWith(48))
	g.letGo("all")
	run.exits(1)
	assert.Equal(t, []string{"rollback-00", "rollback-01"}, g.everCordoned())
}

func aCanaryMustSoakInService(g group) {
	t := g.t
	g.kubectl("cordon", "unproven-02")
	run := g.start(t, g.maintain("--run=true", "--canary=1", "--soak=1h")...)
	run.prints("(?s)unproven-02: released. The cordon is someone else's.*unproven-00: waiting for the soak")

	t.Log("A soak that a person cuts short does not count either.")
	run.interrupt()
	g.succeeds(t, "release", "unproven-00")
	g.start(t, g.maintain("--run=true", "--canary=1", "--soak=1h")...).prints("unproven-01: waiting for the soak")
}

func aNodeThatWasUncordonedNeedsANewTurn(g group) {
	t := g.t
	wave := []string{"maintain", "uncordoned-00", "--among=group=uncordoned", "--reason=BIOS", "--turn-timeout=1s"}
	g.fails(t, append(wave, "--run=false")...)
	g.kubectl("uncordon", "uncordoned-00")
	g.succeeds(t, "maintain", "uncordoned-01", "--reason=RMA")
	assert.Contains(t, g.fails(t, append(wave, "--run=true")...), "still waiting for a place")
	assert.Equal(t, 1, g.mostCordoned())
	g.succeeds(t, append(wave, "--run=true", "--max-unavailable=2")...)
}

func aReleaseGivesWayToAWaveThatIsResumed(g group) {
	t, m := g.t, g.machines[0]
	m.onJob(func(map[string]string) error { return errors.New("the flash has failed") })
	wave := g.maintain("--detach", "--job", jobFile(t, jobManifest), "--await-reboot", "--patience=1s")
	g.succeeds(t, wave...)
	g.shows(t, `resumed-\w+ +halted`, "waves")
	release := g.start(t, "release", m.Node, "--await-reboot")
	release.prints("waiting for the node to reboot")
	m.onJob(func(map[string]string) error { return m.rebootWith(48) })
	g.succeeds(t, "waves", "resume", "resumed")
	assert.Contains(t, release.exits(1), "another run has taken the node")

	t.Log("With --again, a corrected Job reaches the node that came back worse.")
	g.shows(t, `resumed-00: it is worse`, "waves")
	g.succeeds(t, "waves", "cancel", "resumed")
	g.shows(t, `resumed-\w+ +cancelled`, "waves")
	m.onJob(func(map[string]string) error { return m.rebootWith(64) })
	g.succeeds(t, append(wave, "--again")...)
	g.shows(t, `resumed-\w+ +complete`, "waves")
	assert.Equal(t, 3, m.jobCount())
}

func workOnAHalfDrainedNodeIsComparedToo(g group) {
	t, m := g.t, g.machines[0]
	m.runPod("guarded")
	require.NoError(t, g.Apply(t.Context(), disruptionBudget("guarded", 1)))
	maintain := []string{"maintain", m.Node, "--reason=pull a DIMM", "--timeout=1s"}
	g.fails(t, maintain...)
	require.NoError(t, m.rebootWith(48))
	assert.Contains(t, g.fails(t, "release", m.Node, "--patience=1s"), "worse than before")

	g.fails(t, append(maintain, "--expect-change=memory")...)
	g.succeeds(t, "release", m.Node)
}

func lossesThatProbesExcuseAfterABootAreSeen(g group) {
	t, spec := g.t, server(64)
	spec.RDMAAdapters = 2
	m := g.add(t, spec, []string{"rails"})[0]
	offer := func(count string) {
		require.NoError(t, g.UpdateNodeStatus(t.Context(), m.Node, func(node *corev1.Node) {
			node.Status.Capacity["rdma/ib"], node.Status.Allocatable["rdma/ib"] = resource.MustParse(count), resource.MustParse(count)
		}))
	}
	offer("2")
	m.await(func(node *corev1.Node) bool {
		devices, _ := fleet.Read(node).Summary.Probe("devices")
		return devices.Status == "ok"
	})
	g.succeeds(t, "maintain", m.Node, "--reason=firmware")
	m.Kill()
	offer("0")
	for name := range spec.Files() {
		if strings.Contains(name, "mlx5_1") && filepath.Base(name) == "rate" {
			require.NoError(t, m.Host.Write(name, "100 Gb/sec (4X EDR)\n"))
		}
	}
	require.NoError(t, m.Reboot(t.Context()))
	release := []string{"release", m.Node, "--await-reboot", "--patience=0s"}
	assert.Contains(t, g.fails(t, release...), "network.rdma-gbps was 800 and is 500")

	slow := g.start(t, append(release, "--expect-change=network.rdma-gbps")...)
	slow.prints("as good as before: PluginAway is new")
	offer("2")
	slow.exits(0)
}
