//go:build unix

package maintain

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// shellCommand gives the shell a session of its own, and so a process group of its own. In a
// mere group, a program that asks for a password at the terminal would hang instead of failing.
func shellCommand(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// stopProcessGroup asks the shell and all that it has started to stop, and kills what is left after killDelay.
func stopProcessGroup(shell *os.Process) error {
	group := -shell.Pid
	if err := syscall.Kill(group, syscall.SIGTERM); err != nil {
		return os.ErrProcessDone
	}
	for deadline := time.Now().Add(killDelay); time.Now().Before(deadline); time.Sleep(killDelay / 200) {
		if syscall.Kill(group, 0) != nil {
			return nil
		}
	}
	_ = syscall.Kill(group, syscall.SIGKILL) // it fails only if the last of them has just ended
	return nil
}
