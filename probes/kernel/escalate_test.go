package kernel

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	hungTask       = "INFO: task java:311 blocked for more than 122 seconds."
	stuckInterface = "unregister_netdevice: waiting for eth0 to become free. Usage count = 1"
	stuckQueue     = "ice 0000:3b:00.0 eth0: NETDEV WATCHDOG: CPU: 2: transmit queue 0 timed out 5040 ms"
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
		{"rcu: INFO: rcu_preempt detected expedited stalls on CPUs/tasks: { 3-.... } 21462 jiffies s: 77 root: 0x8/.", 3 * time.Minute, 4},
		{"BUG: workqueue lockup - pool cpus=1 node=0 flags=0x0 nice=0 stuck for 53s!", 31 * time.Second, 4},
		{hungTask, 123 * time.Second, 4},
		{stuckInterface, 10 * time.Second, 10},
		{stuckQueue, 5 * time.Second, 4},
	} {
		t.Run(stall.record, func(t *testing.T) {
			// One check at the end sees the log as "nodefit check" does.
			after := func(ruleset probes.Ruleset, times int, pause time.Duration) probetest.Status {
				a := probetest.Start(t, Definition, "", simpleHost)
				a.UseRuleset(ruleset)
				episode := []string{stall.record}
				if stall.record == stuckInterface { // it counts only once it repeats
					episode = append(episode, stall.record)
				}
				repeat(a, times, pause, episode...)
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
		" ptlrpc_set_wait+0x480/0x790 [ptlrpc]":                                     probetest.Warn,
		"INFO: task jbd2/rbd0-8:97 blocked for more than 122 seconds.":              probetest.Warn,
		"ceph: mds0 hung":                         probetest.Warn,
		" jbd2_log_wait_commit+0xaf/0x120 [jbd2]": probetest.Fail,
	} {
		a := probetest.Start(t, Definition, "", simpleHost)
		repeat(a, 8, 123*time.Second, hungTask, evidence)
		assert.Equal(t, want, a.Check().Status, evidence)
	}
}

func TestAServerIsBlamedUntilItIsBack(t *testing.T) {
	for back, want := range map[string]probetest.Status{"192.0.2.5": probetest.Fail, "192.0.2.6": probetest.Warn} {
		a := probetest.Start(t, Definition, "", simpleHost)
		a.Log("nfs: server 192.0.2.5 not responding, still trying", " rpc_wait_bit_killable+0x11/0x70 [sunrpc]")
		repeat(a, 30, 123*time.Second, hungTask)
		a.Log("nfs: server " + back + " OK")
		repeat(a, 5, 123*time.Second, hungTask)
		assert.Equal(t, want, a.Check().Status, back)
	}
}

func TestAHungJournalFailsTheNodeUnlessItIsAPodsVolume(t *testing.T) {
	host := probetest.Files{
		"sys/class/block/dm-3/dev": "253:3",
		"proc/1/mountinfo": "1 1 8:1 / / rw - ext4 /dev/sda1 rw\n" +
			"2 1 8:1 /srv /var/lib/kubelet/pods/a/volumes/local rw - ext4 /dev/sda1 rw\n" +
			"3 1 253:3 / /var/lib/kubelet/pods/a/volumes/v rw - ext4 /dev/mapper/mpatha rw\n" +
			"4 1 8:32 / /var/lib/kubelet/pods/b/volumes/v rw - xfs /dev/sdc rw\n",
	}
	for task, want := range map[string]probetest.Status{"jbd2/sda1-8": probetest.Fail, "jbd2/dm-3-8": probetest.Warn, "xfsaild/sdc": probetest.Warn} {
		a := probetest.Start(t, Definition, "", host)
		repeat(a, 8, 123*time.Second, "INFO: task "+task+":97 blocked for more than 122 seconds.", hungTask)
		assert.Equal(t, want, a.Check().Status, task)
	}
}

func TestShortWaitsNeverFail(t *testing.T) {
	for record, want := range map[string]probetest.Status{
		stuckInterface: probetest.Warn,
		"rcu: INFO: rcu_preempt detected expedited stalls on CPUs/tasks: { 3-... } 6 jiffies s: 77 root: 0x8/.": probetest.OK,
	} {
		a := probetest.Start(t, Definition, "", simpleHost)
		repeat(a, 30, 3*time.Minute, record)
		assert.Equal(t, want, a.Check().Status, record)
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
