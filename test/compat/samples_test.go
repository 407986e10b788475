package compat

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

// A sampleNode says how one folder of testdata/first-release/nodes came about.
type sampleNode struct {
	host   func(*testing.T) *lab.Host
	config string
	// live is what happens to the node while the first release's agent runs on it.
	live func(*testing.T, *lab.Cluster, *lab.Agent)
}

var sampleNodes = map[string]sampleNode{
	"healthy":     {smallVM, "mode: enforce\n", stayHealthy},
	"inventories": {serverWithHistory, serverConfig + appLogConfig, acknowledgeALogLine},
	"latched":     {plainServer, serverConfig, failInTwoBoots},
	"flapping":    {vmWithSensor, sensorConfig, flap},
}

// serverConfig has probes checked often and changes published at once.
const serverConfig = `mode: enforce
damping: {failAfter: 0s, recoverAfter: 0s}
labels:
  classes: {big: memory.gib > 32}
gates:
  hardware: {maxTainted: 100%}
  system: {maxTainted: 100%}
probes:
  bond: {interval: 200ms}
  cni: {interval: 200ms}
  csi: {interval: 200ms}
  facts: {interval: 200ms}
  gpu: {interval: 200ms}
  infiniband: {interval: 200ms}
  kernel: {interval: 200ms}
  kubeletcert: {interval: 200ms}
  memory: {interval: 200ms}
  nvme: {interval: 200ms}
  services: {interval: 200ms}
`

const appLogConfig = `custom:
  app-log:
    interval: 200ms
    log: {file: /var/log/app.log, pattern: FATAL, clears: reboot}
`

const sensorConfig = `mode: enforce
custom:
  sensor:
    interval: 200ms
    damping: {failAfter: 0s, recoverAfter: 0s}
    file: {path: /run/sensor-ready}
gates:
  site: {probes: [sensor], maxTainted: 100%}
`

func smallVM(t *testing.T) *lab.Host { return newHost(t, hosts.SmallVM()) }

func stayHealthy(t *testing.T, c *lab.Cluster, _ *lab.Agent) { awaitReason(t, c, "Ready", "Healthy") }

const (
	appLog     = "var/log/app.log"
	appLogLine = "2026-06-01T11:59:30Z FATAL the journal is damaged\n"
)

// serverWithHistory gives every probe that keeps an inventory something to put in it.
func serverWithHistory(t *testing.T) *lab.Host {
	spec := server()
	spec.CSIDriver = csiDriver
	host := newHost(t, spec)
	// Two A100s, which need Fabric Manager all the time. The second has contained a memory error.
	require.NoError(t, host.WriteAll(map[string]string{
		"answers/gpu/nvml.json": `{"value": {"cuda": 12080, "gpus": [
			{"address": "0000:01:00.0", "uuid": "GPU-a", "name": "NVIDIA A100-SXM4-80GB", "memoryBytes": 85899345920, "computeCapability": 80,
			 "mig": false, "ecc": {"corrected": 0, "uncorrected": 0}, "links": [true, true, true, true]},
			{"address": "0000:03:00.0", "uuid": "GPU-b", "name": "NVIDIA A100-SXM4-80GB", "memoryBytes": 85899345920, "computeCapability": 80,
			 "mig": false, "ecc": {"corrected": 0, "uncorrected": 1}, "links": [true, true, true, true]}]}}`,
		"answers/gpu/fabricmanager.json": `{"value": true}`,
		appLog:                           appLogLine,
	}))
	require.NoError(t, host.Log(4, "NVRM: Xid (PCI:0000:03:00): 94, pid=77, Contained: SM (0x1). RST: No, D-RST: No"))
	return host
}

func acknowledgeALogLine(t *testing.T, c *lab.Cluster, agent *lab.Agent) {
	registerCSIDriver(t, c)
	awaitReason(t, c, "AppLogReady", "LogMatched")
	require.NoError(t, c.Annotate(t.Context(), nodeName, "nodefit.io/ack.app-log", "ticket-1"))
	awaitReason(t, c, "AppLogReady", "Healthy")
	awaitReason(t, c, "GPUReady", "ContainedECC")
	awaitReason(t, c, "Ready", "Healthy")
	awaitFreshVerdicts(t, c, agent, "app-log", "csi")
}

func plainServer(t *testing.T) *lab.Host {
	spec := server()
	spec.GPU, spec.GPUs, spec.NICs, spec.RDMAAdapters = hosts.GPU{}, 0, 1, 0
	return newHost(t, spec)
}

// failInTwoBoots leaves a latch of each kind: a hard lockup that came back after
// a reboot, a memory error that a reboot would clear, and a soft lockup that
// clears by quiet. Three corrected errors count toward the threshold of ten.
func failInTwoBoots(t *testing.T, c *lab.Cluster, agent *lab.Agent) {
	ctx, host := t.Context(), agent.Host
	awaitReason(t, c, "Ready", "Healthy")
	require.NoError(t, host.Log(0, hardLockup))
	awaitReason(t, c, "KernelReady", "HardLockup")

	require.NoError(t, agent.Stop()) // so that it saves the lockup
	// The agent dates it to within half a second, and ignores damage that is dated in the future.
	awaitNextSecond(t)
	awaitNextSecond(t)
	require.NoError(t, agent.Reboot(ctx))
	awaitReason(t, c, "Ready", "Healthy")

	require.NoError(t, host.Log(0, "watchdog: BUG: soft lockup - CPU#1 stuck for 23s! [worker:812]"))
	require.NoError(t, host.Log(0, hardLockup))
	require.NoError(t, host.WriteAll(map[string]string{dimm + "dimm_ce_count": "3\n", dimm + "dimm_ue_count": "1\n"}))
	require.NoError(t, c.Annotate(ctx, nodeName, "nodefit.io/silence.clock", "2099-01-01T00:00:00Z moving the time server"))
	awaitReason(t, c, "ClockReady", "Silenced")
	awaitNode(t, c, func(n *corev1.Node) bool {
		return lab.HasTaint(n, "nodefit.io/system") && lab.HasTaint(n, "nodefit.io/hardware")
	})
	status := awaitFreshVerdicts(t, c, agent, "kernel", "memory")
	kernel, _ := status.Probe("kernel")
	require.Equal(t, nodeapi.ByAck, kernel.Findings[0].Clears)
}

const sensorFile = "run/sensor-ready"

func vmWithSensor(t *testing.T) *lab.Host {
	host := smallVM(t)
	require.NoError(t, host.Write(sensorFile, ""))
	return host
}

// flap ends with a sensor that works, and is held failed.
func flap(t *testing.T, c *lab.Cluster, agent *lab.Agent) {
	awaitReason(t, c, "Ready", "Healthy")
	for reason := ""; reason != "Flapping"; reason = awaitReason(t, c, "SensorReady", "Healthy", "Flapping") {
		require.NoError(t, agent.Host.Remove(sensorFile))
		awaitReason(t, c, "SensorReady", "FileCheckFailed", "Flapping")
		require.NoError(t, agent.Host.Write(sensorFile, ""))
	}
	awaitFreshVerdicts(t, c, agent, "sensor")
}
