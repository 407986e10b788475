package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/test/lab"
)

const (
	agentPackage = "./cmd/nodefit"
	floorPackage = "./test/bench/floor"
	enforce      = "ruleset: latest\nmode: enforce\n"
)

// A program is a process under measurement.
type program struct {
	*lab.Process
	started time.Time
	user    string // in the audit log
	address string // of its metrics
}

func build(t *testing.T, pkg string) string {
	path, err := lab.Build(t.Context(), pkg)
	require.NoError(t, err)
	return path
}

// start runs the command that prepare returns, as a user of its own, until the test ends.
func (b *bench) start(t *testing.T, prepare func(kubeconfig, address string) *exec.Cmd) *program {
	port, err := lab.FreePort()
	require.NoError(t, err)
	p := &program{user: fmt.Sprint("program-", port), address: fmt.Sprint("127.0.0.1:", port)}
	access, err := b.User(p.user, "system:masters")
	require.NoError(t, err)
	cmd, log := prepare(access.Kubeconfig, p.address), filepath.Join(t.TempDir(), "log")
	p.started = time.Now()
	p.Process, err = lab.StartProcess(cmd, log)
	require.NoError(t, err)
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			t.Logf("the log of %s:\n%s", cmd, p.Log())
		}
	})
	return p
}

func (b *bench) startAgent(t *testing.T, n *node, m *machine, config string) *program {
	return b.start(t, func(kubeconfig, address string) *exec.Cmd {
		cmd := exec.Command(build(t, agentPackage), "run", m.flag, m.Dir, "--config", writeFile(t, "config.yaml", config+m.config),
			"--kubeconfig", kubeconfig, "--node-name", n.name, "--state-dir", t.TempDir(), "--listen", address)
		cmd.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", m.threads))
		return cmd
	})
}

func (b *bench) startFloor(t *testing.T, n *node) *program {
	return b.start(t, func(kubeconfig, address string) *exec.Cmd {
		return exec.Command(build(t, floorPackage), kubeconfig, n.name, address)
	})
}

// writeFile makes a file in a folder of its own, and returns its path.
func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// scrape asks as Prometheus does: on a connection that it keeps, and offering gzip.
func (p *program) scrape(t *testing.T) (page string) {
	require.NoError(t, p.Await(t.Context(), func(context.Context) error {
		response, err := http.Get("http://" + p.address + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if page = string(body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", response.Status, body)
		}
		return err
	}))
	return page
}

// cpu is the time used so far by the process and the children that it has waited for.
func (p *program) cpu(t *testing.T) time.Duration {
	// This is clock_getcpuclockid(3). Its clock counts nanoseconds, where /proc has hundredths of a second.
	const schedulerClock, hundredth = 2, 10 * time.Millisecond
	var own unix.Timespec
	require.NoError(t, unix.ClockGettime(int32(^p.PID()<<3|schedulerClock), &own))
	process, err := proc(t).Proc(p.PID())
	require.NoError(t, err)
	stat, err := process.Stat()
	require.NoError(t, err)
	return time.Duration(own.Nano()) + time.Duration(stat.CUTime+stat.CSTime)*hundredth
}

// memory is in bytes.
func (p *program) memory(t *testing.T) (resident, anonymous, peak uint64) {
	process, err := proc(t).Proc(p.PID())
	require.NoError(t, err)
	status, err := process.NewStatus()
	require.NoError(t, err)
	return status.VmRSS, status.RssAnon, status.VmHWM
}
