//go:build node

package node

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"nodefit.io/nodefit/test/lab"
)

// cgroupVariable names the pods' cgroup, and is set only inside the namespaces.
const cgroupVariable = "NODEFIT_LAB_CGROUP"

// TestMain runs the tests in a child with a network, mounts and process ids of
// its own. However the child ends, those go with it, and this process is left
// to remove the files and cgroups.
func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	switch {
	case os.Getenv(cgroupVariable) != "":
		if err = syscall.Mount("proc", "/proc", "proc", 0, ""); err == nil {
			m.Run()
		}
	case *practice:
		if err := supervisePractice(); err != nil {
			fmt.Fprintln(os.Stderr, "practice:", err)
			os.Exit(1)
		}
	case os.Geteuid() != 0:
		m.Run() // which says that root is needed
	default:
		ctx, stop := untilStopped()
		err = supervise(ctx, (*exec.Cmd).Run)
		stop()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func untilStopped() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
}

// supervise prepares the child, hands it to run, and cleans up after it.
func supervise(ctx context.Context, run func(child *exec.Cmd) error) (err error) {
	scratch, err := os.MkdirTemp("", "nodefit-node-")
	if err != nil {
		return err
	}
	cgroup := filepath.Base(scratch)
	defer func() { err = errors.Join(err, os.RemoveAll(scratch), removeCgroups(cgroup)) }()
	if err := makeCgroups(cgroup); err != nil {
		return err
	}

	runtime.LockOSThread() // Pdeathsig fires when the thread that forked ends.
	cmd := exec.CommandContext(ctx, os.Args[0], os.Args[1:]...)
	cmd.Env = append(os.Environ(), cgroupVariable+"="+cgroup, "TMPDIR="+scratch)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWNET | syscall.CLONE_NEWPID,
		Unshareflags: syscall.CLONE_NEWNS,
		Pdeathsig:    syscall.SIGKILL,
	}
	return run(cmd)
}

// hierarchies returns the one of cgroup v2, or each of v1.
func hierarchies() []string {
	const top = "/sys/fs/cgroup"
	files, _ := filepath.Glob(top + "/cgroup.procs")
	if len(files) == 0 {
		files, _ = filepath.Glob(top + "/*/cgroup.procs")
	}
	for i, file := range files {
		files[i] = filepath.Dir(file)
	}
	return files
}

func makeCgroups(name string) error {
	if err := delegateControllers("/sys/fs/cgroup"); err != nil {
		return err
	}
	for _, top := range hierarchies() {
		if err := os.MkdirAll(filepath.Join(top, name), 0o755); err != nil {
			return err
		}
		// A v1 cpuset takes no process until it has been given these.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			if all, err := os.ReadFile(filepath.Join(top, file)); err == nil {
				if err := os.WriteFile(filepath.Join(top, name, file), all, 0); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// delegateControllers lets the children of a v2 hierarchy use the controllers that the kubelet insists on.
// systemd leaves some off. They stay on afterwards, as they do after any container has run.
func delegateControllers(top string) error {
	available, err := os.ReadFile(filepath.Join(top, "cgroup.controllers"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // cgroup v1
	}
	if err != nil {
		return err
	}
	for controller := range strings.FieldsSeq(string(available)) {
		if !slices.Contains([]string{"cpu", "cpuset", "hugetlb", "memory", "pids"}, controller) {
			continue
		}
		if err := os.WriteFile(filepath.Join(top, "cgroup.subtree_control"), []byte("+"+controller), 0); err != nil {
			return fmt.Errorf("enabling the cgroup controller %s: %w", controller, err)
		}
	}
	return nil
}

func removeCgroups(name string) error {
	return lab.Await(context.Background(), func(context.Context) error {
		var groups []string
		for _, top := range hierarchies() {
			_ = filepath.WalkDir(filepath.Join(top, name), func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					groups = append(groups, path)
				}
				return nil
			})
		}
		for _, group := range slices.Backward(groups) {
			if err := os.Remove(group); err != nil {
				return fmt.Errorf("removing the pods' cgroups: %w", err)
			}
		}
		return nil
	})
}
