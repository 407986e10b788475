package verdict

import (
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// shutdownWait is the longest that gates stay pending for a shutdown. It may have been
// cancelled without the agent noticing.
const shutdownWait = 10 * time.Minute

// SetHostShuttingDown records whether the host says that it is shutting down.
func (e *Engine) SetHostShuttingDown(down bool) { e.hostShuttingDown = down }

// updateShutdown makes every gate pending when a shutdown begins, so that the node is still
// tainted when it boots again. After shutdownWait, state.Shutdown stays set until the signal
// ends, so that one signal causes only one wait.
func (e *Engine) updateShutdown(now Moment) {
	down := e.hostShuttingDown || e.node.ShutdownOf != "" && e.node.ShutdownOf == e.state.BootID
	switch s := &e.state; {
	case down && s.Shutdown == 0 && e.mode() == nodeapi.Enforce:
		s.Shutdown = now.Uptime + shutdownWait
		for _, g := range s.Gates {
			g.PendingBefore, g.UnknownBefore = g.timePending(now.Uptime), g.timeUnknown(now.Uptime)
			g.makePending(now.Uptime, now.Uptime)
		}
		e.sawShutdownSignal = true
		e.addEvent(Normal, "ShuttingDown", "every gate is pending, so that the node comes back gated")
	case down:
		e.sawShutdownSignal = true
	case s.Shutdown != 0 && (e.sawShutdownSignal || now.Uptime >= s.Shutdown):
		// The shutdown was cancelled. A process that never saw the signal cannot know
		// that, so it waits until the time is up.
		s.Shutdown = 0
		e.sawShutdownSignal = false
	}
}

// shuttingDown reports whether the gates are waiting for the host to go down.
func (e *Engine) shuttingDown(now Moment) bool { return now.Uptime < e.state.Shutdown }
