package maintain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	// killDelay is how long a command has between being asked to stop and being killed.
	killDelay = 10 * time.Second
	// maxLine is the length at which a line of the command's output is broken.
	maxLine = 4096
)

// A shellCommand is the value of --run. It is a maintenance.Command that runs on this machine.
type shellCommand struct {
	script  string
	timeout time.Duration
	output  func(node, line string)
}

// Run blocks until the command ends. The node's name goes in the environment,
// and never into the script, where the shell would interpret it.
func (c shellCommand) Run(ctx context.Context, node string) (done bool, err error) {
	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	cmd := exec.CommandContext(limited, "sh", "-c", c.script)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if runtime.GOOS == "windows" {
		cmd = exec.CommandContext(limited, "cmd", "/C", c.script)
	}
	output := &lineWriter{emit: func(line string) { c.output(node, line) }}
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "NODE="+node), output, output, killDelay

	err = cmd.Run()
	output.flush()
	switch {
	case limited.Err() != nil && ctx.Err() == nil:
		return false, fmt.Errorf("the command was stopped after %s (--run-timeout)", c.timeout)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // that error means success, with a child left in the background
		return false, fmt.Errorf("the command failed: %w", err)
	}
	return true, nil
}

// A lineWriter passes on whole lines only, so that the output of several nodes' commands does not mix.
type lineWriter struct {
	emit    func(string)
	partial bytes.Buffer
}

func (l *lineWriter) Write(p []byte) (int, error) {
	for _, b := range p {
		if b == '\n' || b == '\r' || l.partial.Len() == maxLine {
			l.flush()
		}
		if b != '\n' && b != '\r' {
			l.partial.WriteByte(b)
		}
	}
	return len(p), nil
}

func (l *lineWriter) flush() {
	if l.partial.Len() > 0 {
		l.emit(strings.ReplaceAll(l.partial.String(), "\t", "    "))
		l.partial.Reset()
	}
}
