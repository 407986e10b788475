// Package burn puts a machine under load, to find what passive probes cannot: a part that is slow,
// or that gives wrong results. Each test has a package of its own, and tests.go lists them.
package burn

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/passive"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes"
)

const (
	// maxSettle is the pause before the last look, if the run is long enough to afford it. ECC
	// counters are polled each second, and a spell of throttling is counted only once it is over.
	maxSettle = 2 * time.Second
	// lastLookGrace is how long the probes still get once the run has been interrupted.
	lastLookGrace = 700 * time.Millisecond
)

// Run runs the chosen tests one after another, with the probes watching. If ctx ends it returns
// soon, with what was found so far. It writes no progress after it has returned.
func Run(ctx context.Context, env probes.Env, cfg *config.Config, opts Options, progress Progress) testreport.Report {
	return run(ctx, env, cfg, opts, progress, opts.choose(tests))
}

func run(ctx context.Context, env probes.Env, cfg *config.Config, opts Options, progress Progress, chosen []test) testreport.Report {
	watch := passive.Start(ctx, env, cfg)
	in := input{Options: opts, host: env.Host, inventory: watch.Inventory()}

	underLoad, endLoad := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() { watch.Follow(underLoad) })
	var results []testreport.Test
	end := time.Now().Add(opts.Duration)
	for i, t := range chosen {
		in.share = shareOf(opts.Duration, time.Until(end), len(chosen), i)
		if ctx.Err() != nil {
			results = append(results, couldNotTest(t, fmt.Sprint("it was not started: ", context.Cause(ctx))))
			continue
		}
		stop := progress.show(fmt.Sprintf("Testing %s (%d of %d)", t.name, i+1, len(chosen)), in.share)
		results = append(results, runOne(ctx, t, in))
		stop()
	}
	select {
	case <-time.After(min(maxSettle, opts.Duration/10)):
	case <-ctx.Done():
	}
	endLoad()
	following.Wait()

	lastLook, cancel := withGrace(ctx, lastLookGrace)
	defer cancel()
	return testreport.New(append(results, watch.Finish(lastLook))...)
}

// shareOf divides the time that is left among the tests that are. However long the earlier ones
// took, a test gets half of an even share.
func shareOf(total, left time.Duration, tests, done int) time.Duration {
	return max(left/time.Duration(tests-done), total/time.Duration(2*tests))
}

func runOne(ctx context.Context, t test, in input) testreport.Test {
	var err error
	// Free memory and limits may have changed during the tests before.
	if in.machine, err = machine.Read(in.host); err != nil {
		return couldNotTest(t, err.Error())
	}
	result := t.run(ctx, in)
	if result.Status == nodeapi.Absent && slices.Contains(in.Tests, t.name) {
		return couldNotTest(t, "it was asked for, but the machine has nothing of the kind")
	}
	return result
}

func couldNotTest(t test, why string) testreport.Test {
	result := testreport.Test{Name: t.name}
	result.Add(testreport.CouldNotTest.On(t.name, "%s", why))
	return result
}

// withGrace returns a context that ends a while after its parent does.
func withGrace(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })
	return ctx, func() { stop(); cancel() }
}
