package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

const misspelt = enforcing + "heartbaet: 1m\n"

func TestDroppedProbeLeavesNothingBehind(t *testing.T) {
	const without = "mode: enforce\n" + damping
	t.Parallel()
	for name, drop := range map[string]func(*node){
		"by a reload":             func(n *node) { n.configure(without) },
		"across a restart":        func(n *node) { n.Kill(); n.configure(without); n.restart() },
		"with the state file too": func(n *node) { n.Kill(); n.loseState(); n.configure(without); n.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := healthyNode(t, enforcing)
			n.breakSensor()
			n.await(sensorFailed, tainted(failedTaint("site")))

			drop(n)
			after := n.await(fit, noCondition("SensorReady"), gate("site", ""), func(node *corev1.Node) error {
				return expect("the annotation names the gate", false, stateHas("site")(node) == nil)
			})
			delete(after.Annotations, "nodefit.io/history") // it rightly remembers
			whole, err := json.Marshal(after)
			n.must(err)
			assert.NotRegexp(t, "(?i)sensor|site", string(whole))
			metrics, err := n.Get(t.Context(), "/metrics")
			n.must(err)
			assert.NotRegexp(t, `"sensor"|"site"`, metrics)
		})
	}
}

func TestObserveLiftsEveryTaint(t *testing.T) {
	t.Parallel()
	n := newNode(t, lab.JoinTaint)
	n.breakSensor()
	n.start(enforcing)
	n.await(gate("hardware", "open"))
	n.damageMemory()
	n.await(tainted(pendingTaint("site"), failedTaint("hardware")))

	n.configure(observing)
	n.await(untainted, memoryFailed, gate("site", "pending"))
	n.awaitEvent("ConfigReloaded", "observe")
	n.update(func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, lab.JoinTaint) })
	n.await(untainted)
}

// project does what the kubelet does to a ConfigMap's volume.
func (n *node) project(dir, text string) {
	n.t.Helper()
	data, next := filepath.Join(dir, "..data"), filepath.Join(dir, "..data_tmp")
	version, err := os.MkdirTemp(dir, "..version")
	n.must(err)
	n.must(os.WriteFile(filepath.Join(version, "config.yaml"), []byte(text), 0o644))
	n.must(os.Symlink(filepath.Base(version), next))
	old, err := filepath.EvalSymlinks(data)
	n.must(os.Rename(next, data))
	if err == nil {
		n.must(os.RemoveAll(old))
	} else {
		n.must(os.Symlink("..data/config.yaml", filepath.Join(dir, "config.yaml")))
	}
}

func TestConfigMapIsReloadedWhenItsSymlinkIsSwapped(t *testing.T) {
	t.Parallel()
	n, volume := newNode(t), t.TempDir()
	n.project(volume, observing)
	n.damageMemory()
	n.start("", "--config", filepath.Join(volume, "config.yaml"))
	for range 2 {
		n.await(memoryFailed, untainted)
		n.project(volume, enforcing)
		n.await(memoryFailed, tainted(failedTaint("hardware")))
		n.project(volume, observing)
	}
}

func TestOverridesFollowTheNodesLabels(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.update(func(node *corev1.Node) { node.Labels["pool"] = "canary" })
	canary := n.get()
	n.damageMemory()
	n.start(enforcing + "overrides: [{nodeSelector: {pool: canary}, mode: observe, probes: {kernel: {enabled: false}}}]")
	n.await(memoryFailed)
	n.letRun()
	n.always(canary, untainted, noCondition("KernelReady"))

	n.update(func(node *corev1.Node) { node.Labels["pool"] = "main" })
	n.await(tainted(failedTaint("hardware")), condition("KernelReady", "True", "Healthy"))
	n.update(func(node *corev1.Node) { node.Labels["pool"] = "canary" })
	n.await(untainted, noCondition("KernelReady"))
}

func TestLastGoodConfigOutlastsABadOneAndAReboot(t *testing.T) {
	t.Parallel()
	n := healthyNode(t, enforcing)
	n.configure(misspelt)
	n.awaitEvent("ConfigInvalid", `"heartbeat"`)
	n.awaitMetric("nodefit_config_valid", 0)
	n.await(fit, stateHas("heartbaet"))

	n.must(n.Stop())
	n.breakSensor()
	n.reboot()
	n.await(tainted(pendingTaint("site")))
	n.mendSensor()
	n.await(fit, stateHas("heartbaet"))

	n.configure(enforcing)
	n.awaitMetric("nodefit_config_valid", 1)
}

func TestBadConfigWithNoGoodOneStrandsNoNode(t *testing.T) {
	t.Parallel()
	noVerdict := condition("Ready", "Unknown", "ConfigInvalid")
	t.Run("a new node is let in", func(t *testing.T) {
		t.Parallel()
		n := newNode(t, lab.JoinTaint)
		n.start(misspelt)
		n.await(untainted, noVerdict)
		n.awaitEvent("ConfigInvalid", "line 5")
		_, err := n.Get(t.Context(), "/readyz")
		assert.ErrorContains(t, err, "heartbaet")

		n.configure(enforcing)
		n.await(fit)
	})
	t.Run("failed taints stay and pending ones go", func(t *testing.T) {
		t.Parallel()
		n := newNode(t, lab.JoinTaint)
		n.breakSensor()
		n.start(enforcing)
		n.await(gate("hardware", "open"))
		n.damageMemory()
		failing := n.await(tainted(pendingTaint("site"), failedTaint("hardware")))

		n.Kill()
		n.loseState()
		n.configure(misspelt)
		n.restart()
		n.await(tainted(failedTaint("hardware")), condition("KernelReady", "Unknown", "ConfigInvalid"))

		n.mendSensor()
		n.configure(enforcing)
		n.await(condition("KernelReady", "True", "Healthy"), gate("site", "open"), tainted(failedTaint("hardware")))
		n.always(failing, memoryFailed, hasTaint(failedTaint("hardware")))
	})
}

func TestAnEmptyOrCutOffFileLiftsNoTaint(t *testing.T) {
	t.Parallel()
	const whole = observing + "heartbeat: 1h30m\nmode: enforce\n"
	n := healthyNode(t, whole)
	n.damageMemory()
	failing := n.await(memoryTainted)

	n.configure(observing + "heartbeat: 1h")
	n.awaitEvent("ConfigInvalid", "cut off")
	n.configure("# nothing was rendered\n")
	n.awaitEvent("ConfigInvalid", "empty")
	n.restart()
	n.letRun()

	n.Kill()
	n.loseState()
	n.restart()
	n.await(condition("KernelReady", "Unknown", "ConfigInvalid"))
	n.always(failing, memoryTainted)
}
