package compat

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// check returns the report of "nodefit check -o json", whatever the host's health.
func check(t *testing.T, binary, capture string, flags ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"check", "--replay", capture, "-o", "json"}, flags...)...)
	cmd.Stderr = &stderr
	report, err := cmd.Output()
	require.Contains(t, []int{0, 1, 2, 3}, cmd.ProcessState.ExitCode(), "%v: %s", err, &stderr)
	return report
}

func TestOldCapturesGiveAllOfTheOldReport(t *testing.T) {
	nodefit := today(t, "./cmd/nodefit")
	for _, dir := range samples(t, "nodes/*") {
		sample := filepath.Base(dir)
		capture := nodeFile(sample, "capture.tar.gz")
		t.Run(sample+" with its config", func(t *testing.T) {
			report := check(t, nodefit, capture, "--config", nodeFile(sample, "config.yaml"))
			assertNothingLost(t, read(t, nodeFile(sample, "report.json")), report)
		})
		t.Run(sample+" with no config", func(t *testing.T) {
			assertNothingLost(t, read(t, nodeFile(sample, "report-no-config.json")), check(t, nodefit, capture))
		})
	}
}
