// Package systemdlab runs a real systemd, with dbus, as PID 1 of namespaces of
// its own. It sees the machine's /usr, read-only, and none of its units.
package systemdlab

import (
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/test/need"
)

// Sleeper is a service that runs until it is stopped or killed.
const Sleeper = "[Service]\nExecStart=/bin/sleep infinity\n"

const (
	patience = time.Minute
	tick     = 20 * time.Millisecond
)

//go:embed boot.sh
var bootScript string

var baseUnits = map[string]string{
	"lab.target":      "[Unit]\nWants=dbus.socket dbus.service\n",
	"sysinit.target":  "[Unit]\n",
	"basic.target":    "[Unit]\n",
	"shutdown.target": "[Unit]\nDefaultDependencies=no\n",
	"dbus.socket":     "[Socket]\nListenStream=/run/dbus/system_bus_socket\n",
	"dbus.service": "[Unit]\nRequires=dbus.socket\n[Service]\nType=notify\nNotifyAccess=main\n" +
		"ExecStart=/usr/bin/dbus-daemon --system --address=systemd: --nofork --nopidfile --systemd-activation\n",
}

// A Lab is a running systemd.
type Lab struct {
	// Root is a host root, for host.Live or --host-root, whose /run is systemd's.
	Root string

	t   testing.TB
	pid string // of systemd, as this process sees it
}

// Start boots systemd with root/run as its /run, and ends it with the test. It
// gives root a boot id if it has none.
func Start(t testing.TB, root string) *Lab {
	t.Helper()
	need.Root(t)
	need.Program(t, "dbus-daemon", "dbus")
	need.Program(t, "unshare", "util-linux")
	systemd := need.Program(t, "/lib/systemd/systemd", "systemd")

	l := &Lab{Root: root, t: t}
	const bootID = "proc/sys/kernel/random/boot_id"
	if _, err := os.Stat(filepath.Join(root, bootID)); err != nil {
		l.write(bootID, "5d1c9a52-7a0e-4c5b-9a39-0f6f2f0c1e01\n")
	}
	for name, text := range baseUnits {
		l.write("run/units/"+name, text)
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "console"))
	require.NoError(t, err)
	defer log.Close()

	// The cgroup comes first, so that it is the root of the cgroup namespace.
	cmd := exec.Command("sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, newCgroup(t),
		"unshare", "--pid", "--mount", "--net", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child",
		"sh", "-c", bootScript, "boot", t.TempDir(), filepath.Join(root, "run"), log.Name(), systemd)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("systemd's console:\n%s", text)
		}
	})

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		child, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", cmd.Process.Pid))
		require.NoError(c, err)
		l.pid = strings.TrimSpace(string(child))
		require.NotEmpty(c, l.pid)
		require.FileExists(c, filepath.Join(root, "run/dbus/system_bus_socket"))
	}, patience, tick, "systemd did not start")
	l.AwaitBus()
	return l
}

// AwaitBus waits until systemd answers on the system bus.
func (l *Lab) AwaitBus() {
	l.t.Helper()
	require.EventuallyWithT(l.t, func(c *assert.CollectT) {
		out, err := l.run("busctl", "--auto-start=no", "call", "org.freedesktop.systemd1", "/", "org.freedesktop.DBus.Peer", "Ping")
		require.NoError(c, err, out)
	}, patience, tick, "systemd is not on the bus")
}

// Visibly returns a command under which another runs among the lab's processes,
// as a container's do among its host's. logind refuses a caller that it cannot see.
func (l *Lab) Visibly() []string { return []string{"nsenter", "--target", l.pid, "--pid"} }

// Install writes a unit file and has systemd load it. It does not start the unit.
func (l *Lab) Install(name, text string) {
	l.t.Helper()
	l.write("run/units/"+name, text)
	l.Systemctl("daemon-reload")
}

// Systemctl runs systemctl in the lab and returns what it printed.
func (l *Lab) Systemctl(args ...string) string {
	l.t.Helper()
	out, err := l.run("systemctl", args...)
	require.NoError(l.t, err, "systemctl %s: %s", strings.Join(args, " "), out)
	return out
}

// Command returns a command that runs in systemd's PID namespace, as a pod does
// in its node's. systemd's private socket hangs up on callers outside of it.
func (l *Lab) Command(program string, args ...string) *exec.Cmd {
	return exec.CommandContext(l.t.Context(), "nsenter", append([]string{"--target", l.pid, "--pid", program}, args...)...)
}

// Inside returns a command that runs among the lab's processes, in the lab's root folder, with
// no environment. The arguments are those of env: variables, and then a program.
func (l *Lab) Inside(ctx context.Context, args ...string) *exec.Cmd {
	enter := []string{"--target", l.pid, "--mount", "--pid", "--root", "--wd", "env", "-i"}
	return exec.CommandContext(ctx, "nsenter", append(enter, args...)...)
}

func (l *Lab) run(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out, err := l.Inside(ctx, append([]string{"/usr/bin/" + program}, args...)...).CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (l *Lab) write(name, text string) {
	l.t.Helper()
	file := filepath.Join(l.Root, name)
	require.NoError(l.t, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(l.t, os.WriteFile(file, []byte(text), 0o644))
}

// newCgroup makes a cgroup2 subtree that is removed with the test.
func newCgroup(t testing.TB) string {
	t.Helper()
	for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var stat unix.Statfs_t
		if unix.Statfs(mount, &stat) != nil || stat.Type != unix.CGROUP2_SUPER_MAGIC {
			continue
		}
		if dir, err := os.MkdirTemp(mount, "nodefit-lab-"); err == nil {
			t.Cleanup(func() {
				assert.Eventually(t, func() bool { return removeCgroup(dir) == nil }, patience, tick, "%s is still in use", dir)
			})
			return dir
		}
	}
	need.Missing(t, "a writable cgroup2 hierarchy")
	return ""
}

func removeCgroup(top string) error {
	var dirs []string
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	})
	for _, dir := range slices.Backward(dirs) {
		if err == nil {
			err = os.Remove(dir)
		}
	}
	return err
}
