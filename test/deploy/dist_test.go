package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
)

func TestAnArchiveWorksOutsideTheCheckout(t *testing.T) {
	need.Program(t, "gcc", "gcc")
	dist := t.TempDir()
	// Without -trimpath, which would compile every package again.
	run(t, need.Program(t, "make", "make"), "-C", "../..", "dist", "DIST="+dist, "VERSION=v9.9.9", "ARCHES="+runtime.GOARCH, "GOFLAGS=-buildvcs=false")
	there := func(program string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dist
		out, err := output(cmd, "")
		require.NoError(t, err)
		return out
	}
	name := "nodefit_v9.9.9_linux_" + runtime.GOARCH
	assert.Equal(t, name+".tar.gz: OK\n", there("sha256sum", "--check", "SHA256SUMS"))
	there("tar", "-xzf", name+".tar.gz")

	bin := filepath.Join(dist, name)
	assert.Contains(t, there(bin+"/nodefit", "version"), "nodefit v9.9.9 ")
	assert.Contains(t, there(bin+"/nodefit", "check", "--replay", lab.NewHost(t, nil).Dir, "--probe=kernel"), "kernel")
	assert.Contains(t, there(bin+"/nodefit-nvml", "/no/such/library"), "cannot open shared object file")
	assert.Contains(t, there(bin+"/nodefit-cuda", `{"library": "/no/such/library"}`), "cannot open shared object file")
	assert.Contains(t, there(bin+"/nodefit-controller", "--version"), "v9.9.9")
	assert.Contains(t, there(bin+"/kubectl-nodefit", "--help"), "explain")

	t.Run("systemd accepts the unit", func(t *testing.T) {
		unit := filepath.Join(t.TempDir(), "nodefit.service")
		require.NoError(t, os.WriteFile(unit, []byte(strings.ReplaceAll(read(t, bin, "nodefit.service"), "/usr/local/bin", bin)), 0o644))
		complaints, err := exec.CommandContext(t.Context(), need.Program(t, "systemd-analyze", "systemd"), "verify", unit).CombinedOutput()
		require.NoError(t, err, "%s", complaints)
		assert.NotContains(t, string(complaints), "nodefit.service")
	})
}

func TestGoInstallGivesProgramsThatWorkOutsideTheCheckout(t *testing.T) {
	need.Program(t, "gcc", "gcc")
	bin := t.TempDir()
	install := exec.CommandContext(t.Context(), "go", "install", "./cmd/...")
	install.Dir, install.Env = "../..", append(os.Environ(), "GOBIN="+bin, "CGO_ENABLED=1")
	_, err := output(install, "")
	require.NoError(t, err)

	t.Chdir(bin)
	assert.Regexp(t, `^nodefit \S+ go1\.`, run(t, "./nodefit", "version"))
	assert.Contains(t, run(t, "./nodefit-nvml", "/no/such/library"), "cannot open shared object file")
	assert.Contains(t, run(t, "./nodefit-cuda", `{"library": "/no/such/library"}`), "cannot open shared object file")
	assert.Contains(t, run(t, "./nodefit-controller", "--help"), "--kubeconfig")
	assert.Contains(t, run(t, "./kubectl-nodefit", "--help"), "explain")
}
