package check

import (
	"context"
	"slices"
	"time"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/internal/runner"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// A Session keeps probes running between looks, so that each record of the kernel log is
// judged once. Only one goroutine at a time may use it.
type Session struct {
	host   *host.Host
	runner *runner.Runner
	probes int
}

// Start builds the named probes, or all of them if none is named.
func Start(ctx context.Context, env probes.Env, cfg *config.Config, only []string) *Session {
	list := slices.DeleteFunc(cfg.Entries(), func(p probeconf.Entry) bool { return !isChosen(only, p.Name) })
	r := runner.New(ctx, env)
	r.Configure(list, func(string) host.Position { return host.Position{} })
	return &Session{host: env.Host, runner: r, probes: len(list)}
}

// Look checks every probe once, and gives the judge all that was found since the last look.
func (s *Session) Look(ctx context.Context, judge runner.Judge) error {
	l := look{Judge: judge, began: s.host.Uptime(), checked: map[string]bool{}}
	for s.runner.Poll(l); len(l.checked) < s.probes; s.runner.Poll(l) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		select {
		case <-time.After(s.runner.Launch(l)):
		case <-s.runner.Ready():
		case <-ctx.Done():
		}
	}
	return nil
}

// Stop ends the probes.
func (s *Session) Stop() { s.runner.Stop() }

// A look lets each probe be checked once.
type look struct {
	runner.Judge
	began   time.Duration
	checked map[string]bool
}

func (l look) Advise(probe string) verdict.Advice {
	return verdict.Advice{Paused: l.checked[probe], Due: true, Request: l.Judge.Advise(probe).Request}
}

func (l look) Record(r verdict.Report, took time.Duration) {
	// A check left over from a look that was cut short may have missed what happened since.
	if r.Started >= l.began {
		l.checked[r.Probe] = true
	}
	l.Judge.Record(r, took)
}
