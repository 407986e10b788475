package infiniband

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	mlx5       = "mlx5_core " + first + ": "
	fatalError = "poll_health:795:(pid 0): Fatal error 1 detected"
	started    = mlx5 + "firmware version: 28.43.1014"
)

// logLines gives the reason that each line raises, if any.
var logLines = map[string]string{
	mlx5 + fatalError: "AdapterFailed",
	mlx5 + "poll_health:1087:(pid 0): device's health compromised - reached miss count":                                    "AdapterFailed",
	first + ":poll_health:140:(pid 0): device's health compromised":                                                        "AdapterFailed",
	mlx5 + "mlx5_health_try_recover:345:(pid 88): health recovery failed":                                                  "AdapterFailed",
	"mlx4_core " + first + ": Internal error detected:":                                                                    "AdapterFailed",
	mlx5 + "print_health_info:491:(pid 0): Health issue observed, irisc not responding, severity(3) ERROR:":                "AdapterFirmwareError",
	mlx5 + "wait_func:1172:(pid 9): DESTROY_CQ(0x401) timeout. Will cause a leak of a command resource":                    "AdapterFirmwareError",
	mlx5 + "print_health_info:421:(pid 0): synd 0x10: High temperature":                                                    "AdapterOverheating",
	mlx5 + "temp_warn:175:(pid 0): High temperature on sensors with bit set 0 1":                                           "AdapterOverheating",
	mlx5 + "port_module:252:(pid 0): Port module event[error]: module 0, Cable error, High Temperature":                    "AdapterOverheating",
	mlx5 + "port_module:252:(pid 0): Port module event[error]: module 0, Cable error, Bad or shorted cable/module":         "CableError",
	mlx5 + "mlx5_pcie_event:304:(pid 12): Detected insufficient power on the PCIe slot (27W).":                             "SlotPowerLow",
	mlx5 + "wait_fw_init:201:(pid 9): Firmware over 120000 MS in initializing state, aborting":                             "AdapterFailed",
	"mlx4_core " + first + ": device is going to be reset":                                                                 "AdapterFailed",
	"mlx4_core " + first + ": Internal error mark was detected on device":                                                  "AdapterFailed",
	"mlx4_core " + first + ": Temperature Threshold was reached! Threshold: 105 celsius degrees; Current Temperature: 106": "AdapterOverheating",
	"mlx4_core " + first + ": Unsupported cable detected":                                                                  "CableError",

	started: "",
	mlx5 + "Port module event: module 0, Cable unplugged":                                              "",
	mlx5 + "mlx5_pcie_event:301:(pid 12): PCIe slot advertised sufficient power (75W).":                "",
	mlx5 + "mlx5_cmd_out_err:808:(pid 51): CREATE_QP(0x500) op_mod(0x0) failed, status bad input(0x3)": "",
	"mlx5_core " + first + " ens1np0: Link down":                                                       "",
	"mlx5_core 0000:1a:00.2: " + fatalError:                                                            "", // a virtual function
	"mlx5_core 0000:1a:00.3: " + fatalError:                                                            "", // one that has been removed
	"mlx5[812]: segfault in " + mlx5 + fatalError:                                                      "",
}

func TestLogLines(t *testing.T) {
	for line, reason := range logLines {
		n := probetest.New(t, card("mlx5_0", first).With(virtualFunction("mlx5_2", "0000:1a:00.2")))
		n.Log(line)
		var want []string
		if reason != "" {
			want = []string{reason + " " + first}
		}
		got := n.Check(build(n, 0))
		assert.Equal(t, want, append(got.Problems(), got.Notes()...), line)
	}
}

func TestAHealthReportAtInfoLevelIsNoFault(t *testing.T) {
	_, _, ok := matchLog(host.Record{Level: 6, Text: mlx5 + "print_health_info:491:(pid 0): Health issue observed, ecc, severity(6) INFO:"})
	assert.False(t, ok)
}

func TestAFailureCountsWithTheAdapterGoneAndLastsUntilReboot(t *testing.T) {
	n := probetest.New(t, nil)
	p := build(n, 0)
	n.Log(mlx5 + fatalError)
	n.Check(p)
	n.Advance(48 * time.Hour)
	assert.Equal(t, probetest.Fail, n.Check(p).Status)
	n.Reboot()
	assert.Equal(t, probetest.Absent, n.Check(build(n, 0)).Status)
}

func TestARecoveredAdapterOnlyWarns(t *testing.T) {
	for _, recovery := range []string{mlx5 + "mlx5_health_try_recover:349:(pid 88): health recovery succeeded", started} {
		n := probetest.New(t, twoCards)
		p := build(n, 0)
		after := func(line string) []string {
			n.Advance(time.Second)
			n.Log(line)
			n.Advance(time.Second)
			return n.Check(p).Problems()
		}
		assert.Equal(t, []string{"AdapterFailed " + first}, after(mlx5+fatalError))
		assert.Equal(t, []string{"AdapterFirmwareError " + first}, after(recovery))
		assert.Contains(t, after(mlx5+fatalError), "AdapterFailed "+first)
	}
}

func TestARecoveryCountsAfterTheFailureHasLeftTheLog(t *testing.T) {
	n := probetest.New(t, twoCards)
	n.Log(started, mlx5+fatalError)
	n.Advance(time.Second)
	require.Equal(t, probetest.Fail, n.Check(build(n, 0)).Status)

	restarted := build(n, 0)
	require.Equal(t, probetest.Fail, n.Check(restarted).Status)
	n.Log(started)
	assert.Equal(t, probetest.OK, n.Check(restarted).Status)
}

func TestAWorkloadCannotForgeAFault(t *testing.T) {
	for line := range logLines {
		for _, forged := range probetest.Forgeries(line) {
			_, _, ok := matchLog(host.Record{Text: forged})
			require.False(t, ok, forged)
		}
	}
}

func FuzzMatchLog(f *testing.F) {
	for line := range logLines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if rule, address, ok := matchLog(host.Record{Text: text}); ok {
			require.Contains(t, text, rule.phrase)
			require.Regexp(t, `^[0-9a-f:.]{12,16}$`, address)
		}
	})
}

func BenchmarkMatchLogOfAnotherDriver(b *testing.B) {
	rec := host.Record{Text: "cni0: port 12(veth5d1c9e2a) entered forwarding state"}
	for b.Loop() {
		matchLog(rec)
	}
}
