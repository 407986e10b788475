package clock

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	chronydFile  = "answers/clock/chronyd.json"
	adjtimexFile = "answers/clock/adjtimex.json"
)

func defaults() Config {
	var config Config
	config.SetDefaults()
	return config
}

func newProbe(t *testing.T, address string, files probetest.Files) probes.Probe {
	config := defaults()
	config.Address = address
	return New(probetest.New(t, files).Env(), config)
}

func reasons(res probes.Result) (names []string) {
	for _, f := range res.Findings {
		names = append(names, f.Reason.Name)
	}
	return names
}

func reading(t *testing.T, res probes.Result, metric *probes.Metric) float64 {
	value, ok := probetest.Outcome{Result: res}.Reading(metric.Name)
	require.True(t, ok, metric.Name)
	return value
}

func TestRecordedAnswers(t *testing.T) {
	chronyd := func(fields string, poll int) probetest.Files {
		return probetest.Files{chronydFile: fmt.Sprintf(
			`{"value": {"synchronized": true, %s, "sources": [{"reachable": true, "selected": true, "poll": %d}]}}`, fields, poll)}
	}
	kernel := func(status int, offset, maxError float64) probetest.Files {
		return probetest.Files{
			chronydFile:  fmt.Sprintf(`{"error": "connection refused", "errno": %d}`, unix.ECONNREFUSED),
			adjtimexFile: fmt.Sprintf(`{"value": {"status": %d, "offset": %g, "maxError": %g}}`, status, offset, maxError),
		}
	}
	for _, tc := range []struct {
		name  string
		files probetest.Files
		want  []string
	}{
		{"servers across the internet", chronyd(`"correction": 0.002, "rootDelay": 0.08, "rootDispersion": 0.02`, 1024), nil},
		{"wide error bound", chronyd(`"rootDelay": 0.1, "rootDispersion": 30`, 64), []string{"ClockUncertain"}},
		{"far off, but not certainly", chronyd(`"correction": 1.5, "rootDispersion": 0.9`, 64), []string{"ClockOffset"}},
		{"certainly far off", chronyd(`"correction": -1.5, "rootDispersion": 0.1`, 64), []string{"ClockSkewed"}},
		{"source taken offline", chronyd(`"updateAge": 7200`, 64), []string{"ClockStale"}},
		{"a few long polls skipped", chronyd(`"updateAge": 7200`, 1024), nil},
		{"chronyd outranks the kernel", kernel(unix.STA_UNSYNC, 0, 16).With(chronyd(`"stratum": 2`, 64)), nil},

		{"timesyncd before its next poll", kernel(unix.STA_PLL|unix.STA_NANO, 0.0004, 1.02), nil},
		{"ntpd", kernel(unix.STA_PLL, -0.003, 0.31), nil},
		{"phc2sys", kernel(0, 0, 0.0005), nil},
		{"chronyd with neither command port nor rtcsync", kernel(unix.STA_UNSYNC, 0, 0.04), nil},
		{"timesyncd slewing a large offset", kernel(unix.STA_PLL, 0.3, 0), []string{"ClockOffset"}},
		{"daemon dead for hours", kernel(unix.STA_PLL, 0, 6), []string{"ClockStale"}},
		{"no daemon", kernel(unix.STA_UNSYNC, 0, 16), []string{"ClockNotSynchronized"}},
		{"chronyd whose opencommands leaves out tracking", kernel(0, 0, 0.1).With(probetest.Files{chronydFile: `{"error": "got status UNAUTH (2)"}`}), []string{"SourceUnreadable"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			res, err := newProbe(t, "", tc.files).Check(t.Context(), probes.Request{})
			require.NoError(t, err)
			assert.False(t, res.Absent)
			assert.Equal(t, tc.want, reasons(res))
		})
	}
}

func TestReplayConsultsNothingLive(t *testing.T) {
	node := probetest.New(t, nil)
	probe := New(node.Env(), defaults())
	assert.Equal(t, probetest.Absent, node.Check(probe).Status)
	node.Write(probetest.Files{adjtimexFile: `{"error": "adjtimex: operation not permitted", "errno": 1}`})
	assert.Equal(t, probetest.Unknown, node.Check(probe).Status)
}

func TestTheKernelDoesNotVouchForAChronydThatHangs(t *testing.T) {
	node := probetest.New(t, probetest.Files{
		chronydFile:  `{"error": "no reply", "timeout": true}`,
		adjtimexFile: `{"value": {"maxError": 0.1}}`,
	})
	assert.Equal(t, probetest.Unknown, node.Check(New(node.Env(), defaults())).Status)
}

func TestKernelUnits(t *testing.T) {
	assert.Equal(t, kernelClock{Offset: 0.25, MaxError: 16}, newKernelClock(unix.Timex{Offset: 250_000, Maxerror: 16_000_000}))
	assert.Equal(t, 0.00025, newKernelClock(unix.Timex{Status: unix.STA_NANO, Offset: 250_000}).Offset)
}

func TestSettings(t *testing.T) {
	for problem, config := range map[string]Config{
		"":                                       {Address: "[::1]:323", WarnOffset: time.Second, FailOffset: time.Second},
		`address: "localhost" is not a host`:     {Address: "localhost"},
		`address: "/run/chronyd.sock" is not`:    {Address: "/run/chronyd.sock"},
		"warnOffset: must be longer":             {FailOffset: time.Second},
		"failOffset: 1s is less than warnOffset": {WarnOffset: time.Minute, FailOffset: time.Second},
	} {
		if err := config.Validate(); problem == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, problem)
		}
	}
}
