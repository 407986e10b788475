package maintain

import (
	"context"
	"os"
	"os/exec"
	"strconv"
)

func shellCommand(ctx context.Context, script string) *exec.Cmd {
	return exec.CommandContext(ctx, "cmd", "/C", script)
}

// stopProcessGroup kills the shell and all that it has started.
func stopProcessGroup(shell *os.Process) error {
	ctx, cancel := context.WithTimeout(context.Background(), killDelay)
	defer cancel()
	return exec.CommandContext(ctx, "taskkill", "/T", "/F", "/PID", strconv.Itoa(shell.Pid)).Run()
}
