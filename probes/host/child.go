package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// KillWait is how long [Child.Run] waits for a process to end after killing it.
// Run therefore returns at most this long after its context ends.
const KillWait = 500 * time.Millisecond

// ErrKilled says that a process was killed because its context ended, and has gone.
var ErrKilled = errors.New("timed out and was killed")

var errStuck = fmt.Errorf("%w, and the process cannot be killed", ErrHung)

// A Command describes a process to run. Its standard input is empty.
//
// Go cannot run other goroutines in place of one that is starting a process. So
// [Child.Run] first reads from Path and Dir, and starts nothing while that hangs.
// A filesystem may still hang just after that: where you can, pass a path on such
// a one as an argument, for the process to open.
type Command struct {
	// Path is the program's file. It is not looked up in PATH.
	Path string
	// Args starts with the program's name.
	Args []string
	// Env is the whole environment, as "NAME=value". Nothing is inherited.
	Env []string
	// Dir is the working folder. Empty means the agent's.
	Dir string
	// Chroot, if set, becomes the process's root folder. Path and Dir are inside it.
	Chroot string
	// MaxStdout and MaxStderr are how many bytes to keep of each stream. The rest is dropped.
	MaxStdout, MaxStderr int
	// Watcher, if set, is given all of the standard output as it arrives, even that of a process
	// that is killed later. It is called from another goroutine, and must not block or fail.
	Watcher io.Writer
}

// An Exit describes a process that ended before its context did.
type Exit struct {
	// Code is the exit code, or -1 if a signal ended the process.
	Code int
	// Status is the same in words, such as "exit status 2" or "signal: killed".
	Status         string
	Stdout, Stderr []byte
}

// A Child runs one process at a time. Keep one Child for each thing that can
// hang by itself, such as each mount, and keep it from one check to the next.
// A capture does not record processes: wrap Run in [Ask] for that.
//
// The zero value is ready for use. A Child must not be copied after use, and
// only one goroutine at a time may use it.
type Child struct {
	call Call[Exit]
}

// Run runs a command in a session and process group of its own. It kills the
// whole group when the process ends or ctx does, and the kernel kills the
// process if the agent dies. Run does not wait for descendants that have left
// the group, even if they hold the output open.
//
// An exit code other than 0 is not an error. The error is:
//   - [ErrKilled] if ctx ended first, by deadline or by cancellation;
//   - one that wraps [ErrHung] if the process was still there [KillWait] after
//     that, as it is when stuck in the kernel. Until it has gone, Run starts no
//     other process and returns this error at once;
//   - otherwise, why the process could not be started.
func (c *Child) Run(ctx context.Context, command Command) (Exit, error) {
	c.call.Collect() // the outcome of a process that was stuck is out of date
	if !c.call.Start(func() (Exit, error) { return runProcess(ctx, command) }, nil) {
		return Exit{}, errStuck
	}
	if c.call.Wait(ctx) != nil {
		afterKill, cancel := context.WithTimeout(context.WithoutCancel(ctx), KillWait)
		defer cancel()
		if c.call.Wait(afterKill) != nil {
			return Exit{}, errStuck
		}
	}
	answer, _ := c.call.Collect()
	return answer.Value, answer.Err
}

// Stuck reports whether a process that Run could not kill is still there, and
// if so how long ago it was started.
func (c *Child) Stuck() (age time.Duration, stuck bool) {
	if !c.call.Running() {
		return 0, false
	}
	return c.call.Age(), true
}

// runProcess returns only once the process has gone, however long that takes.
func runProcess(ctx context.Context, command Command) (Exit, error) {
	command.touchFiles()
	if ctx.Err() != nil {
		return Exit{}, ErrKilled
	}
	stdout, err := newOutputPipe(command.MaxStdout, command.Watcher)
	if err != nil {
		return Exit{}, err
	}
	defer stdout.close()
	stderr, err := newOutputPipe(command.MaxStderr, nil)
	if err != nil {
		return Exit{}, err
	}
	defer stderr.close()

	// The kernel sends Pdeathsig when the thread that started the process ends,
	// so keep that thread for as long as the process lives.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := &exec.Cmd{
		Path:        command.Path,
		Args:        command.Args,
		Env:         append([]string{}, command.Env...), // nil would inherit the agent's
		Dir:         command.Dir,
		Stdout:      stdout.writer,
		Stderr:      stderr.writer,
		SysProcAttr: &syscall.SysProcAttr{Chroot: command.Chroot, Setsid: true, Pdeathsig: syscall.SIGKILL},
	}
	if err := cmd.Start(); err != nil {
		return Exit{}, err
	}
	pid := cmd.Process.Pid

	killed := make(chan struct{})
	cancelKill := context.AfterFunc(ctx, func() {
		defer close(killed)
		killGroup(pid)
		// If the process is stuck, it should not keep the pipes' goroutines too.
		stdout.close()
		stderr.close()
	})
	waitWithoutReaping(pid)
	endedInTime := cancelKill()
	if endedInTime {
		killGroup(pid)
	} else {
		<-killed
	}
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return Exit{}, err
	}
	if !endedInTime {
		return Exit{}, ErrKilled
	}
	state := cmd.ProcessState
	return Exit{Code: state.ExitCode(), Status: state.String(), Stdout: stdout.content(), Stderr: stderr.content()}, nil
}

// killGroup is safe only until the group's leader is reaped. After that, another
// process may be given the same id.
func killGroup(leader int) {
	_ = unix.Kill(-leader, unix.SIGKILL) // fails only if there is nothing to kill
}

// waitWithoutReaping returns once a child has ended, and leaves its id reserved.
func waitWithoutReaping(pid int) {
	for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
}
