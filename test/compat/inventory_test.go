package compat

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
)

// An inventoryCase changes the host while no agent runs, in a way that is
// judged rightly only by an agent that has read one kind of inventory.
type inventoryCase struct {
	probe, kind string
	change      func(*testing.T, *lab.Host)
	want        func(t *testing.T, status statusPage, probe string)
}

var inventoryCases = []inventoryCase{
	// Parts.
	{"nvme", "drives", removing("sys/class/nvme/nvme1"), finding("DriveMissing")},
	{"gpu", "gpus", removing("sys/bus/pci/devices/0000:01:00.0"), finding("GPUMissing")},
	{"bond", "members", editing("sys/class/net/bond0/bonding/slaves", " eth1", ""), finding("BondMemberMissing")},
	{"infiniband", "adapters", removing("sys/class/infiniband/mlx5_1"), finding("AdapterMissing")},
	{"infiniband", "activePorts", editing("sys/class/infiniband/mlx5_1/ports/1/state", "4: ACTIVE", "1: DOWN"), finding("PortDown")},
	{"csi", "drivers", writing("answers/csi.json", `{"value": []}`), finding("DriverMissing")},
	{"kubeletcert", "certificates", removing("var/lib/kubelet/pki"), finding("CertificateMissing")},

	// History.
	{"memory", "mib", editing("proc/zoneinfo", `(present|managed) +\d+`, "$1 8000000"), finding("MemoryLost")},
	{"gpu", "nvlinks", editing("answers/gpu/nvml.json", `true\s*\]`, "false]"), finding("NVLinkDown")},
	{"gpu", "containedErrors", unchanged, finding("ContainedECC")},
	{"gpu", "daemons", writing("answers/gpu/fabricmanager.json", `{"value": false}`), finding("FabricNotReady")},
	{"cni", "agents", writing("answers/cni/cilium-cni.json", `{"value": {"health": "silent", "problem": "no socket"}}`), finding("AgentNotReady")},
	{"services", "kubelet", silenceKubelet, finding("KubeletUnhealthy")},
	{"facts", "speeds", hideTheFastestLink, feature("network.gbps", "200")},
	{"facts", "boot", takeCoreOffline, feature("cpu.cores", "4")},
	{"app-log", "log-CHECKSUM", writing(appLog, appLogLine), noFinding}, // the line was acknowledged
}

func TestTodaysAgentUsesOldInventories(t *testing.T) {
	c := newCluster(t)
	for _, test := range inventoryCases {
		t.Run(test.probe+" "+test.kind, func(t *testing.T) {
			host := unpackHost(t, "inventories")
			test.change(t, host)
			agent := resume(t, c, "inventories", host)
			test.want(t, awaitFreshVerdicts(t, c, agent, test.probe), test.probe)
		})
	}
	t.Run(runtimeCase, func(t *testing.T) { missesTheRuntime(t, c) })
}

const runtimeCase = "services runtime"

// missesTheRuntime needs a live host, since a replay holds the finished answer
// about the runtime. The folder of the socket that once answered is now empty.
func missesTheRuntime(t *testing.T, c *lab.Cluster) {
	kubelet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }))
	defer kubelet.Close()
	host := lab.NewHost(t, map[string]string{"var/lib/kubelet/config.yaml": "", "run/containerd/containerd.pid": ""})

	// No other probe runs, so that nothing asks this machine's own daemons.
	text := "damping: {failAfter: 0s}\nprobes:\n  services: {interval: 200ms, kubeletHealthz: " + strconv.Quote(kubelet.URL) + "}\n"
	text += lab.ProbesOff("services")

	addNode(t, c, nil)
	state := string(read(t, nodeFile("inventories", "state.json")))
	agent := c.NewAgent(t, lab.AgentOptions{Node: nodeName, Host: host, Live: true, Config: text, State: state})
	assert.Contains(t, awaitFreshVerdicts(t, c, agent, "services").reasons("services"), "RuntimeDown")
}

func TestEveryOldInventoryHasACase(t *testing.T) {
	state := parse[struct {
		Verdicts struct {
			Probes map[string]struct{ Inventory map[string][]string }
		}
	}](t, read(t, nodeFile("inventories", "state.json")))
	var stored []string
	checksum := regexp.MustCompile(`[0-9a-f]{8}$`)
	for name, probe := range state.Verdicts.Probes {
		for kind := range probe.Inventory {
			stored = append(stored, name+" "+checksum.ReplaceAllString(kind, "CHECKSUM"))
		}
	}
	tested := []string{runtimeCase}
	for _, test := range inventoryCases {
		tested = append(tested, test.probe+" "+test.kind)
	}
	assert.ElementsMatch(t, stored, tested)
}

func unchanged(*testing.T, *lab.Host) {}

func removing(name string) func(*testing.T, *lab.Host) {
	return func(t *testing.T, host *lab.Host) { require.NoError(t, host.Remove(name)) }
}

func writing(name, content string) func(*testing.T, *lab.Host) {
	return func(t *testing.T, host *lab.Host) { require.NoError(t, host.Write(name, content)) }
}

func editing(name, pattern, replacement string) func(*testing.T, *lab.Host) {
	return func(t *testing.T, host *lab.Host) { edit(t, host, name, pattern, replacement) }
}

func silenceKubelet(t *testing.T, host *lab.Host) {
	edit(t, host, "answers/kubelet-healthz.json", `"healthy"`, `"silent", "problem": "connection refused"`)
	require.NoError(t, host.Remove("answers/systemd"))
}

func hideTheFastestLink(t *testing.T, host *lab.Host) {
	require.NoError(t, host.WriteAll(map[string]string{"sys/class/net/eth0/speed": "-1\n", "sys/class/net/eth1/speed": "25000\n"}))
}

// takeCoreOffline also adds the files that the capture lacks, since only now are they read.
func takeCoreOffline(t *testing.T, host *lab.Host) {
	const cpus = "sys/devices/system/cpu/"
	require.NoError(t, host.WriteAll(map[string]string{
		cpus + "online":                             "0-2,4-6\n",
		cpus + "smt/control":                        "on\n",
		cpus + "cpu1/topology/thread_siblings_list": "1,5\n",
		cpus + "cpu2/topology/thread_siblings_list": "2,6\n",
		cpus + "cpu6/topology/thread_siblings_list": "2,6\n",
	}))
}

func finding(reason string) func(*testing.T, statusPage, string) {
	return func(t *testing.T, status statusPage, probe string) { assert.Contains(t, status.reasons(probe), reason) }
}

func noFinding(t *testing.T, status statusPage, probe string) { assert.Empty(t, status.reasons(probe)) }

func feature(key, value string) func(*testing.T, statusPage, string) {
	return func(t *testing.T, status statusPage, _ string) {
		assert.Equal(t, value, status.Labels["declared.feature.node.kubernetes.io/"+key])
	}
}
