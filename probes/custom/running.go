package custom

import (
	"context"
	"fmt"
	"maps"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// lateness is how long after its context ends a check may take to return.
const lateness = host.KillWait + 50*time.Millisecond

var errCheckHangs = fmt.Errorf("one of its checks gives %w", host.ErrHung)

// A runningCheck runs one of a probe's checks, so that if it hangs the others are still judged.
type runningCheck struct {
	probes.Probe
	call host.Call[probes.Result]
	// started says that the call is from the probe's present check, and not from an earlier one.
	started bool
	// late holds the events and memories of an answer that came after its check had ended. A
	// log file's matches are read only once, so they must not be lost.
	late probes.Result
}

// start begins the check, unless it still hangs from last time.
func (c *runningCheck) start(ctx context.Context, req probes.Request) {
	answer, _ := c.call.Collect()
	c.late = probes.Result{Memories: answer.Value.Memories}
	for _, f := range answer.Value.Findings {
		if f.Reason.Clears != probes.ByRecovery {
			c.late.Add(f)
		}
	}
	c.started = c.call.Start(func() (probes.Result, error) { return c.Check(ctx, req) }, nil)
}

// await returns the outcome of the check that start began, or an error if ctx ends first.
func (c *runningCheck) await(ctx context.Context) (probes.Result, error) {
	if !c.started || c.call.Wait(ctx) != nil {
		return c.late, errCheckHangs
	}
	answer, _ := c.call.Collect()
	result := answer.Value
	result.Add(c.late.Findings...)
	if c.late.Memories != nil {
		maps.Copy(c.late.Memories, result.Memories)
		result.Memories = c.late.Memories
	}
	return result, answer.Err
}

// outlasting returns a context that ends lateness after ctx does.
func outlasting(ctx context.Context) (context.Context, context.CancelFunc) {
	waiting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(lateness, cancel) })
	return waiting, func() { stop(); cancel() }
}
