package burn

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/cmd/nodefit/internal/check"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes/probetest"
)

const correctedErrors = "sys/devices/system/edac/mc/mc0/dimm0/dimm_ce_count"

func fake(name string, status nodeapi.Status, during func()) test {
	return test{name, func(context.Context, input) testreport.Test {
		during()
		return testreport.Test{Name: name, Status: status}
	}}
}

// statuses runs tests on a replayed host, and returns each one's "name status".
func statuses(ctx context.Context, t *testing.T, n *probetest.Node, named []string, all ...test) (got []string) {
	file, err := config.Loader{}.Load("")
	require.NoError(t, err)
	cfg, err := file.For(nil)
	require.NoError(t, err)
	opts := Options{Duration: time.Second, Tests: named}
	for _, test := range run(ctx, n.Env(), cfg, opts, Progress{To: t.Output()}, opts.choose(all)).Tests {
		got = append(got, test.Name+" "+string(test.Status))
	}
	return got
}

func TestNothingToTestIsUnknownOnlyIfAskedFor(t *testing.T) {
	all := []test{fake("tape", nodeapi.Absent, func() {}), fake("cpu", nodeapi.OK, func() {}), fake("disk", nodeapi.OK, func() {})}
	n := probetest.New(t, nil)
	assert.Equal(t, []string{"tape absent", "cpu ok", "probes ok"}, statuses(t.Context(), t, n, nil, all...))
	assert.Equal(t, []string{"tape unknown", "probes ok"}, statuses(t.Context(), t, n, []string{"tape"}, all...))
}

func TestAnErrorDuringATestFailsTheProbes(t *testing.T) {
	n := probetest.New(t, probetest.Files{correctedErrors: "0"})
	memory := fake("memory", nodeapi.OK, func() { n.Write(probetest.Files{correctedErrors: "1"}) })
	assert.Equal(t, []string{"memory ok", "probes fail"}, statuses(t.Context(), t, n, nil, memory))
}

func TestAnInterruptKeepsWhatWasFoundAndStartsNothing(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	got := statuses(ctx, t, probetest.New(t, nil), nil, fake("cpu", nodeapi.Fail, interrupt), fake("memory", nodeapi.OK, func() { t.Error("it ran") }))
	assert.Equal(t, []string{"cpu fail", "memory unknown"}, got[:2])
}

func TestShareOf(t *testing.T) {
	assert.Equal(t, 20*time.Second, shareOf(time.Minute, time.Minute, 3, 0))
	assert.Equal(t, 30*time.Second, shareOf(time.Minute, time.Minute, 3, 1), "the first had nothing to test")
	assert.Equal(t, 10*time.Second, shareOf(time.Minute, -time.Second, 3, 2), "the others took too long")
}

func TestProgress(t *testing.T) {
	shown := func(live bool, duration time.Duration) string {
		var out strings.Builder
		synctest.Test(t, func(*testing.T) {
			stop := Progress{To: &out, Live: live}.show("cpu", duration)
			time.Sleep(duration + time.Millisecond)
			stop()
			time.Sleep(time.Hour)
		})
		return out.String()
	}
	assert.Equal(t, "cpu: 0s of 30s\ncpu: 10s of 30s\ncpu: 20s of 30s\n", shown(false, 30*time.Second))
	assert.Equal(t, "\r\x1b[Kcpu: 0s of 1s\r\x1b[Kcpu: 1s of 1s\r\x1b[K", shown(true, time.Second))
}

func TestTable(t *testing.T) {
	cpu := testreport.Test{Name: "cpu", Figures: []testreport.Figure{{Name: "cpu-speed", Subject: "socket0", Value: 364, Unit: "Mops/s"}}}
	cpu.Add(testreport.Covered.On("cpus", "9 rounds"), testreport.WrongResult.On("cpu17", "it is wrong").About(nodeapi.Part{Kind: "cpu", Location: "socket 1"}))
	report := testreport.New(cpu, couldNotTest(test{name: "disk"}, "it is full"), testreport.Test{Name: "probes", Status: nodeapi.OK})
	assert.Equal(t, `TEST    STATUS   FINDINGS
cpu     fail     WrongResult cpu17: it is wrong
                   Part: cpu, socket 1
                   Replace the part. Distrust what it has computed.
                 cpu-speed socket0: 364 Mops/s
                 Covered cpus: 9 rounds
disk    unknown  CouldNotTest disk: it is full
                   Remove the cause that the message names, and test again.
probes  ok

FAIL: cpu; UNKNOWN: disk
`, Table(report, check.Style{}))
}

func TestTableGivesEachAdviceOnce(t *testing.T) {
	disk := testreport.Test{Name: "disk"}
	disk.Add(testreport.CouldNotTest.On("/a", "it is full"), testreport.Covered.On("/b", "1 GiB"), testreport.CouldNotTest.On("/c", "it is full"))
	assert.Equal(t, 1, strings.Count(Table(testreport.New(disk), check.Style{}), testreport.CouldNotTest.Remedy))
}
