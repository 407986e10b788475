package kernel

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	hungTask   = "INFO: task java:311 blocked for more than 122 seconds."
	stuckQueue = "ice 0000:3b:00.0 eth0: NETDEV WATCHDOG: CPU: 2: transmit queue 0 timed out 5040 ms"
)

// repeat logs the records so many times, with a pause before each time.
func repeat(a *probetest.Agent, times int, pause time.Duration, records ...string) {
	for range times {
		a.Advance(pause)
		a.Log(records...)
	}
}

func TestStallsFailWhenTheyLastOrKeepComing(t *testing.T) {
	for _, stall := range []struct {
		record string
		// pace is how often the kernel repeats the record while the stall lasts.
		pace     time.Duration
		episodes int
	}{
		{"watchdog: BUG: soft lockup - CPU#1 stuck for 23s! [java:77]", 28 * time.Second, 4},
		{"rcu: INFO: rcu_sched detected stalls on CPUs/tasks:", 3 * time.Minute, 4},
		{hungTask, 123 * time.Second, 4},
		{"unregister_netdevice: waiting for eth0 to become free. Usage count = 1", 10 * time.Second, 10},
		{stuckQueue, 5 * time.Second, 4},
	} {
		t.Run(stall.record, func(t *testing.T) {
			// One check at the end sees the log as "nodefit check" does.
			after := func(ruleset probes.Ruleset, times int, pause time.Duration) probetest.Status {
				a := probetest.Start(t, Definition, "", simpleHost)
				a.UseRuleset(ruleset)
				repeat(a, times, pause, stall.record)
				return a.Check().Status
			}
			lasting := int(10 * time.Minute / stall.pace)
			assert.Equal(t, probetest.Warn, after(2, 2, stall.pace), "one short episode")
			assert.Equal(t, probetest.Fail, after(2, lasting+1, stall.pace), "ten minutes without a break")
			assert.Equal(t, probetest.Warn, after(1, lasting+1, stall.pace), "the first ruleset")
			assert.Equal(t, probetest.Warn, after(2, stall.episodes-1, 6*time.Minute), "too few episodes")
			assert.Equal(t, probetest.Fail, after(2, stall.episodes, 6*time.Minute), "enough episodes")
			assert.Equal(t, probetest.Warn, after(2, 12, 25*time.Minute), "episodes that are far apart")
		})
	}
}

func TestTasksThatWaitForAFileServerDoNotFailTheNode(t *testing.T) {
	for evidence, want := range map[string]probetest.Status{
		" rpc_wait_bit_killable+0x11/0x70 [sunrpc]":                                 probetest.Warn,
		" [<ffffffffa0312345>] nfs_wait_on_request+0x36/0x40 [nfs]":                 probetest.Warn,
		" request_wait_answer+0x131/0x220":                                          probetest.Warn,
		" ceph_mdsc_do_request.cold+0x1b2/0x2f0 [ceph]":                             probetest.Warn,
		"nfs: server 192.0.2.5 not responding, still trying":                        probetest.Warn,
		`CIFS: VFS: \\files.example has not responded in 180 seconds. Reconnecting`: probetest.Warn,
		"ceph: mds0 hung":                         probetest.Warn,
		" jbd2_log_wait_commit+0xaf/0x120 [jbd2]": probetest.Fail,
	} {
		a := probetest.Start(t, Definition, "", simpleHost)
		repeat(a, 8, 123*time.Second, hungTask, evidence)
		assert.Equal(t, want, a.Check().Status, evidence)
	}
}

func TestOnlyAPortThatTheNodeNeedsFailsIt(t *testing.T) {
	port := probetest.Files{
		"sys/class/net/lo/":          "",
		"sys/class/net/eth0/flags":   "0x1003",
		"sys/class/net/eth0/carrier": "1",
		"proc/net/route":             "Iface\tDestination\n",
	}
	bonded := port.With(probetest.Files{"sys/class/net/eth0/master": "-> ../bond0", "sys/class/net/bond0/bonding/slaves": "eth0 eth1"})
	for name, tc := range map[string]struct {
		files probetest.Files
		want  probetest.Status
	}{
		"routed":                {port.With(probetest.Files{"proc/net/route": "Iface\tDestination\neth0\t00000000\n"}), probetest.Fail},
		"a bond's last member":  {bonded.With(probetest.Files{"sys/class/net/eth1/carrier": "0"}), probetest.Fail},
		"one of two in a bond":  {bonded.With(probetest.Files{"sys/class/net/eth1/carrier": "1"}), probetest.Warn},
		"unused":                {port, probetest.Warn},
		"in a pod's namespace":  {probetest.Files{"sys/class/net/lo/": ""}, probetest.Warn},
		"a log without a sysfs": {nil, probetest.Fail},
	} {
		a := probetest.Start(t, Definition, "", simpleHost.With(tc.files))
		repeat(a, 80, 5*time.Second, stuckQueue)
		assert.Equal(t, tc.want, a.Check().Status, name)
	}
}
