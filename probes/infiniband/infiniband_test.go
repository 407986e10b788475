package infiniband

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

const (
	first, second = "0000:1a:00.0", "0000:3b:00.0"
	sysfs         = "sys/class/infiniband/"
)

// card is an adapter with one active port.
func card(name, address string) files {
	f := files{
		sysfs + name + "/device":                             "-> /sys/bus/pci/devices/" + address,
		sysfs + name + "/fw_ver":                             "28.43.1014\n",
		sysfs + name + "/ports/1/rate":                       "400 Gb/sec (4X NDR)\n",
		"sys/bus/pci/devices/" + address + "/sriov_totalvfs": "8\n",
	}
	for _, c := range errorCounters {
		f = f.With(counter(name, c.file, 0))
	}
	return f.With(up(name))
}

func state(name, logical, physical string) files {
	return files{sysfs + name + "/ports/1/state": logical + "\n", sysfs + name + "/ports/1/phys_state": physical + "\n"}
}

func up(name string) files   { return state(name, "4: ACTIVE", "5: LinkUp") }
func down(name string) files { return state(name, "1: DOWN", "2: Polling") }

func counter(name, file string, n int) files {
	return files{sysfs + name + "/ports/1/counters/" + file: fmt.Sprintln(n)}
}

func virtualFunction(name, address string) files {
	return card(name, address).With(files{"sys/bus/pci/devices/" + address + "/physfn": "-> ../" + first})
}

var twoCards = card("mlx5_0", first).With(card("mlx5_1", second))

func build(n *probetest.Node, activePorts int) probes.Probe {
	var c Config
	c.SetDefaults()
	c.Expect.ActivePorts = activePorts
	return New(n.Env(), c)
}

func TestVerdictsAtFirstSight(t *testing.T) {
	representors := files{}
	for i := 2; i < 10; i++ {
		representors[fmt.Sprint(sysfs, "mlx5_0/ports/", i, "/state")] = "4: ACTIVE\n"
	}
	for name, tc := range map[string]struct {
		files  files
		expect int
		status nodeapi.Status
	}{
		"no adapter":                         {status: probetest.Absent},
		"as expected":                        {files: twoCards, expect: 2, status: probetest.OK},
		"an uncabled port":                   {files: twoCards.With(down("mlx5_1")), status: probetest.OK},
		"old errors":                         {files: twoCards.With(counter("mlx5_1", "symbol_error", 40000)), status: probetest.OK},
		"nothing but a state":                {files: up("qib0"), expect: 1, status: probetest.OK},
		"expected and missing":               {expect: 2, status: probetest.Fail},
		"expected and down":                  {files: twoCards.With(down("mlx5_1")), expect: 2, status: probetest.Fail},
		"expected, with no subnet manager":   {files: twoCards.With(state("mlx5_1", "2: INIT", "5: LinkUp")), expect: 2, status: probetest.Fail},
		"virtual functions do not count":     {files: twoCards.With(virtualFunction("mlx5_2", "0000:1a:00.2")), expect: 3, status: probetest.Fail},
		"representors do not count":          {files: twoCards.With(representors), expect: 3, status: probetest.Fail},
		"an unreadable port may be active":   {files: twoCards.With(state("mlx5_1", "", "")), expect: 2, status: probetest.Unknown},
		"an unreadable port hides no other":  {files: twoCards.With(state("mlx5_0", "", ""), down("mlx5_1")), expect: 2, status: probetest.Fail},
		"an adapter with no ports to be had": {files: twoCards.With(files{sysfs + "mlx5_2/": ""}), expect: 3, status: probetest.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, tc.files)
			got := n.Check(build(n, tc.expect))
			assert.Equal(t, tc.status, got.Status, got.Findings)
		})
	}
}

func TestAPortThatWasActiveWarnsUntilItReturnsOrIsAcknowledged(t *testing.T) {
	n := probetest.New(t, twoCards)
	p := build(n, 0)
	n.Check(p)

	n.Write(state("mlx5_1", "2: INIT", "5: LinkUp"))
	got := n.Check(p)
	require.Equal(t, []string{"PortDown mlx5_1/1"}, got.Problems())
	assert.Contains(t, got.Findings[0].Message, "no subnet manager")

	n.Write(up("mlx5_1"))
	assert.Equal(t, probetest.OK, n.Check(p).Status)

	n.Write(down("mlx5_1"))
	assert.Equal(t, probetest.Warn, n.Check(p).Status)
	n.Ack()
	assert.Equal(t, probetest.OK, n.Check(p).Status)
}

func TestALostAdapterIsNamedAlthoughNamesShift(t *testing.T) {
	n := probetest.New(t, twoCards)
	n.Check(build(n, 0))

	n.Remove(sysfs)
	n.Write(card("mlx5_0", second))
	n.Reboot()
	n.Advance(time.Hour)
	assert.Equal(t, []string{"AdapterMissing " + first}, n.Check(build(n, 0)).Problems())
}

func TestVirtualFunctionsComeAndGo(t *testing.T) {
	n := probetest.New(t, twoCards.With(virtualFunction("mlx5_2", "0000:1a:00.2")))
	p := build(n, 0)
	n.Check(p)
	n.Remove(sysfs + "mlx5_2")
	assert.Equal(t, probetest.OK, n.Check(p).Status)
}

func TestRisingCountersWarnUntilQuiet(t *testing.T) {
	for _, tc := range []struct {
		file      string
		threshold int
		problem   string
	}{
		{"link_downed", 3, "PortFlapping mlx5_1/1"},
		{"symbol_error", 120, "PortErrors mlx5_1/1"},
		{"local_link_integrity_errors", 5, "PortErrors mlx5_1/1"},
	} {
		n := probetest.New(t, twoCards)
		p := build(n, 0)
		after := func(count int) probetest.Outcome {
			n.Advance(time.Minute)
			n.Write(counter("mlx5_1", tc.file, count))
			return n.Check(p)
		}
		assert.Empty(t, after(7).Problems())
		assert.Empty(t, after(7+tc.threshold-1).Problems())
		assert.Equal(t, []string{tc.problem}, after(7+tc.threshold).Problems())
		n.Advance(time.Hour)
		assert.Empty(t, after(0).Problems(), "a reset is no error")
	}
}

func TestFlapsAreSeenPastASaturatedCounter(t *testing.T) {
	n := probetest.New(t, twoCards.With(counter("mlx5_1", "link_downed", 255)))
	p := build(n, 0)
	got := n.Check(p)
	assert.Equal(t, probetest.OK, got.Status)
	assert.Equal(t, []string{"CounterSaturated mlx5_1/1"}, got.Notes())
	for range 3 {
		require.Empty(t, got.Problems())
		for _, change := range []files{down("mlx5_1"), up("mlx5_1")} {
			n.Advance(time.Minute)
			n.Write(change)
			got = n.Check(p)
		}
	}
	assert.Equal(t, []string{"PortFlapping mlx5_1/1"}, got.Problems())
}

func TestFlapsAreCountedAcrossRestarts(t *testing.T) {
	agent := probetest.Start(t, Definition, "", twoCards.With(counter("mlx5_1", "link_downed", 255)))
	got := agent.Check()
	for range 3 {
		require.Empty(t, got.Problems())
		for _, change := range []files{down("mlx5_1"), up("mlx5_1")} {
			agent.Advance(time.Minute)
			agent.Restart()
			agent.Write(change)
			got = agent.Check()
		}
	}
	assert.Equal(t, []string{"PortFlapping mlx5_1/1"}, got.Problems())
}

func TestPortsMayTrainAfterBoot(t *testing.T) {
	booted := func() (*probetest.Node, probes.Probe) {
		n := probetest.New(t, twoCards)
		n.Check(build(n, 2))
		n.Write(down("mlx5_1"))
		n.Reboot()
		p := build(n, 2)
		got := n.Check(p)
		require.Equal(t, probetest.Unknown, got.Status)
		require.Empty(t, got.Problems())
		return n, p
	}
	t.Run("and leave no trace", func(t *testing.T) {
		n, p := booted()
		n.Write(up("mlx5_1").With(counter("mlx5_1", "link_downed", 9)))
		assert.Equal(t, probetest.OK, n.Check(p).Status)
		n.Advance(3 * time.Minute)
		assert.Equal(t, probetest.OK, n.Check(p).Status)
	})
	t.Run("but only once", func(t *testing.T) {
		n, p := booted()
		n.Write(up("mlx5_1"))
		n.Check(p)
		n.Write(down("mlx5_1"))
		assert.Equal(t, probetest.Fail, n.Check(p).Status)
	})
	t.Run("but only once, even if the agent restarts", func(t *testing.T) {
		n, p := booted()
		n.Write(up("mlx5_1"))
		n.Check(p)
		n.Restart()
		n.Write(down("mlx5_1"))
		assert.Equal(t, probetest.Fail, n.Check(build(n, 2)).Status)
	})
	t.Run("but not for ever", func(t *testing.T) {
		n, p := booted()
		n.Advance(3 * time.Minute)
		assert.Equal(t, []string{"TooFewActivePorts ports", "PortDown mlx5_1/1"}, n.Check(p).Problems())
	})
}

func TestTheFeatureOutlastsADriverReload(t *testing.T) {
	n := probetest.New(t, card("mlx5_0", first).With(down("mlx5_0")))
	p := build(n, 0)
	assert.Equal(t, "true", n.Check(p).Features[feature])
	n.Remove(sysfs)
	assert.Equal(t, "true", n.Check(p).Features[feature])
	n.Ack()
	assert.Empty(t, n.Check(p).Features[feature])
}

func TestReadings(t *testing.T) {
	n := probetest.New(t, twoCards.With(down("mlx5_1"), counter("mlx5_0", "symbol_error", 12)))
	got := n.Check(build(n, 0))
	for series, want := range map[string]float64{
		"infiniband_adapter_info mlx5_0 " + first + " 28.43.1014": 1,
		"infiniband_port_active mlx5_0 1":                         1,
		"infiniband_port_active mlx5_1 1":                         0,
		"infiniband_port_speed_bytes_per_second mlx5_0 1":         50e9,
		"infiniband_port_errors_total mlx5_0 1 symbol_error":      12,
	} {
		words := strings.Fields(series)
		value, ok := got.Reading(words[0], words[1:]...)
		assert.True(t, ok, series)
		assert.Equal(t, want, value, series)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	assert.EqualError(t, (&Config{Expect: expectation{ActivePorts: -1}}).Validate(), "expect.activePorts: must not be negative")
	assert.EqualError(t, (&Config{BootGrace: -1}).Validate(), "bootGrace: must not be negative")
}

func FuzzPortFiles(f *testing.F) {
	for _, seed := range []string{"4: ACTIVE", "2.5 Gb/sec (1X SDR)", "NaN Gb/sec", "1e99 Gb/sec", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		gbps := parseRate(text)
		require.True(t, gbps >= 0 && gbps <= math.MaxFloat32)
		if state, ok := parseState(text); ok {
			require.True(t, strings.HasSuffix(text, ": "+state))
		}
	})
}

func BenchmarkCheckEightAdapters(b *testing.B) {
	n := probetest.New(b, nil)
	for i := range 8 {
		n.Write(card(fmt.Sprint("mlx5_", i), fmt.Sprintf("0000:%02x:00.0", i)))
	}
	p := build(n, 8)
	b.ReportAllocs()
	for b.Loop() {
		_, err := p.Check(b.Context(), probes.Request{})
		require.NoError(b, err)
	}
}
