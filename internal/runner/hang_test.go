package runner_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

func fromTheStart(string) host.Position { return host.Position{} }

// A hangingReader blocks on the record "hang" until it is released, and marks its findings as its own.
type hangingReader struct {
	checkFunc
	hung     atomic.Bool
	released chan struct{}
	release  func()
	records  atomic.Int32
}

func newHangingReader(t *testing.T) *hangingReader {
	r := &hangingReader{checkFunc: fine, released: make(chan struct{})}
	r.release = sync.OnceFunc(func() { close(r.released) })
	t.Cleanup(r.release)
	return r
}

func (r *hangingReader) ReadLog(rec host.Record) []probes.Finding {
	r.records.Add(1)
	if rec.Text == "hang" {
		r.hung.Store(true)
		<-r.released
	}
	if strings.HasPrefix(rec.Text, "fault") {
		return []probes.Finding{fault.On("part", "own %s", rec.Text)}
	}
	return nil
}

// records returns lines of the log with the sequence numbers from first on.
func records(first int, texts ...string) string {
	var log strings.Builder
	for i, text := range texts {
		fmt.Fprintf(&log, "3,%d,%[1]d,-;%s\n", first+i, text)
	}
	return log.String()
}

func appendLog(t *testing.T, node *probetest.Node, lines string) {
	log, err := os.OpenFile(filepath.Join(node.Dir, "dev/kmsg"), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer log.Close()
	_, err = log.WriteString(lines)
	require.NoError(t, err)
}

func (b *harness) saw(message string) func() bool {
	return func() bool { return slices.Contains(b.sightings, message) }
}

// lastError is that of a probe's latest report: "" for none, and "unchecked" before the first.
func (b *harness) lastError(probe string) string {
	reports := b.reports[probe]
	if len(reports) == 0 {
		return "unchecked"
	}
	if err := reports[len(reports)-1].Err; err != nil {
		return err.Error()
	}
	return ""
}

// flood is more chatter than a follower queues.
var flood = slices.Repeat([]string{"chatter"}, 30_000)

func TestAProbeThatHangsOnARecordDelaysNobodyIsUnknownAndLosesNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		atStart bool
		chatter []string
	}{
		"later":             {},
		"at the start":      {atStart: true},
		"later, in a flood": {chatter: flood},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, stuck := probetest.New(t, nil), newHangingReader(t)
			list := []probeconf.Entry{every("stuck", time.Hour, stuck), every("other", time.Hour, logReader{fine})}
			if tc.atStart {
				appendLog(t, node, records(1, "fault before", "hang"))
			}
			b := newHarness(t, node, host.Position{}, list...)
			if !tc.atStart {
				b.await(t, func() bool { return len(b.reports) == 2 })
				appendLog(t, node, records(1, "fault before", "hang"))
			}
			b.await(t, b.saw("own fault before"))
			clear(b.reports)
			during := slices.Concat(tc.chatter, []string{"fault during"})
			appendLog(t, node, records(3, during...))
			b.await(t, b.saw("fault during"))

			b.Configure(append(list, every("added", time.Hour, logReader{fine})), fromTheStart)
			b.await(t, func() bool { return b.lastError("added") == "" && len(b.reports["stuck"]) > 0 })
			require.ErrorContains(t, b.reports["stuck"][0].Err, "hangs on a record")

			stuck.release()
			b.await(t, func() bool { return b.lastError("stuck") == "" })
			assert.True(t, b.saw("own fault during")(), "it is not healthy before it has read the log")
			appendLog(t, node, records(3+len(during), "fault after"))
			b.await(t, b.saw("own fault after"))
			assert.EqualValues(t, 3+len(during), stuck.records.Load(), "each record once")
		})
	}
}

func TestRecordsThatTheKernelOverwritesDuringAHang(t *testing.T) {
	for name, tc := range map[string]struct {
		chatter []string
		want    string
	}{
		"a few are kept for the probe": {nil, ""},
		"a flood leaves it unknown":    {flood, "the probe fell behind, and the kernel overwrote log records that it had not read"},
	} {
		t.Run(name, func(t *testing.T) {
			node, stuck := probetest.New(t, nil), newHangingReader(t)
			during := slices.Concat([]string{"hang", "fault one"}, tc.chatter, []string{"fault two"})
			appendLog(t, node, records(1, during[0]))
			b := newHarness(t, node, host.Position{}, every("stuck", time.Hour, stuck), every("other", time.Hour, logReader{fine}))
			require.Eventually(t, stuck.hung.Load, time.Minute, time.Millisecond)
			appendLog(t, node, records(2, during[1:]...))
			b.await(t, b.saw("fault two"))
			node.Write(probetest.Files{"dev/kmsg": records(1+len(during), "fault three")})
			b.await(t, b.saw("fault three"))

			stuck.release()
			b.await(t, b.saw("own fault three"))
			assert.Contains(t, b.sightings, "own fault one")
			b.advice.Due = true
			clear(b.reports)
			b.await(t, func() bool { return b.lastError("stuck") == tc.want })
		})
	}
}

func TestStopLeavesAHungReadLogBehind(t *testing.T) {
	node, stuck := probetest.New(t, nil), newHangingReader(t)
	node.Log("hang")
	b := newHarness(t, node, host.Position{}, every("stuck", time.Hour, stuck))
	require.Eventually(t, stuck.hung.Load, time.Minute, time.Millisecond)
	var stopping host.Call[struct{}]
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := stopping.Do(ctx, func() (struct{}, error) { b.Stop(); return struct{}{}, nil })
	assert.NoError(t, err)
}

// withSetting returns a probe whose constructor is build. Another setting makes the Runner build it again.
func withSetting(name string, setting int, build func() probes.Probe) probeconf.Entry {
	entry := every(name, time.Minute, nil)
	entry.Builder = probes.Using(func(probes.Env, int) probes.Probe { return build() })()
	*entry.Builder.Settings().(*int) = setting
	return entry
}

func TestAConstructorThatHangsIsUnknownAndDelaysNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		slow := withSetting("slow", 0, func() probes.Probe { <-release; return fine })
		b := newHarness(t, probetest.New(t, nil), host.Position{}, slow, every("other", time.Minute, fine))
		b.run(time.Millisecond)
		assert.Empty(t, b.lastError("other"))
		assert.Equal(t, "unchecked", b.lastError("slow"))
		b.run(10 * time.Second)
		assert.Contains(t, b.lastError("slow"), "was not built")

		close(release)
		b.run(time.Second)
		assert.Empty(t, b.lastError("slow"))
	})
}

func TestReloadsLeaveFewHungInstancesBehind(t *testing.T) {
	for name, build := range map[string]func(hang func()) probes.Probe{
		"constructor": func(hang func()) probes.Probe { hang(); return fine },
		"check": func(hang func()) probes.Probe {
			return checkFunc(func(context.Context) (probes.Result, error) { hang(); return probes.Result{}, nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				release := make(chan struct{})
				b := newHarness(t, probetest.New(t, nil), host.Position{})
				before := runtime.NumGoroutine()
				for i := range 100 {
					b.Configure([]probeconf.Entry{withSetting("p", i, func() probes.Probe { return build(func() { <-release }) })}, fromTheStart)
					b.run(10 * time.Second)
					require.NotEmpty(t, b.lastError("p"))
					b.Configure(nil, fromTheStart)
				}
				assert.Less(t, runtime.NumGoroutine(), before+10)

				b.Configure([]probeconf.Entry{every("p", time.Minute, fine)}, fromTheStart)
				close(release)
				b.run(2 * time.Minute)
				assert.Empty(t, b.lastError("p"))
			})
		})
	}
}

func TestNewSettingsGetAProbeOutOfAHungCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		hung := checkFunc(func(context.Context) (probes.Result, error) { <-release; return probes.Result{}, nil })
		b := newHarness(t, probetest.New(t, nil), host.Position{}, withSetting("p", 1, func() probes.Probe { return hung }))
		b.run(time.Minute)
		b.Configure([]probeconf.Entry{withSetting("p", 2, func() probes.Probe { return fine })}, fromTheStart)
		b.run(time.Second)
		assert.Empty(t, b.lastError("p"))
	})
}

func TestALateCheckStillDeliversItsEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		state := &probes.Reason{Name: "State", Severity: probes.Fail}
		b := newHarness(t, probetest.New(t, nil), host.Position{}, every("p", time.Hour, checkFunc(func(ctx context.Context) (r probes.Result, _ error) {
			r.Add(fault.On("part", "happened"), state.On("part", "was so"))
			time.Sleep(time.Minute)
			return r, nil
		})))
		b.run(time.Minute + time.Millisecond)
		late := b.reports["p"][len(b.reports["p"])-1]
		assert.Equal(t, []probes.Finding{fault.On("part", "happened")}, late.Result.Findings)
		assert.Error(t, late.Err)
		b.advice.Paused = true
		b.run(time.Hour)
	})
}

func TestARecordAfterACrashIsStillJudged(t *testing.T) {
	node := probetest.New(t, probetest.Files{"dev/kmsg": records(1, "poison", "poison", "fault")})
	b := newHarness(t, node, host.Position{}, every("p", time.Hour, logReader{fine}))
	b.await(t, func() bool { return len(b.reports["p"]) > 0 })
	assert.Equal(t, []string{"fault"}, b.sightings)
	assert.Equal(t, "the probe crashed: cannot parse", b.lastError("p"))
}
