package jobs

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/test/systemdlab"
)

// A rebootLab is the only place where the reboot's script may run. Its systemd is real, but
// has no right to reboot, and its reboot.target only makes a file.
type rebootLab struct {
	*systemdlab.Lab
	t *testing.T
}

func newRebootLab(t *testing.T) rebootLab {
	l := rebootLab{systemdlab.Start(t, t.TempDir()), t}
	own, err := os.Readlink("/proc/self/ns/pid")
	require.NoError(t, err)
	require.NotEqual(t, own, l.shell("readlink /proc/self/ns/pid"))
	capabilities, err := strconv.ParseUint(l.shell(`sed -n 's/^CapBnd:\s*//p' /proc/1/status`), 16, 64)
	require.NoError(t, err)
	require.Zero(t, capabilities&(1<<unix.CAP_SYS_BOOT), "the lab's systemd could really reboot")

	l.Install("rebooted.service", "[Unit]\nDefaultDependencies=no\n[Service]\nType=oneshot\nExecStart=/bin/touch /run/rebooted\n")
	l.Install("reboot.target", "[Unit]\nDefaultDependencies=no\nRequires=rebooted.service\n")
	return l
}

func (l rebootLab) shell(script string) string {
	l.t.Helper()
	out, err := l.Inside(l.t.Context(), "PATH=/usr/bin", "sh", "-ec", script).CombinedOutput()
	require.NoError(l.t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func (l rebootLab) runJob(variables ...string) (string, error) {
	command, env := commandOf(l.t, "reboot.yaml")
	out, err := l.Inside(l.t.Context(), slices.Concat(env, variables, command)...).CombinedOutput()
	return string(out), err
}

func (l rebootLab) timers() string { return l.Systemctl("list-timers", "--all", "--no-legend") }

func TestReboot(t *testing.T) {
	l := newRebootLab(t)
	rebooted := filepath.Join(l.Root, "run/rebooted")

	l.shell("mkdir -p /host/proc/sys/kernel/random")
	out, err := l.runJob("NODEFIT_BOOT_ID=first")
	require.Error(t, err)
	assert.Contains(t, out, "the host's boot ID cannot be read")

	l.shell("echo first >/host/proc/sys/kernel/random/boot_id")
	out, err = l.runJob("NODEFIT_BOOT_ID=first")
	require.Error(t, err)
	assert.Contains(t, out, "the host does not run systemd")

	l.shell("mkdir -p /host/run/systemd/system")
	out, err = l.runJob("NODEFIT_BOOT_ID=first")
	require.Error(t, err, "this host has no systemd-run")
	assert.Contains(t, out, "systemd has not accepted the request")

	// From here on, the host is the lab itself.
	l.shell("mv /host /host.old; ln -s / /host")
	out, err = l.runJob("NODEFIT_BOOT_ID=")
	require.Error(t, err)
	assert.Contains(t, out, "NODEFIT_BOOT_ID is empty")

	out, err = l.runJob("NODEFIT_BOOT_ID=an-earlier-boot")
	require.NoError(t, err, out)
	assert.Contains(t, out, "nothing to do")
	require.Empty(t, l.timers())
	require.NoFileExists(t, rebooted)

	const delay = 2 * time.Second
	thisBoot, started := l.shell("cat /proc/sys/kernel/random/boot_id"), time.Now()
	out, err = l.runJob("NODEFIT_BOOT_ID="+thisBoot, "DELAY_SECONDS=2")
	require.NoError(t, err, out)
	assert.NotEmpty(t, l.timers())
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.FileExists(c, rebooted) }, time.Minute, 20*time.Millisecond)
	assert.GreaterOrEqual(t, time.Since(started), delay, "the Job needs time to complete")
}
