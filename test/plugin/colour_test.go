package plugin

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/terminal"
)

// onTerminal returns what the plugin's standard output shows on a pseudo-terminal.
func (u user) onTerminal(t *testing.T, variable string, args ...string) string {
	return terminal.Show(t, 120, func(out *os.File) {
		cmd := u.command(t.Context(), args...)
		cmd.Env, cmd.Stdout = append(cmd.Env, "TERM=xterm", variable), out
		require.NoError(t, cmd.Start())
		_ = cmd.Wait() // the code is a verdict
	})
}

func TestColourIsOnlyForATerminalThatWantsIt(t *testing.T) {
	worn := nodeapi.Finding{Reason: "WornOut", Severity: "warn", Message: "\x1b[32mfine\x1b[0m"}
	for _, f := range []fixture{
		closed("colour-closed", nodeapi.Enforce, "").withProbe("nvme", nodeapi.Warn, worn), healthy("colour-warn").withProbe("nvme", nodeapi.Warn, worn), healthy("colour-ok"),
	} {
		f.Labels["colour"] = "yes"
		add(t, f)
	}
	s := newScanSite(t, "colour")
	s.addNode(t, "colour-scanned", passes)
	s.addNode(t, "colour-unscanned", waitsFor("ErrImagePull", worn.Message))

	for name, c := range map[string]struct {
		user       user
		args, want []string
		code       int
	}{
		"status": {viewer, []string{"status", "--all", "-l", "colour"}, []string{"\x1b[1;31m1 closed\x1b[0m, ", "   \x1b[33mwarn\x1b[0m   ", "   \x1b[32mok\x1b[0m   "}, 0},
		"explain": {viewer, []string{"explain", "colour-closed"}, []string{
			"State:       \x1b[1;31mclosed\x1b[0m\n", "network is \x1b[32mopen\x1b[0m", "memory: \x1b[1;31mfail\x1b[0m", "WornOut (\x1b[33mwarn\x1b[0m)",
		}, 0},
		"scan": {s.user, s.scan("-o", "wide"), []string{"\x1b[35mUNSCANNED\x1b[0m ImageNotPulled", "   \x1b[32mok\x1b[0m   ", "\x1b[32m1 ok\x1b[0m."}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			piped, _ := c.user.streams(t, c.code, "", c.args...)
			assert.NotContains(t, piped, "\x1b")
			coloured := c.user.onTerminal(t, "NO_COLOR=", c.args...)
			for _, want := range c.want {
				assert.Contains(t, coloured, want)
			}
			assert.NotContains(t, coloured, "\x1b[32mfine", "a host cannot add colour")
			plain := c.user.onTerminal(t, "NO_COLOR=1", c.args...)
			assert.Equal(t, piped, plain)
			assert.Equal(t, piped, terminal.WithoutColour(coloured), "the columns stay aligned")
			assert.NotContains(t, c.user.onTerminal(t, "TERM=dumb", c.args...), "\x1b")
			for _, format := range []string{"json", "yaml"} {
				document := c.user.onTerminal(t, "NO_COLOR=", append(c.args, "-o", format)...)
				assert.Contains(t, document, "colour-")
				assert.NotContains(t, document, "\x1b")
			}
		})
	}
}
