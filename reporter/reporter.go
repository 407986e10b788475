// Package reporter is the agent's only link to the API server. It watches one
// Node, writes the difference between that and the latest plan, and serves the
// agent's metrics.
//
// A plan is the part of the Node that is ours, as it should be. A sync is one
// pass that brings the Node in line with the plan. Decisions are kept apart from
// requests, and take the time as an argument:
//
//	Decides                                           Makes the requests
//	editor, diff, writeBackoff, writeRate, heartbeat  sync.go
//	budget, claim, occupancy, placeInLine             budgetsync.go, attempt.go, headstart.go
//	deviceTaints                                      rulesync.go
//	eventHistory                                      events.go
package reporter

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
)

// A Reporter publishes plans on one Node. Only Run and the methods of
// probes.Cluster wait for the API server.
type Reporter struct {
	api             clients
	name, namespace string
	inPod           bool

	nodes    *watchCache[*corev1.Node, *corev1.Node]
	csiNodes *watchCache[*storagev1.CSINode, []string]
	pods     *watchCache[*corev1.Pod, probes.Pod]
	slices   *watchCache[*resourcev1.ResourceSlice, deviceSlice]
	// starts carries watches for Run to start. It has room for all four, so a send never blocks.
	starts chan func(context.Context)

	plan   atomic.Pointer[verdict.Plan]
	events chan verdict.Event
	// alerts is a second queue, for the Event that reports a flood. That flood may have filled the first.
	alerts chan verdict.Event
	// wake starts a sync, and changes tells the agent that the Node has changed.
	wake    signal
	changes signal

	mu     sync.Mutex
	status Status
}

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
		slices:    newWatchCache(api.resource.rest, "resourceslices", "spec.nodeName", node, &resourcev1.ResourceSlice{}, readSlice).optional(),
		starts:    make(chan func(context.Context), 4),
		events:    make(chan verdict.Event, eventQueueSize),
		alerts:    make(chan verdict.Event, 1),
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

// Run keeps the Node up to date until ctx ends. It removes nothing when it stops.
func (r *Reporter) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	defer r.nodes.listen(func() { r.wake.notify(); r.changes.notify() })()
	defer r.slices.listen(r.wake.notify)()
	startWatch(r, r.nodes)
	running.Go(func() { r.writeEvents(ctx, r.events) })
	running.Go(func() { r.writeEvents(ctx, r.alerts) })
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

// keepInSync runs a sync whenever the plan or the Node changes, or a timer is due.
func (r *Reporter) keepInSync(ctx context.Context) {
	var s *syncer
	retry := backoff{initial: 200 * time.Millisecond, limit: 20 * time.Second}
	for ctx.Err() == nil {
		var next time.Time
		wake := r.wake
		plan, node := r.plan.Load(), r.node()
		// Wait for a plan that was made for this Node object. Any other was made
		// without seeing its join taint.
		if plan != nil && node != nil && plan.NodeUID == string(node.UID) {
			if s == nil || s.uid != node.UID {
				s = r.newSyncer(node)
			}
			var err error
			if next, err = s.sync(ctx, plan); err == nil {
				retry.reset()
			} else if ctx.Err() == nil {
				// Ignore wake-ups during this wait, or a flapping probe would flood an API
				// server that is already in trouble.
				next, wake = time.Now().Add(retry.next(err)), nil
			}
			s.recordSync(plan, err)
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
