// Package outside builds and runs examples/raid, as someone outside the project would.
package outside

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

const (
	example  = "../../examples/raid"
	degraded = "sys/block/md0/md/degraded"
)

// goInExample runs the go command in the example's own module.
func goInExample(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env = example, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\nIf nodefit's go.mod has changed, run \"make dependencies\".", out)
}

func TestTheExample(t *testing.T) {
	// Building nodefit's own agent makes this test's cached result depend on all the sources.
	plain, err := lab.Build(t.Context(), "./cmd/nodefit")
	require.NoError(t, err)
	binary := filepath.Join(t.TempDir(), "nodefit")
	goInExample(t, "build", "-tags", lab.BuildTags, "-o", binary, ".")

	t.Run("is under 60 lines", func(t *testing.T) {
		source, err := os.ReadFile(filepath.Join(example, "main.go"))
		require.NoError(t, err)
		assert.Less(t, strings.Count(string(source), "\n"), 60)
	})
	t.Run("passes its own test", func(t *testing.T) { goInExample(t, "test", "-vet=all", ".") })
	t.Run("has settings", func(t *testing.T) { testSettings(t, binary, plain) })
	t.Run("is captured", func(t *testing.T) { testCapture(t, binary) })
	t.Run("is damped, gated and measured", func(t *testing.T) { testAgent(t, binary) })
}

// run returns a program's output and exit code.
func run(t *testing.T, program string, args ...string) (string, int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	out, err := cmd.CombinedOutput()
	require.NotNil(t, cmd.ProcessState, err)
	return string(out), cmd.ProcessState.ExitCode()
}

func testSettings(t *testing.T, binary, plain string) {
	host, config := lab.NewHost(t, map[string]string{degraded: "1\n"}), filepath.Join(t.TempDir(), "config.yaml")
	for _, tt := range []struct {
		binary, config, says string
		code                 int
	}{
		{binary, "", "ArrayDegraded md0: md0 lacks 1 of its members", 2},
		{binary, "probes: {raid: {tolerate: 1}}", "OK", 0},
		{binary, "probes: {raid: {severities: {ArrayDegraded: warn}}}", "WARN: raid", 1},
		{binary, "probes: {raid: {tolerat: 1}}", `line 1: probes.raid.tolerat: unknown key; did you mean "tolerate"?`, 64},
		{plain, "probes: {raid: {tolerate: 1}}", "unknown probe", 64},
	} {
		require.NoError(t, os.WriteFile(config, []byte(tt.config), 0o600))
		out, code := run(t, tt.binary, "check", "--replay", host.Dir, "--config", config, "--probe", "raid")
		assert.Contains(t, out, tt.says)
		assert.Equal(t, tt.code, code, tt.config)
	}
	defaults, _ := run(t, binary, "config", "default")
	assert.Contains(t, defaults, "  raid:\n    enabled: true\n    interval: 30s\n    timeout: 10s\n    tolerate: 0\n")
}

func testCapture(t *testing.T, binary string) {
	host, capture := lab.NewHost(t, map[string]string{degraded: "2\n"}), filepath.Join(t.TempDir(), "capture.tar.gz")
	out, code := run(t, binary, "capture", capture, "--replay", host.Dir)
	require.Zero(t, code, out)
	require.NoError(t, host.Remove("sys"))
	out, code = run(t, binary, "check", "--replay", capture, "--probe", "raid", "-o", "json")
	assert.Equal(t, 2, code)
	assert.Contains(t, out, `"md0 lacks 2 of its members"`)
	assert.Contains(t, out, `"action": "replace"`)
}

func testAgent(t *testing.T, binary string) {
	const config = "mode: enforce\ngates: {hardware: {maxTainted: 100%}}\nprobes: {raid: {interval: 200ms, damping: {recoverAfter: 0s, failAfter: "
	ctx, c, host := t.Context(), lab.New(t, lab.Options{NoScheduler: true}), lab.NewHost(t, map[string]string{degraded: "0\n"})
	require.NoError(t, c.AddNode(ctx, lab.Node("a", nil)))
	agent := c.NewAgent(t, lab.AgentOptions{Node: "a", Host: host, Binary: binary, Config: config + "1h}}}"})
	await := func(what func(*corev1.Node) bool) *corev1.Node {
		t.Helper()
		node, err := c.AwaitNode(ctx, "a", what)
		require.NoError(t, err)
		return node
	}
	reason := func(n *corev1.Node) string { return lab.Condition(n, "nodefit.io/RAIDReady").Reason }
	await(func(n *corev1.Node) bool { return reason(n) == "Healthy" })

	require.NoError(t, host.Write(degraded, "1\n"))
	waiting := await(func(n *corev1.Node) bool { return strings.Contains(n.Annotations["nodefit.io/state"], `"failsAt"`) })
	assert.Equal(t, "Healthy", reason(waiting), "the fault has not lasted for failAfter")
	require.NoError(t, agent.Await(ctx, func(ctx context.Context) error {
		if page, err := agent.Get(ctx, "/metrics"); !strings.Contains(page, `nodefit_raid_missing_members{array="md0"} 1`) {
			return errors.Join(errors.New("the probe's metric is missing"), err)
		}
		return nil
	}))

	require.NoError(t, agent.WriteConfig(config+"0s}}}"))
	await(func(n *corev1.Node) bool {
		return reason(n) == "ArrayDegraded" && lab.HasTaint(n, "nodefit.io/hardware")
	})
	require.NoError(t, host.Write(degraded, "0\n"))
	await(func(n *corev1.Node) bool { return reason(n) == "Healthy" && !lab.HasTaint(n, "nodefit.io/hardware") })
}
