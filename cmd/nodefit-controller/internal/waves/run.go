package waves

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/events"
	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/nodejob"
	"nodefit.io/nodefit/internal/wave"
)

// maxListed is how many of the nodes under way a status names, so that it fits in its ConfigMap.
const maxListed = 200

// A run is a wave as this process has loaded it. A new one can be loaded from the cluster at any moment.
type run struct {
	*wave.Run
	name    string
	created time.Time
	resumes int
	// doneBefore counts the nodes that were done when it was loaded.
	doneBefore int
	// halt is why the wave has halted, or "".
	halt  string
	state wave.State
	ended time.Time
}

func load(ctx context.Context, live *cluster.Client, namespace string, d *wave.Detached) (*run, error) {
	targets, err := d.ReadTargets(ctx, live)
	if err != nil {
		return nil, err
	}
	remaining, failures, err := d.Remaining(targets)
	if err != nil {
		return nil, err
	}
	jobs := nodejob.Runner{Client: live, Namespace: namespace, Template: d.Job, Timeout: d.Spec.CommandTimeout}
	if err := jobs.Check(ctx, fleet.ByWave); apierr.IsTransient(err) {
		return nil, err
	} else if err != nil {
		failures = append(failures, err)
	}
	r := &run{name: wave.NameOf(d.Spec.Reason), created: d.Created, resumes: d.Resumes, doneBefore: len(remaining.Done), state: d.Status.State}
	switch {
	case d.Status.State == wave.Halted && d.Status.Resumes == d.Resumes: // even if someone has since released the failed node
		r.halt = d.Status.Message
	case len(failures) > 0:
		r.halt = nodeapi.Clean(failures[0].Error())
	}
	// The run outlives this call, and its context.
	background := context.WithoutCancel(ctx)
	r.Run = remaining.Start(live, wave.OwnerOf(d.Spec.Reason), jobs, func(e maintenance.Event) { r.tell(background, live, e) })
	return r, nil
}

// isFor reports whether the run was loaded from this wave, and nobody has resumed it since.
func (r *run) isFor(d *wave.Detached) bool {
	return r.created.Equal(d.Created) && r.resumes == d.Resumes
}

func (r *run) tell(ctx context.Context, live *cluster.Client, e maintenance.Event) {
	if e.Kind == maintenance.Failed {
		events.Warning(ctx, live, e.Node, "WaveHalted", "the wave "+r.name+" has halted here: "+e.Error)
	} else {
		slog.Info(string(e.Kind), "wave", r.name, "node", e.Node, "message", e.Message)
	}
}

// step does what the wave's order allows, and returns how it then stands.
func (r *run) step(ctx context.Context, d *wave.Detached) wave.Status {
	r.Hold = r.halt != "" || d.Wanted != wave.Running
	over := r.Step(ctx)
	if r.halt == "" && len(r.Failures) > 0 {
		r.halt = nodeapi.Clean(r.Failures[0].Error())
	}
	s := wave.Status{Done: r.doneBefore + len(r.Finished), Queued: len(r.Queued()), UnderWay: r.describeNodes(), Resumes: r.resumes}
	switch {
	case d.Wanted == wave.Cancelled && len(s.UnderWay) > 0:
		s.State, s.Queued = wave.Cancelling, 0
	case d.Wanted == wave.Cancelled:
		s.State, s.Queued = wave.Cancelled, 0
	case r.halt != "":
		s.State, s.Message = wave.Halted, r.halt
	case over:
		s.State = wave.Complete
	case d.Wanted != wave.Running:
		s.State = wave.Paused
	default:
		if s.State = wave.Running; len(r.Waits()) > 0 {
			s.Message = "the next node waits for " + maintenance.DescribeWaits(r.Waits())
		}
	}
	if s.State != r.state {
		slog.Info("the wave is "+string(s.State), "wave", r.name, "done", s.Done, "message", s.Message)
		r.state, r.ended = s.State, time.Now().UTC().Truncate(time.Second)
	}
	if s.State.IsOver() {
		s.Ended = r.ended
	}
	return s
}

// describeNodes returns nil if no node is under way.
func (r *run) describeNodes() (nodes map[string]string) {
	underWay := r.UnderWay()
	names := slices.Sorted(maps.Keys(underWay))
	for _, name := range names[:min(len(names), maxListed)] {
		if nodes == nil {
			nodes = map[string]string{}
		}
		nodes[name] = nodeapi.Clean(underWay[name])
	}
	return nodes
}
