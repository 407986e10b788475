package compat

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

// server is a small machine with one or two of everything.
func server() hosts.Spec {
	return hosts.Spec{
		Maker: "Example Systems", Model: "R100", Kernel: "6.8.0-52-generic", OS: "ubuntu", OSVersion: "24.04",
		Processor: hosts.Xeon, Sockets: 1, NUMANodes: 1, CPUs: 8, MemoryGiB: 64,
		GPU: hosts.H100, GPUs: 2, Drives: 2, NICs: 2, NICGbps: 100, RDMAAdapters: 2,
	}
}

func newHost(t *testing.T, spec hosts.Spec) *lab.Host {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, spec.Write(dir))
	host, err := lab.OpenHost(dir)
	require.NoError(t, err)
	return host
}

// unpackHost returns a sample's host, just after the first release's agent stopped.
func unpackHost(t *testing.T, sample string) *lab.Host {
	t.Helper()
	dir := t.TempDir()
	run(t, "tar", "-xzf", nodeFile(sample, "capture.tar.gz"), "-C", dir)
	host, err := lab.OpenHost(dir)
	require.NoError(t, err)
	return host
}

// edit replaces each match of a pattern in a file, of which there must be one.
func edit(t *testing.T, host *lab.Host, name, pattern, replacement string) {
	t.Helper()
	text := string(read(t, filepath.Join(host.Dir, name)))
	require.Regexp(t, pattern, text, name)
	require.NoError(t, host.Write(name, regexp.MustCompile(pattern).ReplaceAllString(text, replacement)))
}

const hardLockup = "watchdog: Watchdog detected hard LOCKUP on cpu 3"

// dimm is the folder of a DIMM's error counters.
const dimm = "sys/devices/system/edac/mc/mc0/dimm0/"
