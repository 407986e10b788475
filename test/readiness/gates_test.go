package readiness

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
)

var fullLength = flag.Bool("full-length", false, "use the default failAfter of 30s and outages of 20s, not a fifth of each")

// An outage takes one thing away from a node.
type outage struct {
	begin, end              func(*node)
	gate, condition, reason string
	// metric is 1 while all is well.
	metric string
}

const driverMetric = `csi_driver_ready{driver="` + driverName + `"}`

var outages = map[string]outage{
	"containerd": {
		func(n *node) { n.containerd.Kill() }, func(n *node) { n.containerd.start() },
		"system", "ServicesReady", "RuntimeDown", `services_healthy{service="runtime"}`,
	},
	"kubelet": {
		func(n *node) { n.kubelet.dead.Store(true) }, func(n *node) { n.kubelet.dead.Store(false) },
		"system", "ServicesReady", "KubeletUnhealthy", `services_healthy{service="kubelet"}`,
	},
	"systemd unit": {
		func(n *node) { n.systemd.Systemctl("kill", "--signal=KILL", "sensor") },
		func(n *node) { n.systemd.Systemctl("start", "sensor") },
		"system", "ServicesReady", "UnitDown", `services_unit_active{unit="sensor.service"}`,
	},
	"CNI config": {
		func(n *node) { n.remove(cniConfig) }, (*node).writeCNIConfig,
		"network", "CNIReady", "ConfigMissing", "cni_network_ready",
	},
	"CNI daemon": {
		func(n *node) { n.cniAgent.dead.Store(true) }, func(n *node) { n.cniAgent.dead.Store(false) },
		"network", "CNIReady", "AgentNotReady", `cni_agent_ready{plugin="bridge"}`,
	},
	"CSI driver": {
		func(n *node) { n.driver.Kill() }, func(n *node) { n.driver.start() },
		"storage", "CSIReady", "DriverUnhealthy", driverMetric,
	},
	"CSI registrar": {
		func(n *node) { n.registrar.Kill() }, func(n *node) { n.registrar.start() },
		"storage", "CSIReady", "DriverMissing", driverMetric,
	},
}

func TestGates(t *testing.T) {
	need.Root(t)
	c := lab.New(t, lab.Options{NoScheduler: true})
	// These mostly wait, so they all run at once, which t.Parallel would not allow.
	var running sync.WaitGroup
	defer running.Wait()
	for name, o := range outages {
		running.Go(func() { t.Run(name, func(t *testing.T) { testOutage(t, c, o) }) })
	}
	running.Go(func() { t.Run("a new node", func(t *testing.T) { testNewNode(t, c) }) })
	running.Go(func() { t.Run("a reboot", func(t *testing.T) { testReboot(t, c) }) })
}

// testOutage sees that a short outage flips nothing, and a long one closes its gate and no other.
func testOutage(t *testing.T, c *lab.Cluster, o outage) {
	failAfter := 6 * time.Second
	if *fullLength {
		failAfter = 30 * time.Second
	}
	n := newNode(t, c, fmt.Sprintf("damping: {failAfter: %s, recoverAfter: 1s, flap: {holdAt: 100}}\n", failAfter), "interval: 1s,")

	// A loaded machine can make a short outage long. That proves nothing, so try a shorter one.
	for length, took := failAfter*2/3, failAfter; took >= failAfter; length /= 2 {
		flips := n.flipsDuring(func() {
			began := time.Now()
			o.begin(n)
			n.awaitMetric(o.metric, 0)
			time.Sleep(length - time.Since(began))
			o.end(n)
			n.awaitMetric(o.metric, 1)
			took = time.Since(began)
		})
		t.Logf("an outage of %s flipped %q", took, flips)
		if took < failAfter {
			assert.Empty(t, flips)
		}
	}

	n.awaitGates(allOpen)
	began := time.Now()
	o.begin(n)
	n.awaitGates(strings.Replace(allOpen, o.gate+"=open", o.gate+"=closed", 1))
	t.Logf("the gate closed after %s", time.Since(began))
	assert.GreaterOrEqual(t, time.Since(began), failAfter)
	closed := n.awaitReason(o.condition, o.reason)
	assert.Equal(t, corev1.ConditionFalse, lab.Condition(closed, "nodefit.io/"+o.condition).Status)
	assert.True(t, hasFeatures(closed), "%v", closed.Labels)
	o.end(n)
	n.awaitGates(allOpen)
}

// testNewNode has no check by the clock, so each step must wake its probe.
func testNewNode(t *testing.T, c *lab.Cluster) {
	m := newMachine(t)
	require.NoError(t, os.MkdirAll(m.path("sys/fs/cgroup/kubepods"), 0o755))
	probes := strings.Replace(m.probes("interval: 1h,"), "pods: {enabled: false}", "pods: {interval: 1h}", 1)
	n := join(c, m, "damping: {failAfter: 1s, recoverAfter: 1s, flap: {holdAt: 100}}\n"+probes)
	n.awaitGates("network=pending storage=pending system=open")
	n.awaitReason("PodsReady", "CheckFailed")

	m.installPlugins("bridge", "loopback")
	m.writeCNIConfig()
	n.awaitReason("CNIReady", "PluginMissing")
	m.installPlugins("host-local")
	n.awaitGates("network=open storage=pending system=open")
	n.awaitReason("PodsReady", "Healthy")

	m.driver.start()
	m.registrar.start()
	n.awaitReason("CSIReady", "DriverNotRegistered")
	n.registerDriver()
	assert.True(t, hasFeatures(n.awaitGates(allOpen)))

	m.remove(cniBin + "/bridge")
	n.awaitGates("network=closed storage=open system=open")
	m.installPlugins("bridge")
	n.awaitGates(allOpen)

	m.systemd.Systemctl("daemon-reexec")
	m.systemd.AwaitBus()
	m.systemd.Systemctl("restart", "dbus")
	m.systemd.AwaitBus()
	m.systemd.Install("sensor.service", "[Service]\nExecStart=/bin/sleep 0.2\nRestart=always\n")
	m.systemd.Systemctl("restart", "sensor")
	n.awaitReason("ServicesReady", "RestartLoop")
	n.awaitGates("network=open storage=open system=closed")
}

// testReboot has a driver that the config does not expect.
func testReboot(t *testing.T, c *lab.Cluster) {
	m := newMachine(t)
	m.installCNI()
	m.driver.start()
	m.registrar.start()
	n := join(c, m, strings.Replace(m.probes(""), driverName, "", 1))
	n.registerDriver()
	n.awaitGates(allOpen)

	require.NoError(t, n.agent.Stop())
	m.driver.Kill()
	m.registrar.Kill()
	require.NoError(t, n.agent.Reboot(t.Context()))
	assert.True(t, hasFeatures(n.awaitGates("network=open storage=pending system=open")))
	n.awaitReason("CSIReady", "DriverMissing")
	m.driver.start()
	m.registrar.start()
	n.awaitGates(allOpen)
}
