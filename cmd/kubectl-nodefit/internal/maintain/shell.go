package maintain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
)

const (
	// killDelay is how long a command has between being asked to stop and being killed.
	killDelay = 10 * time.Second
	// maxLine is the length at which a line of the command's output is broken.
	maxLine = 4096
)

// A Shell is a maintenance.Command that runs the value of --run on this machine, once for each node.
type Shell struct {
	script  string
	timeout time.Duration
	output  func(node, line string)

	// ctx and cancel stop every command.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	mu      sync.Mutex
	results map[string]*result
}

// A result has err once ended is closed.
type result struct {
	ended chan struct{}
	err   error
}

// NewShell returns a Shell whose commands are stopped when ctx ends. The caller must call Stop.
func NewShell(ctx context.Context, script string, timeout time.Duration, output func(node, line string)) *Shell {
	ctx, cancel := context.WithCancel(ctx)
	return &Shell{script: script, timeout: timeout, output: output, ctx: ctx, cancel: cancel, results: map[string]*result{}}
}

// Stop ends the commands that are still running, and waits until they are gone.
func (s *Shell) Stop() {
	s.cancel()
	s.running.Wait()
}

// Prepare implements maintenance.Command.
func (*Shell) Prepare(context.Context, *corev1.Node, fleet.Maintenance) (string, error) {
	return maintenance.LocalWork, nil
}

// Run implements maintenance.Command.
func (s *Shell) Run(_ context.Context, node, _ string) (done bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.results[node]
	if r == nil {
		r = &result{ended: make(chan struct{})}
		s.results[node] = r
		s.running.Go(func() {
			defer close(r.ended)
			r.err = s.run(node)
		})
	}
	select {
	case <-r.ended:
		return r.err == nil, r.err
	default:
		return false, nil
	}
}

// run blocks until the command ends. The node's name goes in the environment,
// and never into the script, where the shell would interpret it.
func (s *Shell) run(node string) error {
	limited, cancel := context.WithTimeout(s.ctx, s.timeout)
	defer cancel()
	cmd := shellCommand(limited, s.script)
	output := &lineWriter{emit: func(line string) { s.output(node, line) }}
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "NODE="+node), output, output, killDelay
	var stopped bool
	cmd.Cancel = func() error {
		stopped = true
		return stopProcessGroup(cmd.Process)
	}

	err := cmd.Run()
	output.flush()
	switch {
	case stopped && s.ctx.Err() == nil:
		return fmt.Errorf("the command was stopped after %s (--run-timeout)", s.timeout)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // that error means success, with a child left in the background
		return fmt.Errorf("the command failed: %w", err)
	}
	return nil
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
