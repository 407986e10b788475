package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

// These share one process, since each that has its own mounts starts a cluster.
func TestHungFolders(t *testing.T) {
	t.Parallel()
	if !lab.OwnMounts(t) {
		return
	}
	for name, test := range map[string]func(*testing.T){
		"state at the start":  stateFolderHangsAtTheStart,
		"state later":         stateFolderHangsLater,
		"state of two agents": stateFolderOfTwoAgentsHangs,
		"config":              configFolderHangs,
		"first config":        firstConfigHangs,
		"system bus":          busFolderHangs,
		"both":                bothFoldersHang,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

var memoryTainted = all(memoryFailed, tainted(failedTaint("hardware")))

func stateFolderHangsAtTheStart(t *testing.T) {
	n := newNode(t, lab.JoinTaint)
	n.setMemory(512)
	n.start(enforcing)
	n.await(fit, memoryLabel("512"))
	n.must(n.Stop())

	// Only the state file knows how much memory there was.
	n.setMemory(256)
	resume := lab.Stall(t, n.StateDir)
	n.reboot()
	n.awaitEvent("StateUnreadable", "no answer")
	n.awaitMetric("nodefit_state_saved", 0)
	n.await(fit, memoryLabel("256"))
	n.damageMemory()
	failing := n.await(memoryTainted)
	n.must(n.host.Write("dev/kmsg", ""))

	resume()
	n.await(stateHas("MemoryLost"))
	n.awaitSaved("DIMM_A1")
	n.awaitMetric("nodefit_state_saved", 1)
	n.letRun()
	n.always(failing, memoryTainted, sameTransitions(failing))
	aside, _ := filepath.Glob(n.statePath() + ".unreadable-*")
	assert.Empty(t, aside)
}

func stateFolderHangsLater(t *testing.T) {
	n := healthyNode(t, enforcing)
	lab.Stall(t, n.StateDir)
	n.damageMemory()
	n.await(memoryTainted)
	n.awaitEvent("StateNotSaved", "no answer")
	n.awaitMetric("nodefit_state_saved", 0)
	n.must(n.Stop())
}

func stateFolderOfTwoAgentsHangs(t *testing.T) {
	n := newNode(t)
	n.damageMemory()
	state := t.TempDir()
	lab.Stall(t, state)
	n.start(enforcing, "--state-dir", state)
	failing := n.await(memoryTainted)

	successor, err := cluster.User("successor:"+n.name, "system:masters")
	n.must(err)
	binary, err := lab.Build(t.Context(), "./cmd/nodefit")
	n.must(err)
	config := filepath.Join(t.TempDir(), "config.yaml")
	n.must(os.WriteFile(config, []byte(observing), 0o644))
	second, err := lab.StartProcess(exec.Command(binary, "run", "--replay", n.host.Dir, "--node-name", n.name, "--config", config,
		"--kubeconfig", successor.Kubeconfig, "--state-dir", state, "--listen", "127.0.0.1:0"), filepath.Join(t.TempDir(), "log"))
	n.must(err)
	t.Cleanup(second.Kill)

	n.eventually(func() error { return contains("the second agent's log", second.Log(), "waiting for it to stop") })
	n.letRun()
	n.always(failing, memoryTainted)
	n.must(n.Stop())
	n.Process = second
	n.await(untainted)
}

func configFolderHangs(t *testing.T) {
	n := healthyNode(t, enforcing)
	n.must(n.Stop())
	n.configure(observing)
	resume := lab.Stall(t, filepath.Dir(n.ConfigPath))
	n.restart()
	n.damageMemory()
	n.await(memoryTainted, stateHas("no answer"))
	n.awaitEvent("ConfigInvalid", "the last valid config stays in force")
	n.restart()

	resume()
	n.await(memoryFailed, untainted)
	n.awaitMetric("nodefit_config_valid", 1)
}

func firstConfigHangs(t *testing.T) {
	n := newNode(t, lab.JoinTaint)
	n.start("mode: [")
	n.await(untainted)
	n.must(n.Stop())
	n.update(func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, lab.JoinTaint) })
	n.configure(enforcing)
	resume := lab.Stall(t, filepath.Dir(n.ConfigPath))
	n.restart()
	n.awaitEvent("ConfigInvalid", "no answer")
	n.eventually(func() error { return expect("completed syncs", 2, strings.Count(n.Log(), "the Node is up to date")) })
	assert.True(t, lab.HasTaint(n.get(), lab.JoinTaint.Key))

	resume()
	n.await(fit)
}

func busFolderHangs(t *testing.T) {
	n := newNode(t)
	n.must(n.host.Write("run/dbus/pid", ""))
	lab.Stall(t, filepath.Join(n.host.Dir, "run/dbus"))
	n.Agent = cluster.NewAgent(t, lab.AgentOptions{Node: n.name, Host: n.host, Config: liveConfig, Live: true})
	n.breakSensor()
	n.await(tainted(failedTaint("site")))
	n.annotate("nodefit.io/mode", "observe")
	n.await(untainted)
	n.must(n.Stop())
}

func bothFoldersHang(t *testing.T) {
	n := healthyNode(t, enforcing)
	n.damageMemory()
	failing := n.await(memoryTainted)
	n.must(n.Stop())
	resumeState := lab.Stall(t, n.StateDir)
	lab.Stall(t, filepath.Dir(n.ConfigPath))
	n.restart()
	n.await(condition("KernelReady", "Unknown", "ConfigInvalid"))

	resumeState()
	n.await(condition("KernelReady", "True", "Healthy"))
	n.always(failing, memoryTainted)
}
