package controller

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
)

func TestABadConfigStopsTheStart(t *testing.T) {
	for name, c := range map[string]struct{ config, want string }{
		"a misspelt key":      {"leader:\n  leaseDuraton: 5s\n", `controller.yaml: line 2: leader.leaseDuraton: unknown key; did you mean "leaseDuration"?`},
		"a file from Windows": {"\ufeff# a comment\r\nleader:\r\n  leaseDuration: 2500ms\r\n", "line 3: leader.leaseDuration: must be whole seconds"},
		"no unit":             {"leader: {leaseDuration: 15}", "line 1: leader.leaseDuration: 15 has no unit"},
		"no delay":            {"slots: {}\ndeadAgents: {after: 0s}", "line 2: deadAgents.after: must be 1s or more"},
		"too large":           {strings.Repeat("#", 1<<20+1), "controller.yaml is larger than 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := cluster.StartController(t.Context(), lab.ControllerOptions{Config: c.config})
			assert.ErrorContains(t, err, "exit status 1")
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestTheCommandLineExplainsItself(t *testing.T) {
	for want, args := range map[string][]string{
		"nodefit-controller version ":          {"--version"},
		"no cluster found: pass --kubeconfig":  {"--namespace", "default"},
		`--namespace "Not_valid": a lowercase`: {"--kubeconfig", cluster.Kubeconfig, "--namespace", "Not_valid"},
		"open missing.yaml: no such file":      {"--config", "missing.yaml"},
		`see "nodefit-controller --help"`:      {"--lisen"},
	} {
		cmd := exec.CommandContext(t.Context(), binary, append(args, "--listen", "127.0.0.1:0")...)
		cmd.Env = []string{"KUBECONFIG=" + cluster.Kubeconfig} // which it must not use
		output, err := cmd.CombinedOutput()
		require.Contains(t, string(output), want)
		assert.Equal(t, args[0] == "--version", err == nil, "%v: %v", args, err)
	}
}
