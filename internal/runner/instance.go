package runner

import (
	"context"
	"errors"
	"sync/atomic"

	"nodefit.io/nodefit/internal/contain"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// An instance builds a probe, and then runs its Watch and its follower until it is stopped.
type instance struct {
	// ctx ends when stop is called. The probe's checks run under it too.
	ctx  context.Context
	stop context.CancelFunc
	// life runs for as long as any of that does.
	life   host.Call[struct{}]
	result atomic.Pointer[builtProbe]
}

// A builtProbe is zero until the probe's constructor has returned.
type builtProbe struct {
	probe probes.Probe
	// follower is nil if the probe does not read the kernel log.
	follower *follower
}

// startInstance returns at once. wake asks for an early check.
func startInstance(ctx context.Context, env probes.Env, builder probes.Builder, m *matcher, feed *logFeed, wake func()) *instance {
	in := &instance{}
	in.ctx, in.stop = context.WithCancel(ctx)
	background(&in.life, func() {
		built := builtProbe{probe: build(env, builder)}
		if reader, ok := built.probe.(probes.LogReader); ok {
			built.follower = newFollower(m, reader, feed)
		}
		in.result.Store(&built)
		feed.signal()
		if in.ctx.Err() != nil {
			return
		}

		var watching contain.Group
		defer watching.Wait()
		if watcher, ok := built.probe.(probes.Watcher); ok {
			// If Watch panics or hangs, the probe is still checked at its interval.
			watching.Go(func() { watcher.Watch(in.ctx, wake) })
		}
		if built.follower != nil {
			built.follower.run(in.ctx)
		}
	})
	return in
}

// built may be called on a nil instance.
func (in *instance) built() builtProbe {
	if in != nil {
		if built := in.result.Load(); built != nil {
			return *built
		}
	}
	return builtProbe{}
}

func build(env probes.Env, builder probes.Builder) (probe probes.Probe) {
	if err := contain.Call(func() { probe = builder.Build(env) }); err != nil {
		return unbuiltProbe{err}
	}
	if probe == nil {
		return unbuiltProbe{errors.New("the probe's constructor returned nil")}
	}
	return probe
}

// An unbuiltProbe stands in for a probe whose constructor failed. Every check fails with that error.
type unbuiltProbe struct{ err error }

func (p unbuiltProbe) Check(context.Context, probes.Request) (probes.Result, error) {
	return probes.Result{}, p.err
}
