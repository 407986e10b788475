package pods

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	ok       = "ok"
	failing  = "SandboxesFailing"
	inDoubt  = "SandboxesInDoubt"
	ownFault = "PodsStuck"
)

func TestWhoIsToBlame(t *testing.T) {
	const other pod = "other/app"
	for name, tc := range map[string]struct {
		settings string
		history  func(n *node)
		want     string
	}{
		"no pods":                    {history: func(*node) {}, want: ok},
		"running pods":               {history: func(n *node) { n.start(ownNetwork, three...) }, want: ok},
		"three workloads wait":       {history: func(n *node) { n.start(ownNetwork, other); n.ask(three...) }, want: failing},
		"two workloads wait":         {history: func(n *node) { n.ask(three[:2]...) }, want: inDoubt},
		"two are set to fail":        {settings: "workloads: 2", history: func(n *node) { n.ask(three[:2]...) }, want: failing},
		"more time is allowed":       {settings: "stuckAfter: 5m", history: func(n *node) { n.ask(three...) }, want: ok},
		"one bad pod":                {history: func(n *node) { n.ask(other) }, want: ownFault},
		"one bad StatefulSet":        {history: func(n *node) { n.ask("a/db-0", "a/db-1", "a/db-2") }, want: ownFault},
		"one bad Helm release":       {history: func(n *node) { n.ask("a/wiki-api-0", "a/wiki-worker-0", "a/wiki-redis-0") }, want: inDoubt},
		"volumes do not mount":       {history: func(n *node) { n.admit(three...) }, want: ok},
		"another pod starts":         {history: func(n *node) { n.ask(three...); n.start(ownNetwork, other) }, want: ownFault},
		"it needs no CNI":            {history: func(n *node) { n.ask(three...); n.start(hostNetwork, other) }, want: failing},
		"it starts among them":       {history: func(n *node) { n.ask(three[0]); n.start(ownNetwork, other); n.ask(three[1:]...) }, want: inDoubt},
		"a Job starts and ends":      {history: func(n *node) { n.ask(three...); n.start(ownNetwork, other); n.finish(other) }, want: ownFault},
		"finished Jobs":              {history: func(n *node) { n.start(ownNetwork, three...); n.finish(three...) }, want: ok},
		"pods that are slow to stop": {history: func(n *node) { n.start(ownNetwork, three...); n.stopSandboxes(three...) }, want: ok},
		"bad images": {want: ok, history: func(n *node) {
			for _, p := range three {
				n.ask(p)
				n.addSandbox(p, ownNetwork, true)
			}
		}},
		"failed sandboxes that cannot be removed": {want: failing, history: func(n *node) {
			n.ask(three...)
			for _, p := range three {
				n.addSandbox(p, ownNetwork, false)
			}
		}},
		"a start from before the clock was set back": {want: inDoubt, history: func(n *node) {
			n.start(ownNetwork, other)
			n.sandboxes[0].Created = time.Now().Add(time.Hour)
			n.setSandboxes(n.sandboxes)
			n.ask(three...)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, tc.settings, func(t *testing.T, n *node) {
				tc.history(n)
				time.Sleep(stuckAfter)
				assert.Equal(t, tc.want, n.verdict())
			})
		})
	}
}

func TestANodeFailsInTimeAndRecoversWhenAWaitingPodStarts(t *testing.T) {
	onNode(t, "", func(t *testing.T, n *node) {
		n.start(ownNetwork, "a/old")
		n.ask(three...)
		time.Sleep(stuckAfter - time.Second)
		assert.Equal(t, inDoubt, n.verdict(), "the third is not stuck yet")
		time.Sleep(time.Second)
		got := n.Check()
		require.Equal(t, probetest.Fail, got.Status)
		const message = "no pod gets a sandbox; those that wait include shop/web, shop/db, ci/build"
		assert.Equal(t, message, got.Findings[0].Message)

		n.ask("a/late", "shop/db-1")
		time.Sleep(stuckAfter)
		got = n.Check()
		assert.Equal(t, message, got.Findings[0].Message, "more pods do not change it")
		for metric, want := range map[string]float64{"pods_active": 6, "pods_stuck": 5, "pods_blocked_workloads": 4} {
			value, _ := got.Reading(metric)
			assert.Equal(t, want, value, metric)
		}
		n.UseRuleset(1)
		assert.Equal(t, probetest.Warn, n.Check().Status)

		n.run(ownNetwork, three[0])
		assert.Equal(t, ownFault, n.verdict())
	})
}

func TestAnOvertakenPodStaysExcusedWhenTheOtherIsDeleted(t *testing.T) {
	onNode(t, "", func(t *testing.T, n *node) {
		n.ask(three...)
		n.start(ownNetwork, "a/brief")
		assert.Equal(t, ok, n.verdict())
		n.delete("a/brief")
		n.Restart()
		time.Sleep(stuckAfter)
		assert.Equal(t, ownFault, n.verdict())
	})
}

func TestAnAcknowledgementExcusesOnlyThePodsThatWereBlocked(t *testing.T) {
	onNode(t, "", func(t *testing.T, n *node) {
		n.ask(three...)
		time.Sleep(stuckAfter)
		require.Equal(t, failing, n.verdict())
		n.Restart()
		require.Equal(t, failing, n.verdict(), "a restart is no acknowledgement")

		n.Ack()
		assert.Equal(t, ownFault, n.verdict())
		n.Restart()
		assert.Equal(t, ownFault, n.verdict())

		n.ask("a/one", "b/two", "c/three")
		time.Sleep(stuckAfter)
		assert.Equal(t, failing, n.verdict())
	})
}

func TestAfterAReboot(t *testing.T) {
	const token = "volumes/kubernetes.io~projected/token/"
	for name, tc := range map[string]struct {
		volume string
		want   string
	}{
		"their tokens are written again": {token + "..data", failing},
		"their tokens are not":           {token, ok},
		"they may wait for a driver":     {"volumes/kubernetes.io~csi/data/", ok},
		"they may wait for a device":     {"volumeDevices/", ok},
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, "", func(t *testing.T, n *node) {
				n.start(ownNetwork, three...)
				require.Equal(t, ok, n.verdict())
				n.reboot(three...)
				for _, p := range three {
					n.Write(files{p.folder() + tc.volume: ""})
				}
				time.Sleep(stuckAfter - 10*time.Second)
				assert.Equal(t, ok, n.verdict(), "the wait counts from when the kubelet took them up")
				time.Sleep(10 * time.Second)
				assert.Equal(t, tc.want, n.verdict())
				n.run(ownNetwork, three...)
				assert.Equal(t, ok, n.verdict())
			})
		})
	}
}

func TestAFullNodeFitsInTheProbesMemory(t *testing.T) {
	var f facts
	for i := range 4 * maxRemembered {
		f.waiting = append(f.waiting, waitingPod{uid: pod(fmt.Sprint(i)).uid(), workload: "a/b", since: time.Unix(int64(i), 0), waited: time.Hour})
	}
	f.now, f.lastStart = time.Now(), time.Unix(2*maxRemembered, 0)
	size := 0
	for key, stored := range judge(f, Config{StuckAfter: stuckAfter, Workloads: 3}).Memories {
		size += len(key) + len(stored.Value)
	}
	assert.LessOrEqual(t, size, probes.MaxMemoryBytes)
}

func TestWhatCannotBeMeasuredIsUnknown(t *testing.T) {
	runtimeSays := func(value string) func(*node) {
		return func(n *node) { n.Write(files{"answers/cri.json": `{"value": ` + value + `}`}) }
	}
	for complaint, fault := range map[string]func(*node){
		"see the services probe":          runtimeSays(`{"reach": "down"}`),
		"see the cni probe":               runtimeSays(`{"reach": "answered", "network": {"ready": false}}`),
		"cannot be asked: not mounted":    runtimeSays(`{"reach": "hidden", "problem": "not mounted"}`),
		"cannot list the sandboxes: slow": func(n *node) { n.Write(files{"answers/sandboxes.json": `{"error": "slow", "timeout": true}`}) },
		"set cgroupRoot":                  func(n *node) { n.Remove(podsCgroup) },
		"set podLogsDir":                  func(n *node) { n.Remove(pod("a/old").logs()) },
		"too many levels":                 func(n *node) { n.Write(files{"var/log/pods": "-> pods"}) },
	} {
		t.Run(complaint, func(t *testing.T) {
			onNode(t, "", func(t *testing.T, n *node) {
				n.start(ownNetwork, "a/old")
				fault(n)
				got := n.Check()
				assert.Equal(t, probetest.Unknown, got.Status)
				assert.ErrorContains(t, got.Err, complaint)
			})
		})
	}
}

func TestAbsence(t *testing.T) {
	for name, tc := range map[string]struct {
		settings string
		files    files
		want     probetest.Status
	}{
		"no kubelet":                    {want: probetest.Absent},
		"a kubelet that never ran":      {files: files{"var/lib/kubelet/": ""}, want: probetest.Absent},
		"a capture without the runtime": {files: files{"var/lib/kubelet/": "", podsCgroup: ""}, want: probetest.Absent},
		"a typo in the settings":        {settings: "cgroupRoot: /typo", files: files{"var/lib/kubelet/": ""}, want: probetest.Unknown},
	} {
		assert.Equal(t, tc.want, probetest.Start(t, Definition, tc.settings, tc.files).Check().Status, name)
	}
}

func TestAnIdleCheckListsNoSandboxes(t *testing.T) {
	onNode(t, "", func(t *testing.T, n *node) {
		n.start(ownNetwork, three...)
		require.Equal(t, ok, n.verdict())
		n.Write(files{"answers/sandboxes.json": `{"error": "was asked"}`})
		assert.Equal(t, ok, n.verdict())
		n.delete(three[0])
		n.ask("a/new")
		n.Write(files{"answers/sandboxes.json": `{"error": "was asked"}`})
		assert.ErrorContains(t, n.Check().Err, "was asked")
	})
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, edit := range map[string]func(*Config){
		"stuckAfter: must be longer than 0s": func(c *Config) { c.StuckAfter = 0 },
		"workloads: must be at least 2":      func(c *Config) { c.Workloads = 1 },
		`podLogsDir: "logs" is not`:          func(c *Config) { c.PodLogsDir = "logs" },
		`runtimeSocket: "tcp://a:1" is not`:  func(c *Config) { c.RuntimeSocket = "tcp://a:1" },
	} {
		var c Config
		c.SetDefaults()
		edit(&c)
		assert.ErrorContains(t, c.Validate(), want)
	}
}
