package plugin

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// A user is the path of a kubeconfig.
type user string

// command has none of this process's environment, which might lead to another cluster.
func (u user) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = []string{"KUBECONFIG=" + string(u), "HOME=" + cluster.Dir, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// succeeds runs the plugin, and returns all that it printed.
func (u user) succeeds(t *testing.T, args ...string) string {
	t.Helper()
	return u.start(t, args...).exits(t, 0)
}

func (u user) fails(t *testing.T, args ...string) string {
	t.Helper()
	return u.start(t, args...).exits(t, 1)
}

// A session is a run of the plugin that a test watches.
type session struct {
	*lab.Process
	cmd *exec.Cmd
}

func (u user) start(t *testing.T, args ...string) session {
	t.Helper()
	return startCommand(t, u.command(t.Context(), args...))
}

func startCommand(t *testing.T, cmd *exec.Cmd) session {
	t.Helper()
	process, err := lab.StartProcess(cmd, filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	return session{process, cmd}
}

// prints waits for a match of a regular expression.
func (s session) prints(t *testing.T, pattern string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	require.NoError(t, s.Await(t.Context(), func(context.Context) error {
		if !wanted.MatchString(s.Log()) {
			return fmt.Errorf("it has not printed %q", pattern)
		}
		return nil
	}))
}

func (s session) exits(t *testing.T, code int) string {
	t.Helper()
	require.NoError(t, lab.Await(t.Context(), func(context.Context) error {
		select {
		case <-s.Done():
			return nil
		default:
			return fmt.Errorf("it still runs, having printed:\n%s", s.Log())
		}
	}))
	require.Equal(t, code, s.cmd.ProcessState.ExitCode(), "%q printed:\n%s", s.cmd.Args[1:], s.Log())
	return s.Log()
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// golden compares output with a file in testdata, but for its timestamps.
func golden(t *testing.T, name, output string) {
	t.Helper()
	path, output := filepath.Join("testdata", name+".golden"), timestamp.ReplaceAllString(output, "<time>")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(output), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(want), output)
}

// jsonField returns one top-level field of a command's JSON.
func jsonField(t *testing.T, output, key string) string {
	t.Helper()
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(output), &fields))
	return string(fields[key])
}

// withoutWaits drops the lines of progress that depend on how fast things happened.
func withoutWaits(output string) string {
	var kept strings.Builder
	for line := range strings.Lines(output) {
		if !strings.Contains(line, ": waiting for ") && !strings.Contains(line, ": note: NotMeasured") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
