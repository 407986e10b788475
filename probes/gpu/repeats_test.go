package gpu

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	contained = xid + "94, pid=77, name=train, Contained: SM (0x1). RST: No, D-RST: No"
	pageFault = xid + "31, pid=77, name=train, MMU Fault"
	offTheBus = xid + "79, GPU has fallen off the bus."
)

// logEvery logs a line several times, and returns the problems after the last.
func logEvery(a *probetest.Agent, gap time.Duration, times int, line string) (problems []string) {
	for range times {
		a.Advance(gap)
		a.Log(line)
		problems = a.Check().Problems()
	}
	return problems
}

func TestAnXidThatRepeats(t *testing.T) {
	for name, tt := range map[string]struct {
		config, line string
		gap          time.Duration
		times        int
		want         string
	}{
		"five memory errors in a day":     {"", contained, time.Hour, 5, "XidRepeated"},
		"four of them":                    {"", contained, time.Hour, 4, ""},
		"five, spread over days":          {"", contained, 7 * time.Hour, 5, ""},
		"one burst":                       {"", contained, time.Second, 30, ""},
		"a burst that does not end":       {"", contained, 55 * time.Second, 50, "XidRepeated"},
		"a corrected link error":          {"", xid + "121, C2C Link corrected error", time.Hour, 5, "XidFrequent"},
		"a workload's page faults":        {"", pageFault, time.Hour, 10, ""},
		"clean-ups after a peer's fault":  {"", xid + "45, pid=77, name=train, channel 0x00000004", time.Hour, 10, ""},
		"link errors from a peer's fault": {"", xid + "145, RLW_SRC_TRACK Nonfatal" + registers, time.Hour, 10, ""},
		"a limit that the user sets":      {"repeats: {31: {count: 2, window: 3h}}", pageFault, time.Hour, 2, "XidRepeated"},
		"a limit that the user raises":    {"repeats: {94: {count: 9, window: 24h}}", contained, time.Hour, 8, ""},
		"a class that the user sets":      {"xids: {94: app}", contained, time.Hour, 8, ""},
	} {
		var want []string
		if tt.want != "" {
			want = []string{tt.want + " " + gpu0}
		}
		a := probetest.Start(t, Definition, tt.config, withGPUs(t, hgx()))
		assert.Equal(t, want, logEvery(a, tt.gap, tt.times, tt.line), name)
	}
}

func TestXidsOfDifferentGPUsDoNotAddUp(t *testing.T) {
	a := probetest.Start(t, Definition, "", withGPUs(t, hgx()))
	logEvery(a, time.Hour, 3, contained)
	assert.Empty(t, logEvery(a, time.Hour, 3, strings.Replace(contained, ":18:", ":2a:", 1)))
}

func TestRepeatsCountOnceThroughRestartsAndReboots(t *testing.T) {
	a := probetest.Start(t, Definition, "", withGPUs(t, hgx()))
	logEvery(a, 5*time.Minute, 3, contained)
	a.Restart()
	assert.Empty(t, a.Check().Problems(), "the log has been read twice")
	a.Reboot()
	assert.Equal(t, []string{"XidRepeated " + gpu0}, logEvery(a, 5*time.Minute, 2, contained))

	a.Ack()
	a.Restart()
	assert.Empty(t, logEvery(a, 5*time.Minute, 1, contained))
}

func TestRepeatsClearWithTimeOrWithTheGPU(t *testing.T) {
	for name, mend := range map[string]func(*probetest.Agent){
		"a quiet day": func(a *probetest.Agent) { a.Advance(24 * time.Hour) },
		"another GPU": func(a *probetest.Agent) {
			a.Reboot()
			a.Write(withGPUs(t, changed(hgx(), func(g *nvreport.GPU) { g.UUID = "GPU-new" }, 0)))
		},
	} {
		a := probetest.Start(t, Definition, "", withGPUs(t, hgx()))
		assert.NotEmpty(t, logEvery(a, 5*time.Minute, 5, contained), name)
		mend(a)
		assert.Empty(t, a.Check().Problems(), name)
	}
}

func TestAFatalXidThatOutlivesReboots(t *testing.T) {
	actions := func(a *probetest.Agent) (list []string) {
		for _, f := range a.Check().Findings {
			list = append(list, f.Reason+" "+f.Action)
		}
		return list
	}
	a := probetest.Start(t, Definition, "", withGPUs(t, hgx()))
	logEvery(a, 20*time.Minute, 4, offTheBus)
	assert.Equal(t, []string{"GPULost reboot"}, actions(a), "it is one fault until the GPU starts again")
	a.Reboot()
	a.Log(offTheBus)
	assert.Equal(t, []string{"GPULost inspect"}, actions(a))
	a.Reboot()
	a.Log(offTheBus)
	assert.Equal(t, []string{"GPULost inspect", "XidKeepsReturning replace"}, actions(a))
}

func TestALinkThatAPeerTakesDownIsNotCounted(t *testing.T) {
	for subcode, wantCounted := range map[string]bool{"0x025001c6": false, "0x002001c6": true} {
		a := probetest.Start(t, Definition, "", withGPUs(t, hgx()))
		for range 3 {
			a.Reboot()
			a.Log(xid + "149, NETIR_LINK_EVT Fatal   XC0 i0 Link 00 (" + subcode + " 0x00000000)")
			a.Check()
		}
		assert.Equal(t, wantCounted, slices.Contains(a.Check().Problems(), "XidKeepsReturning "+gpu0), subcode)
	}
}

func TestOneUnbrokenFaultIsOneOccasion(t *testing.T) {
	for name, again := range map[string]func(*probetest.Agent){
		"while the GPU fails to start": func(a *probetest.Agent) {
			a.Log(uuidLine, xid+"143, Error status 0x65 while polling for FSP boot complete", "NVRM: GPU "+gpu0+": RmInitAdapter failed! (0x62:0x65:1860)")
		},
		"when the log has lost its start": func(a *probetest.Agent) {
			a.Write(probetest.Files{"dev/kmsg": ""})
			a.Restart()
			a.Log(doubleBit)
		},
	} {
		a := probetest.Start(t, Definition, "", withGPUs(t, hgx()))
		for range 5 {
			a.Advance(time.Hour)
			again(a)
			problems := a.Check().Problems()
			assert.Contains(t, problems, "XidNeedsReset "+gpu0, name)
			assert.NotContains(t, problems, "XidKeepsReturning "+gpu0, name)
		}
	}
}

func TestOnlyTheUsersOwnLimitFailsUnderTheFirstRuleset(t *testing.T) {
	for config, want := range map[string]probetest.Status{"": probetest.Warn, "repeats: {94: {count: 5, window: 24h}}": probetest.Fail} {
		a := probetest.Start(t, Definition, config, withGPUs(t, hgx()))
		a.UseRuleset(1)
		logEvery(a, time.Hour, 5, contained)
		assert.Equal(t, want, a.Check().Status, config)
	}
}
