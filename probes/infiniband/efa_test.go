package infiniband

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	efaName     = "rdmap26s0"
	efaPrefix   = "efa " + first + " " + efaName + ": "
	queueClosed = efaPrefix + "Admin queue is closed"
)

var efaCard = up(efaName).With(files{
	sysfs + efaName + "/device":                "-> /sys/bus/pci/devices/" + first,
	"sys/bus/pci/devices/" + first + "/driver": "-> ../../drivers/efa",
})

func hwCounter(name, file string, n int) files {
	return files{sysfs + name + "/ports/1/hw_counters/" + file: fmt.Sprintln(n)}
}

func TestHardwareCountersAreJudgedByRate(t *testing.T) {
	warns := []string{"EFAErrors " + efaName + "/1"}
	for name, tc := range map[string]struct {
		card      files
		file      string
		perMinute int
		want      []string
	}{
		"an old count":         {efaCard, "rx_drops", 0, nil},
		"a slow rise":          {efaCard, "rx_drops", 30, nil},
		"dropped packets":      {efaCard, "rx_drops", 120, warns},
		"timeouts":             {efaCard, "retrans_timeout_events", 120, warns},
		"silent peers":         {efaCard, "unresponsive_remote_events", 120, warns},
		"impaired connections": {efaCard, "impaired_remote_conn_events", 120, warns},
		"a partial tree":       {up(efaName), "unresponsive_remote_events", 120, warns},
		"congestion":           {efaCard, "retrans_pkts", 1e6, nil},
		"a program's errors":   {efaCard, "rdma_read_wr_err", 1e6, nil},
		"another driver's":     {card(efaName, first), "rx_drops", 1e6, nil},
		"a RoCE peer is down":  {card(efaName, first), "local_ack_timeout_err", 1e6, nil},
	} {
		t.Run(name, func(t *testing.T) {
			agent := probetest.Start(t, Definition, "", tc.card)
			var got probetest.Outcome
			for minute := range 30 {
				agent.Write(hwCounter(efaName, tc.file, 1e6+minute*tc.perMinute))
				got = agent.Check()
				agent.Advance(time.Minute)
			}
			assert.Equal(t, tc.want, got.Problems())
		})
	}
}

func TestEFACountersAreReadOnceAMinute(t *testing.T) {
	agent := probetest.Start(t, Definition, "", efaCard.With(hwCounter(efaName, "rx_drops", 1)))
	agent.Check()
	agent.Write(hwCounter(efaName, "rx_drops", 2))
	for _, want := range []float64{1, 2} {
		agent.Advance(30 * time.Second)
		got, _ := agent.Check().Reading(errorsMetric.Name, efaName, "1", "rx_drops")
		assert.Equal(t, want, got)
	}
}

func TestABrokenEFACounterIsNamed(t *testing.T) {
	agent := probetest.Start(t, Definition, "", efaCard.With(files{sysfs + efaName + "/ports/1/hw_counters/rx_drops": "junk\n"}))
	assert.Equal(t, []string{"SourceUnreadable " + efaName + "/hw_counters"}, agent.Check().Notes())
}

// efaLines gives the subject of the failure that each line raises, if any.
var efaLines = map[string]string{
	queueClosed: first,
	efaPrefix + "The device didn't send any completion for admin cmd REG_MR(7) status 1 (id: 4, sq producer: 9, sq consumer: 8, cq consumer: 8)": first,
	efaPrefix + "The device sent a completion but the driver didn't receive any MSI-X interrupt for admin cmd CREATE_QP(1) status 2":             first,
	"efa " + first + " efa_0: Wait for completion (polling) timeout":                                                                             first,
	"infiniband " + efaName + ": Admin queue is closed":                                                                                          efaName,

	efaPrefix + "Failed to process command REG_MR (opcode 7) err -12": "",
	efaPrefix + efaStarted:                          "",
	"ena " + first + " eth0: Admin queue is closed": "",
	"infiniband mlx5_0: Admin queue is closed":      "",
}

func TestEFALogLines(t *testing.T) {
	for line, subject := range efaLines {
		agent := probetest.Start(t, Definition, "", efaCard)
		agent.Log(line)
		var want []string
		if subject != "" {
			want = []string{"EFAFailed " + subject}
		}
		assert.Equal(t, want, agent.Check().Problems(), line)

		for _, forged := range probetest.Forgeries(line) {
			_, _, ok := matchEFALog(forged)
			require.False(t, ok, forged)
		}
	}
}

func TestAStoppedEFAGivesOneFindingUntilItsDriverStartsAgain(t *testing.T) {
	lostCommands := func(n int) files { return files{sysfs + efaName + "/hw_counters/no_completion_cmds": fmt.Sprintln(n)} }
	agent := probetest.Start(t, Definition, "", efaCard.With(lostCommands(1)))
	assert.Equal(t, []string{"EFACommandLost " + first}, agent.Check().Problems())

	agent.Log(queueClosed, queueClosed)
	agent.Advance(48 * time.Hour)
	got := agent.Check()
	assert.Equal(t, []string{"EFAFailed " + first}, got.Problems())
	assert.Equal(t, probetest.Fail, got.Status)

	agent.UseRuleset(probes.FirstRuleset)
	assert.Equal(t, probetest.Warn, agent.Check().Status)

	agent.Write(lostCommands(0))
	agent.Log("efa " + first + " efa_0: " + efaStarted)
	agent.Advance(time.Minute)
	assert.Equal(t, probetest.OK, agent.Check().Status)
}

func FuzzMatchEFALog(f *testing.F) {
	for line := range efaLines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if device, _, ok := matchEFALog(text); ok {
			require.Regexp(t, `^[\w:.]{5,16}$`, device)
			require.True(t, strings.HasPrefix(text, "efa "+device) || strings.HasPrefix(text, "infiniband "+device))
		}
	})
}
