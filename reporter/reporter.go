// Package reporter is the agent's only link to the API server. It watches one
// Node, writes the difference between that and the latest plan, and serves the
// agent's metrics.
package reporter

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
)

// A Reporter publishes plans on one Node. None of its methods but Run, and
// those of probes.Cluster, waits for the API server.
type Reporter struct {
	api             clients
	name, namespace string
	inPod           bool

	nodes    *watchCache[*corev1.Node, *corev1.Node]
	csiNodes *watchCache[*storagev1.CSINode, []string]
	pods     *watchCache[*corev1.Pod, probes.Pod]
	// starts carries watches for Run to start. It has room for all three, so a send never blocks.
	starts chan func(context.Context)

	plan    atomic.Pointer[verdict.Plan]
	events  chan verdict.Event
	wake    signal
	changes signal

	mu     sync.Mutex
	status Status
}

// Status says how the writing is going.
type Status struct {
	// Plan is the last that was written in full, as far as was allowed.
	Plan *verdict.Plan
	// Err says why the Node is not known to be up to date.
	Err error
	// Withheld is by gate.
	Withheld map[string]nodeapi.Withheld
	// Denied, Contested and Conflicts are entries that are not as planned: the
	// API server refuses them, another writer undoes them, or they are labels
	// that someone else set.
	Denied, Contested, Conflicts []string

	Writes, WriteConflicts, WriteErrors, EventsDropped uint64
}

// lastingRefusal is how many syncs in a row must be refused, which takes ten
// seconds or so, before an Event says so. An API server that is starting
// refuses everyone until it has loaded their roles.
const lastingRefusal = 7

var errStarting = errors.New("nothing has been published yet")

// New returns a Reporter for the named Node, whose budget slots are in namespace.
func New(config *rest.Config, node, namespace string) (*Reporter, error) {
	api, err := newClients(config)
	if err != nil {
		return nil, err
	}
	return &Reporter{
		api:       api,
		name:      node,
		namespace: namespace,
		inPod:     config.BearerTokenFile == podTokenFile,
		nodes:     newWatchCache(api.core.rest, "nodes", "metadata.name", node, &corev1.Node{}, trimNode),
		csiNodes:  newWatchCache(api.storage.rest, "csinodes", "metadata.name", node, &storagev1.CSINode{}, csiDriverNames),
		pods:      newWatchCache(api.core.rest, "pods", "spec.nodeName", node, &corev1.Pod{}, podForProbes),
		starts:    make(chan func(context.Context), 3),
		events:    make(chan verdict.Event, eventQueue),
		wake:      newSignal(),
		changes:   newSignal(),
		status:    Status{Err: errStarting},
	}, nil
}

// Publish replaces the plan.
func (r *Reporter) Publish(plan *verdict.Plan) {
	if r.plan.Swap(plan) != plan {
		r.wake.notify()
	}
}

// Run works until ctx ends, and leaves the Node as it is.
func (r *Reporter) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	defer r.nodes.listen(func() { r.wake.notify(); r.changes.notify() })()
	startWatch(r, r.nodes)
	running.Go(func() { r.writeEvents(ctx) })
	running.Go(func() { r.keepInSync(ctx) })
	for {
		select {
		case run := <-r.starts:
			running.Go(func() { run(ctx) })
		case <-ctx.Done():
			return
		}
	}
}

func (r *Reporter) keepInSync(ctx context.Context) {
	var s *syncer
	retry := backoff{initial: 200 * time.Millisecond, limit: 20 * time.Second}
	for ctx.Err() == nil {
		var next time.Time
		wake := r.wake
		plan, node := r.plan.Load(), r.node()
		// A plan made for another Node, or for none, knows nothing of this one's join taint.
		if plan != nil && node != nil && plan.NodeUID == string(node.UID) {
			if s == nil || s.uid != node.UID {
				s = r.newSyncer(node)
			}
			var err error
			if next, err = s.sync(ctx, plan); err == nil {
				retry.reset()
			} else if ctx.Err() == nil {
				// No news cuts this wait short, or a flapping probe would hammer a sick server.
				next, wake = time.Now().Add(retry.next(err)), nil
			}
			s.conclude(plan, err)
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-wake:
		case <-due:
		case <-ctx.Done():
		}
	}
}

// conclude makes the outcome of a sync visible.
func (s *syncer) conclude(plan *verdict.Plan, err error) {
	withheld := map[string]nodeapi.Withheld{}
	if plan.Summary != nil {
		for _, g := range s.summary(plan).Gates {
			withheld[g.Name] = g.Withheld
		}
	}
	denied, contested, _ := s.writeBackoff.delayed()
	var before error
	s.change(func(status *Status) {
		before = status.Err
		status.Err, status.Withheld = err, withheld
		status.Denied, status.Contested, status.Conflicts = denied, contested, s.conflicts
		if err == nil {
			status.Plan = plan
		}
	})
	switch working := before == nil || errors.Is(before, errStarting); {
	case errors.Is(err, context.Canceled):
	case err == nil && before != nil:
		slog.Info("the Node is up to date", "node", s.name)
	case err != nil && working:
		slog.Warn("cannot write the Node; still trying", "err", err)
	}
	if s.refusals++; !isDenied(err) {
		s.refusals = 0
	} else if s.refusals == lastingRefusal {
		s.RecordEvents(warning("WriteDenied", "nothing can be published: %v", err))
	}
}

func (r *Reporter) change(change func(*Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
}

func (r *Reporter) countWrite(err error) {
	r.change(func(s *Status) {
		switch {
		case err == nil:
			s.Writes++
		case apierrors.IsConflict(err):
			s.WriteConflicts++
		default:
			s.WriteErrors++
		}
	})
}

// Status returns how the writing is going.
func (r *Reporter) Status() Status {
	r.mu.Lock()
	status := r.status
	r.mu.Unlock()
	switch nodes, loaded, err := r.nodes.snapshot(); {
	case err != nil:
		status.Err = err
	case loaded && len(nodes) == 0:
		status.Err = errNoNode
	}
	return status
}
