package compat

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
)

const firstReleaseData = "testdata/first-release"

// samples returns the first release's files that match a pattern, of which there must be some.
func samples(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(firstReleaseData, pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths, pattern)
	return paths
}

// nodeFile returns the path of a file that was saved from one of the sampleNodes.
func nodeFile(sample, name string) string {
	return filepath.Join(firstReleaseData, "nodes", sample, name)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, data, 0o644))
}

func parse[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(data, &value), "%s", data)
	return value
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return data
}

func assertNothingLost(t *testing.T, old, today []byte) {
	t.Helper()
	lost, err := Lost(old, today)
	require.NoError(t, err)
	assert.Zero(t, len(lost), "differences from the first release:\n%s", strings.Join(lost, "\n"))
}

// today builds a program of this checkout.
func today(t *testing.T, pkg string) string {
	t.Helper()
	binary, err := lab.Build(t.Context(), pkg)
	require.NoError(t, err)
	return binary
}

func checkout(t *testing.T) string {
	t.Helper()
	root, err := lab.Root()
	require.NoError(t, err)
	return root
}

// run returns the standard output of a program that must succeed.
func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	return runIn(t, ".", program, args...)
}

// runIn is run in another folder. Any go command in it shares compiled packages with the lab's builds.
func runIn(t *testing.T, dir, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS="+os.Getenv("GOFLAGS")+" -buildvcs=false -tags="+lab.BuildTags)
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", cmd, &stderr)
	return out
}
