package agent

import (
	"context"
	"log/slog"
	"os"
	"time"
)

const (
	watchdogInterval = time.Minute
	// watchdogLimit is more than one because a process that was suspended looks stuck as it resumes.
	watchdogLimit = 3
)

// watchdog calls exit if alive fails watchdogLimit times in a row, so that the kubelet or systemd
// starts a new agent. It takes the place of a liveness probe, which would reach the agent through
// the loopback interface or the container runtime, and so restart it for a fault of the node's.
func watchdog(ctx context.Context, alive func() error, exit func(code int)) {
	ticker := time.NewTicker(watchdogInterval)
	defer ticker.Stop()
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := alive()
		if err == nil {
			failures = 0
			continue
		}
		failures++
		if failures == watchdogLimit {
			slog.Error("the agent is stuck, and exits to be started again", "err", err)
			exit(1)
			return
		}
	}
}

// exitAfterLogging gives the last lines of the log, which are queued, time to be written.
func exitAfterLogging(code int) {
	time.Sleep(time.Second)
	os.Exit(code)
}
