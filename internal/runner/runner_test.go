package runner_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/internal/runner"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

type checkFunc func(context.Context) (probes.Result, error)

func (f checkFunc) Check(ctx context.Context, _ probes.Request) (probes.Result, error) { return f(ctx) }

var fine = checkFunc(func(context.Context) (probes.Result, error) { return probes.Result{}, nil })

func every(name string, interval time.Duration, p probes.Probe) probeconf.Entry {
	build := probes.Using(func(probes.Env, struct{}) probes.Probe { return p })
	return probeconf.Entry{Name: name, Interval: interval, Timeout: 5 * time.Second, Builder: build()}
}

// A harness drives a Runner as the agent's loop does, and keeps what it finds.
type harness struct {
	*runner.Runner
	advice    verdict.Advice
	reports   map[string][]verdict.Report
	sightings []string
}

func newHarness(t *testing.T, node *probetest.Node, resume host.Position, list ...probeconf.Entry) *harness {
	b := &harness{Runner: runner.New(t.Context(), node.Env()), reports: map[string][]verdict.Report{}}
	b.Configure(list, func(string) host.Position { return resume })
	t.Cleanup(b.Stop)
	return b
}

func (b *harness) Advise(string) verdict.Advice { return b.advice }
func (b *harness) RecordLogFinding(s verdict.Sighting) {
	b.sightings = append(b.sightings, s.Finding.Message)
}
func (b *harness) Record(r verdict.Report, _ time.Duration) {
	b.reports[r.Probe] = append(b.reports[r.Probe], r)
}

// until drives the runner until done is true or the time is up.
func (b *harness) until(limit time.Duration, done func() bool) bool {
	end := time.After(limit)
	for b.Poll(b); !done(); b.Poll(b) {
		select {
		case <-time.After(b.Launch(b)):
		case <-b.Ready():
		case <-end:
			return false
		}
	}
	return true
}

func (b *harness) run(d time.Duration) { b.until(d, func() bool { return false }) }

func TestEachProbeKeepsItsOwnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newHarness(t, probetest.New(t, nil), host.Position{}, every("quick", 10*time.Second, fine), every("slow", time.Minute, fine))
		b.run(2*time.Minute + time.Second)
		assert.Len(t, b.reports["quick"], 13)
		assert.Len(t, b.reports["slow"], 3)

		b.advice.Urgent = true
		b.run(20 * time.Second)
		assert.Len(t, b.reports["slow"], 13)

		b.advice.Paused = true
		b.run(time.Hour)
		assert.Len(t, b.reports["slow"], 13)
	})
}

func TestAHungProbeIsUnknownDelaysNoOtherAndCostsOneGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		unstick := make(chan struct{})
		hung := checkFunc(func(context.Context) (probes.Result, error) {
			calls.Add(1)
			<-unstick // deaf to its context, as a system call is
			return probes.Result{Absent: calls.Load() == 1}, nil
		})
		list := []probeconf.Entry{every("hung", time.Second, hung), every("other", time.Second, fine)}
		b := newHarness(t, probetest.New(t, nil), host.Position{}, list...)
		b.run(10 * time.Second)
		before := runtime.NumGoroutine()
		b.Configure(list, func(string) host.Position { return host.Position{} })
		b.run(time.Hour)
		assert.EqualValues(t, 1, calls.Load())
		assert.LessOrEqual(t, runtime.NumGoroutine(), before+1)
		assert.GreaterOrEqual(t, len(b.reports["other"]), 3600)
		require.EqualError(t, b.reports["hung"][0].Err, "the check did not finish within 5s")

		close(unstick)
		clear(b.reports)
		b.run(2 * time.Second)
		for _, r := range b.reports["hung"] {
			assert.False(t, r.Result.Absent, "an answer from an hour ago says nothing of now")
		}
		assert.NoError(t, b.reports["hung"][len(b.reports["hung"])-1].Err)
	})
}

func TestAProbeThatHeedsItsDeadlineKeepsWhatItFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newHarness(t, probetest.New(t, nil), host.Position{}, every("slow", time.Minute, checkFunc(func(ctx context.Context) (r probes.Result, _ error) {
			r.Add(fault.On("part", "broken"))
			<-ctx.Done()
			return r, ctx.Err()
		})))
		b.run(10 * time.Second)
		require.Len(t, b.reports["slow"], 1)
		assert.Len(t, b.reports["slow"][0].Result.Findings, 1)
	})
}

func TestAPanicIsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newHarness(t, probetest.New(t, nil), host.Position{},
			every("bad", time.Minute, checkFunc(func(context.Context) (probes.Result, error) { panic("oops") })))
		b.run(90 * time.Second)
		require.Len(t, b.reports["bad"], 2)
		assert.EqualError(t, b.reports["bad"][1].Err, "the probe crashed: oops")
	})
}

func TestAResultWithANilInItIsUnknownAndCrashesNothing(t *testing.T) {
	for name, result := range map[string]probes.Result{
		"finding": {Findings: []probes.Finding{{Subject: "part"}}},
		"counter": {Counters: []probes.Counter{{Value: 1}}},
		"repair":  {Repairs: []probes.Repair{{Subject: "part"}}},
		"reading": {Readings: []probes.Reading{{Value: 1}}},
	} {
		outcome := probetest.New(t, nil).Check(checkFunc(func(context.Context) (probes.Result, error) { return result, nil }))
		assert.Equal(t, probetest.Unknown, outcome.Status, name)
		assert.ErrorContains(t, outcome.Err, "a finding with no reason", name)
	}
}

type watcher struct {
	checkFunc
	wakes chan func()
}

func (w watcher) Watch(ctx context.Context, wake func()) {
	w.wakes <- wake
	<-ctx.Done()
}

func TestAnEventWakesAProbeAtOnceAndAStormDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watcher{fine, make(chan func(), 1)}
		b := newHarness(t, probetest.New(t, nil), host.Position{}, every("w", time.Hour, w))
		b.run(time.Minute)
		wake := <-w.wakes
		wake()
		b.run(time.Millisecond)
		assert.Len(t, b.reports["w"], 2)
		for range 1000 {
			wake()
			b.run(time.Millisecond)
		}
		b.run(time.Minute)
		assert.InDelta(t, 12, len(b.reports["w"]), 1)
	})
}

var fault = &probes.Reason{Name: "Fault", Severity: probes.Fail, Clears: probes.ByReboot}

type logReader struct{ checkFunc }

func (logReader) ReadLog(rec host.Record) []probes.Finding {
	if rec.Text == "poison" {
		panic("cannot parse")
	}
	if strings.HasPrefix(rec.Text, "fault") {
		return []probes.Finding{fault.On("part", "%s", rec.Text)}
	}
	return nil
}

func (b *harness) await(t *testing.T, done func() bool) {
	t.Helper()
	require.True(t, b.until(time.Minute, done))
}

func TestTheLogIsReadToItsEndBeforeTheFirstCheckAndResumed(t *testing.T) {
	var log strings.Builder
	log.WriteString("3,1,1,-;fault counted before\n11,2,2,-;fault from user space\n")
	for seq := 3; seq < 20_000; seq++ {
		fmt.Fprintf(&log, "6,%d,%d,-;chatter\n", seq, seq)
	}
	log.WriteString("3,20005,30000,-;fault at the end\n")
	node := probetest.New(t, probetest.Files{"dev/kmsg": log.String()})
	b := newHarness(t, node, host.Position{Seq: 1}, every("p", time.Hour, logReader{fine}))
	b.await(t, func() bool { return len(b.reports["p"]) > 0 })
	assert.Equal(t, []string{"fault at the end"}, b.sightings)
	assert.EqualValues(t, 5, b.LostRecords())

	node.Log("fault later")
	b.await(t, func() bool { return len(b.sightings) == 2 })
}

type countingReader struct {
	logReader
	records atomic.Int32
}

func (c *countingReader) ReadLog(rec host.Record) []probes.Finding {
	c.records.Add(1)
	return c.logReader.ReadLog(rec)
}

func TestAReloadNeitherRepeatsARecordToAProbeNorLosesItsFinding(t *testing.T) {
	node, old, added := probetest.New(t, nil), &countingReader{logReader: logReader{fine}}, &countingReader{logReader: logReader{fine}}
	node.Log("fault one")
	b := newHarness(t, node, host.Position{}, every("old", time.Hour, old))
	// Nothing has polled, so the finding is still on its way.
	require.Eventually(t, func() bool { return old.records.Load() == 1 }, time.Minute, time.Millisecond)
	for range 2 {
		b.Configure([]probeconf.Entry{every("old", time.Hour, old)}, func(string) host.Position { return host.Position{} })
	}
	b.Configure([]probeconf.Entry{every("old", time.Hour, old), every("added", time.Hour, added)}, func(string) host.Position { return host.Position{} })
	node.Log("fault two")
	b.await(t, func() bool { return len(b.sightings) >= 4 })
	assert.ElementsMatch(t, []string{"fault one", "fault one", "fault two", "fault two"}, b.sightings)
	assert.EqualValues(t, 2, old.records.Load())
	assert.EqualValues(t, 2, added.records.Load())
}

func TestAPanicOnARecordMakesThatProbeUnknown(t *testing.T) {
	node := probetest.New(t, nil)
	node.Log("poison")
	b := newHarness(t, node, host.Position{}, every("p", time.Hour, logReader{fine}), every("other", time.Hour, fine))
	b.await(t, func() bool { return len(b.reports) == 2 })
	assert.EqualError(t, b.reports["p"][0].Err, "the probe crashed: cannot parse")
	assert.NoError(t, b.reports["other"][0].Err)
}

func TestAnUnreadableLogIsNamed(t *testing.T) {
	node := probetest.New(t, nil)
	node.Remove("dev/kmsg")
	node.Write(probetest.Files{"answers/dev/kmsg.json": `{"error": "permission denied"}`})
	b := newHarness(t, node, host.Position{}, every("p", time.Hour, logReader{fine}))
	b.await(t, func() bool { return len(b.reports["p"]) > 0 })
	assert.Equal(t, []probes.Finding{probes.SourceUnreadable.On("kernel log", "permission denied")}, b.reports["p"][0].Result.Findings)
}

func TestAMemoryThatIsNotJSONIsRefused(t *testing.T) {
	node := probetest.New(t, nil)
	outcome := node.Check(checkFunc(func(context.Context) (probes.Result, error) {
		return probes.Result{Memories: probes.Memories{"size": {Lifetime: probes.Always, Value: []byte("1 TB")}}}, nil
	}))
	node.Restart() // fails the test unless the state can be saved
	assert.ErrorContains(t, outcome.Err, `memory "size"`)
}

type requestFunc func(probes.Request)

func (f requestFunc) Check(_ context.Context, req probes.Request) (probes.Result, error) {
	f(req)
	return probes.Result{}, nil
}

// A write to a map while the agent encodes it is a fatal error, which no recover catches.
func TestAProbeCannotChangeTheAgentsMaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newHarness(t, probetest.New(t, nil), host.Position{}, every("p", time.Hour, requestFunc(func(req probes.Request) {
			req.Known["drives"][0] = "sdb"
			clear(req.Known)
			clear(req.Memories)
		})))
		request := func() probes.Request {
			return probes.Request{Known: probes.Inventory{"drives": {"sda"}}, Memories: probes.Memories{"size": {Value: []byte("1")}}}
		}
		b.advice.Request = request()
		b.run(time.Second)
		assert.Equal(t, request(), b.advice.Request)
	})
}

func TestAProbeThatCrashesWhileItIsBuiltIsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := every("broken", time.Minute, nil)
		broken.Builder = probes.Using(func(probes.Env, struct{}) probes.Probe { panic("no such thing") })()
		b := newHarness(t, probetest.New(t, nil), host.Position{}, broken, every("other", time.Minute, fine))
		b.run(time.Second)
		assert.EqualError(t, b.reports["broken"][0].Err, "the probe crashed: no such thing")
		assert.NoError(t, b.reports["other"][0].Err)
	})
}

// A deafWatcher ignores the end of its context.
type deafWatcher struct {
	checkFunc
	release chan struct{}
}

func (w deafWatcher) Watch(context.Context, func()) { <-w.release }

func TestStopAbandonsAWatchThatDoesNotEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := deafWatcher{fine, make(chan struct{})}
		time.AfterFunc(time.Hour, func() { close(w.release) })
		b := newHarness(t, probetest.New(t, nil), host.Position{}, every("w", time.Hour, w))
		began := time.Now()
		b.Stop()
		assert.Less(t, time.Since(began), 5*time.Second)
		<-w.release
	})
}
