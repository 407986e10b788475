package maintenance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
)

// A group is the machines of one test of waves. Its limits count no other test's.
type group struct {
	*site
	t        *testing.T
	name     string
	machines []*machine
	dir      string
}

func TestWaves(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	assert.Contains(t, s.fails(t, "waves"), "none was found")
	require.NoError(t, s.NewController(t, lab.ControllerOptions{}).AwaitLeading(t.Context()))
	for name, c := range map[string]struct {
		size int
		test func(group)
	}{
		"dimm":     {20, onlyTheCanaryLosesADIMM},
		"soak":     {3, aFaultInTheSoakHaltsTheWave},
		"limit":    {4, twoCommandsShareOneLimit},
		"rack":     {4, aLimitByLabelHoldsBesideTheTotal},
		"copy":     {3, aNodeBelongsToOneRun},
		"group":    {1, theTimeoutEndsTheWholeProcessGroup},
		"wait":     {2, aNodeWaitsForItsWindowAndForRoom},
		"detached": {3, aDetachedWaveHaltsAndIsResumed},
		"cancel":   {3, aDetachedWaveIsPausedAndCancelled},

		"rollback":   {3, aCanaryThatWasRolledBackProvesNothing},
		"unproven":   {3, aCanaryMustSoakInService},
		"uncordoned": {2, aNodeThatWasUncordonedNeedsANewTurn},
		"resumed":    {1, aReleaseGivesWayToAWaveThatIsResumed},
		"half":       {1, workOnAHalfDrainedNodeIsComparedToo},
		"excused":    {0, lossesThatProbesExcuseAfterABootAreSeen},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.test(group{s, t, name, s.add(t, server(64), numbered(name+"-", c.size), "group="+name), t.TempDir()})
		})
	}
}

// maintain returns the arguments for a wave over the whole group.
func (g group) maintain(flags ...string) []string {
	return append([]string{"maintain", "-l", "group=" + g.name, "--among", "group=" + g.name, "--reason", g.name}, flags...)
}

// heldCommand notes each node in a file, and waits until the test lets that node go.
func (g group) heldCommand() string {
	return fmt.Sprintf(`--run=cd %s; echo $NODE >>ran; until [ -e $NODE -o -e all ] || [ ! -e ran ]; do sleep 0.1; done`, g.dir)
}

func (g group) letGo(name string) {
	require.NoError(g.t, os.WriteFile(filepath.Join(g.dir, name), nil, 0o644))
}

func (g group) ran() []string {
	text, _ := os.ReadFile(filepath.Join(g.dir, "ran"))
	return strings.Fields(string(text))
}

func (g group) awaitRuns(count int) {
	g.t.Helper()
	require.NoError(g.t, lab.Await(g.t.Context(), func(context.Context) error {
		if ran := g.ran(); len(ran) < count {
			return fmt.Errorf("the command has run on %v", ran)
		}
		return nil
	}))
}

func (g group) everCordoned() []string {
	ever, _ := g.witness.cordoned(g.t, g.name+"-")
	return ever
}

func (g group) mostCordoned() int {
	_, most := g.witness.cordoned(g.t, g.name+"-")
	return most
}

// events decodes one event from each line but those of the final error.
func events(t *testing.T, output string) (all []maintenance.Event) {
	output, _, _ = strings.Cut(output, "\nerror: ")
	for line := range strings.Lines(output) {
		var e maintenance.Event
		require.NoError(t, json.Unmarshal([]byte(line), &e), line)
		require.NotZero(t, e.Time)
		require.NotEmpty(t, e.Message)
		if e.Kind != maintenance.Waiting {
			all = append(all, e)
		}
	}
	return all
}

func kinds(all []maintenance.Event) (text []string) {
	for _, e := range all {
		text = append(text, string(e.Kind))
	}
	return slices.Compact(text)
}

func onlyTheCanaryLosesADIMM(g group) {
	t, canary := g.t, g.machines[0]
	wave := g.maintain(g.heldCommand(), "--await-reboot", "--canary=1", "--max-unavailable=25%", "--patience=2s", "-o=json")
	run := g.start(t, wave...)
	g.awaitRuns(1)
	require.NoError(t, canary.rebootWith(48))
	g.letGo("all")

	output := run.exits(1)
	all := events(t, output)
	assert.Equal(t, []string{"Preflight", "Cordoned", "Drained", "CommandStarted", "Failed", "Halted"}, kinds(all))
	assert.Equal(t, "memory.gib was 64 and is 48", all[len(all)-2].Changes[0].Message)
	assert.Contains(t, output, "add --expect-change memory.gib,MemoryLost")
	assert.True(t, isFit(canary.node()), "no gate sees the loss")

	t.Log("The same command stops at the canary again, and so does release.")
	g.fails(t, wave...)
	assert.Contains(t, g.fails(t, "release", canary.Node, "--dry-run"), "worse than before the work")
	assert.Contains(t, g.fails(t, "release", canary.Node, "--patience=0s"), "worse than before the work")
	assert.Regexp(t, `Stopped: +it is worse`, g.succeeds(t, "explain", canary.Node))
	assert.Equal(t, []string{canary.Node}, g.ran())
	assert.Equal(t, []string{canary.Node}, g.everCordoned())

	t.Log("A change that is expected passes.")
	before := canary.node()
	assert.Contains(t, g.succeeds(t, "release", canary.Node, "--expect-change=memory", "--dry-run"), "released, and uncordoned (dry run)")
	assert.Equal(t, recordOf(before), recordOf(canary.node()))
	assert.Contains(t, g.succeeds(t, "release", canary.Node, "--expect-change=memory"), "as expected: memory.gib was 64 and is 48")
	assert.NotContains(t, canary.node().Annotations, nodeapi.BaselineAnnotation)
}

const uncorrectedError = "EDAC MC0: 1 UE memory read error on DIMM_A1 (channel:0 slot:0 page:0x1 offset:0x0 grain:32)"

func aFaultInTheSoakHaltsTheWave(g group) {
	t, canary := g.t, g.machines[0]
	run := g.start(t, g.maintain("--run=true", "--canary=1", "--soak=1h", "--max-unavailable=2")...)
	run.prints("waiting for the soak to end")
	assert.False(t, isCordoned(canary.node()), "it soaks in service")
	require.NoError(t, canary.Host.Log(0, uncorrectedError))
	assert.Contains(t, run.exits(1), "since it was put back in service, it fails memory (UncorrectedMemoryError")
	assert.Equal(t, []string{canary.Node}, g.everCordoned())

	g.succeeds(t, "ack", canary.Node, "memory")
	output := g.succeeds(t, g.maintain("--run=true", "--canary=1", "--soak=2s", "--max-unavailable=2")...)
	assert.Regexp(t, "(?s)soak-00: it has stayed well.*soak-01: cordoned.*soak-01: it has stayed well.*soak-02: cordoned", output)
	assert.NotContains(t, output, "soak-00: running the command")
	assert.NotContains(t, output, "soak-02: waiting for the soak")
}

func twoCommandsShareOneLimit(g group) {
	t := g.t
	first := g.start(t, "maintain", "limit-00", "limit-01", "--among=group=limit", "--reason=BIOS", "--run=true")
	second := g.start(t, "maintain", "limit-02", "limit-03", "--among=group=limit", "--reason=kernel", "--run=true")
	first.exits(0)
	second.exits(0)
	assert.Len(t, g.everCordoned(), 4)
	assert.Equal(t, 1, g.mostCordoned())

	t.Log("A node that a person has drained counts too, except against one more that is taken by hand.")
	g.succeeds(t, "maintain", "limit-00", "--reason=RMA")
	assert.Contains(t, g.fails(t, "maintain", "limit-01", "--reason=fan", "--max-unavailable=1"), "planned, but not drained: limit-01")
	assert.Contains(t, g.fails(t, "maintain", "limit-02", "--reason=again", "--run=true", "--turn-timeout=1s"), "after 1s, still waiting for a place")
	g.succeeds(t, "maintain", "limit-01", "--reason=fan")
}

func aLimitByLabelHoldsBesideTheTotal(g group) {
	for i, m := range g.machines {
		require.NoError(g.t, g.UpdateNode(g.t.Context(), m.Node, func(node *corev1.Node) { node.Labels["rack"] = strconv.Itoa(i / 2) }))
	}
	run := g.start(g.t, g.maintain(g.heldCommand(), "--max-unavailable=4", "--max-per=rack=1")...)
	g.awaitRuns(2)
	assert.Equal(g.t, []string{"rack-00", "rack-02"}, g.everCordoned())
	g.letGo("all")
	run.exits(0)
	assert.Equal(g.t, 2, g.mostCordoned())
}

func aNodeBelongsToOneRun(g group) {
	t, wave := g.t, g.maintain(g.heldCommand())
	first := g.start(t, wave...)
	g.awaitRuns(1)
	for _, args := range [][]string{wave, {"release", "copy-00"}, {"release", "-l", "group=copy"}, {"maintain", "copy-02", "--reason=copy"}} {
		assert.Contains(t, g.fails(t, args...), "belongs to a command of admin that is still running")
	}
	assert.True(t, inPhase(fleet.Planned)(g.machines[2].node()))

	t.Log("A colleague takes a node that the wave has not come to.")
	assert.Contains(t, g.fails(t, "maintain", "copy-01", "--reason=swap DIMM"), `already in maintenance for "copy"`)
	g.succeeds(t, "maintain", "copy-01", "--reason=swap DIMM", "--take-over")
	g.letGo("all")
	first.prints("copy-01: skipped: another run has taken the node")
	first.prints("waits for a place under --max-unavailable 1, which is taken by copy-01")

	t.Log("The same command carries on after a kill.")
	first.Kill()
	g.succeeds(t, "release", "copy-01")
	g.succeeds(t, "maintain", "copy-00", "copy-02", "--among=group=copy", "--reason=copy", g.heldCommand())
	assert.Equal(t, []string{"copy-00", "copy-02"}, g.ran())
	for _, m := range g.machines {
		assert.NotContains(t, fmt.Sprint(m.node().Labels, m.node().Annotations), nodeapi.RunPrefix)
	}
}

func theTimeoutEndsTheWholeProcessGroup(g group) {
	t := g.t
	script := fmt.Sprintf(`--run=sleep 600 >/dev/null 2>&1 & echo $! >>%s/ran; wait`, g.dir)
	assert.Contains(t, g.fails(t, g.maintain(script, "--run-timeout=2s")...), "stopped after 2s")

	interrupted := g.start(t, g.maintain(script)...)
	g.awaitRuns(2)
	interrupted.interrupt()
	for _, child := range g.ran() {
		pid, err := strconv.Atoi(child)
		require.NoError(t, err)
		if process, err := procfs.NewProc(pid); err == nil {
			stat, _ := process.Stat()
			assert.Contains(t, []string{"Z", ""}, stat.State, "the shell's child %d still runs", pid)
		}
	}
}

// dayAfterTomorrow is a window that stays closed for as long as any test runs.
func dayAfterTomorrow() string { return time.Now().UTC().Add(48 * time.Hour).Weekday().String() }

func aNodeWaitsForItsWindowAndForRoom(g group) {
	t, full := g.t, g.machines[1]
	closed := "--window=" + dayAfterTomorrow()
	assert.Contains(t, g.fails(t, "maintain", "wait-00", "--reason=wait", closed), "They wait for the window to open")

	needs := func(cpus string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Spec.NodeSelector = map[string]string{"group": "wait"}
			pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpus)}
		}
	}
	g.machines[0].runPod("small", needs("2"))
	g.machines[0].runPod("large", needs("10"))
	full.runPod("tenant", needs("8"))
	assert.Regexp(t, `hurts: +the cluster has no room on other nodes for default/large;`, g.succeeds(t, "maintain", "wait-00", "--dry-run"))

	run := g.start(t, "maintain", "wait-00", "--among=group=wait", "--reason=wait", "--run=true", "--require-room", closed, "--window=Sun-Sat")
	run.prints("waits for room on other nodes for default/large")
	assert.Empty(t, g.everCordoned())
	_, err := g.Kubectl(t.Context(), "delete", "pod", "tenant")
	require.NoError(t, err)
	run.exits(0)
}

func aDetachedWaveHaltsAndIsResumed(g group) {
	t, canary, flaky := g.t, g.machines[0], g.machines[1]
	for _, m := range g.machines {
		m.runPod(m.Node)
		m.onJob(func(map[string]string) error { return m.rebootWith(48) })
	}
	flaky.onJob(func(map[string]string) error { return errors.New("the flash has failed") })
	wave := g.maintain("--detach", "--job", jobFile(t, jobManifest), "--canary=1", "--await-reboot", "--patience=1s")
	g.succeeds(t, append(wave, "--dry-run")...)
	assert.Zero(t, recordOf(canary.node()))
	assert.Equal(t, []string{"Preflight", "Detached"}, kinds(events(t, g.succeeds(t, append(wave, "-o=json")...))))

	g.shows(t, `(?s)detached-\w+ +halted +0/3.*detached-00: it is worse than before the work: memory.gib`, "waves")
	assert.Contains(t, g.fails(t, wave...), "is not over")
	assert.Contains(t, g.fails(t, g.maintain("--run=true")...), `belongs to the detached wave "detached"`)
	assert.Equal(t, []string{canary.Node}, g.everCordoned())

	assert.Contains(t, g.succeeds(t, "waves", "resume", "detached", "--expect-change=memory"), "To be tried again: detached-00")
	g.shows(t, `(?s)detached-\w+ +halted +1/3.*detached-01: the Job kube-system/nodefit-wave-detached-01-\w+ failed`, "waves")

	flaky.onJob(func(map[string]string) error { return flaky.rebootWith(64) })
	g.succeeds(t, "waves", "resume", "detached")
	g.shows(t, `detached-\w+ +complete +3/3`, "waves")
	assert.Equal(t, []int{1, 2, 1}, []int{canary.jobCount(), flaky.jobCount(), g.machines[2].jobCount()})
	assert.Equal(t, 1, g.mostCordoned())
}

func aDetachedWaveIsPausedAndCancelled(g group) {
	t, first := g.t, g.machines[0]
	invalid := jobFile(t, strings.Replace(jobManifest, "name: work", "name: Not_Valid", 1))
	g.succeeds(t, g.maintain("--detach", "--job", invalid)...)
	g.shows(t, `(?s)cancel-\w+ +halted.*the Job cannot be made: .*Not_Valid`, "waves")
	assert.Empty(t, g.everCordoned(), "no node is drained for a Job that cannot run")
	g.succeeds(t, "waves", "cancel", "cancel")
	g.shows(t, `cancel-\w+ +cancelled`, "waves")

	finish := make(chan struct{})
	first.onJob(func(map[string]string) error {
		select {
		case <-finish:
		case <-t.Context().Done():
		}
		return nil
	})
	g.succeeds(t, g.maintain("--detach", "--job", jobFile(t, jobManifest))...)
	g.shows(t, `cancel-00: running the Job`, "waves")
	g.succeeds(t, "waves", "pause", "cancel")
	g.shows(t, `cancel-\w+ +paused +0/3 +1 +2`, "waves")
	close(finish)
	g.shows(t, `cancel-\w+ +paused +1/3 +0 +2`, "waves")

	assert.Contains(t, g.succeeds(t, "waves", "cancel", "cancel", "--dry-run"), "No longer planned: cancel-01, cancel-02")
	assert.True(t, inPhase(fleet.Planned)(g.machines[1].node()))
	g.succeeds(t, "waves", "cancel", "cancel")
	g.shows(t, `"name": "cancel-\w+",[^}]*"state": "cancelled"`, "waves", "-o=json")
	assert.Zero(t, recordOf(g.machines[1].node()))
	assert.Empty(t, lab.Condition(g.machines[1].node(), string(corev1.NodeMaintenancePlanned)).Status)
	assert.Equal(t, []string{first.Node}, g.everCordoned())
}
