package app

import (
	"errors"
	"fmt"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// becomeInit returns at once, unless this is the first process of a container.
// The orphans of commands then become its children, and stay zombies until it
// waits for them. Waiting for any child would steal the exit statuses that
// os/exec is waiting for, so the program starts itself again, and this process
// does nothing but reap and pass on signals until that one ends.
func becomeInit() error {
	if os.Getpid() != 1 {
		return nil
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("restart under an init process: %w", err)
	}
	child, err := os.StartProcess(self, os.Args, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return fmt.Errorf("restart under an init process: %w", err)
	}
	go func() { // ends with the process
		for s := range signals {
			_ = child.Signal(s) // fails only once the child has ended
		}
	}()
	for {
		var status unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, unix.EINTR):
			return fmt.Errorf("wait for the agent: %w", err)
		case pid == child.Pid && status.Signaled():
			os.Exit(128 + int(status.Signal())) // as a shell reports it
		case pid == child.Pid:
			os.Exit(status.ExitStatus())
		}
	}
}
