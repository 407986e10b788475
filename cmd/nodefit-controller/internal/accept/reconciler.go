package accept

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

const (
	// busyInterval is the pause between two rounds while a node is tested, and the least after a Node's change.
	busyInterval = time.Second
	// idleInterval is the longest pause while retests are on. Such a round reads only the cache.
	idleInterval = 30 * time.Second
	// parallelSteps is how many nodes send their requests at the same time.
	parallelSteps = 16
	// stepsPerRound bounds the requests for the nodes that take no pods. The others are never put off.
	stepsPerRound = 10
)

// A reconciler looks at the whole fleet in each round, since the limit and the peers are of all of it.
type reconciler struct {
	config    Config
	cache     client.Reader
	live      *cluster.Client
	namespace string

	// entries has what is known of every node, and runs has those that are being tested.
	entries map[string]*entry
	runs    map[string]*runState
	// newFigures is set when a run has ended, until the nodes with too few peers have been looked at again.
	newFigures bool
}

// An entry is the little that a round needs of a cached Node. It is decoded once for each version.
type entry struct {
	version string
	need    need
	demand  string
	tried   time.Time
	// toldOfWait is set if the record already says that the demand waits.
	toldOfWait  bool
	awaitsPeers bool

	// since is when the need arose, and nextLook when a node that could not start is tried again.
	since, nextLook time.Time
}

// Setup adds the job to a manager, unless it is switched off. Config.ReadFiles must have been called.
func Setup(mgr manager.Manager, live *cluster.Client, config Config, namespace string) error {
	if !config.Enabled {
		return nil
	}
	startCounters()
	r := &reconciler{
		config: config, cache: mgr.GetCache(), live: live, namespace: namespace,
		entries: map[string]*entry{}, runs: map[string]*runState{}, newFigures: true,
	}
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	wake := func(q queue) { q.AddAfter(reconcile.Request{}, busyInterval) }
	return builder.ControllerManagedBy(mgr).Named("acceptance").Watches(&corev1.Node{}, handler.Funcs{
		CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { wake(q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			if !maps.Equal(e.ObjectOld.GetAnnotations(), e.ObjectNew.GetAnnotations()) {
				wake(q)
			}
		},
	}).Complete(r)
}

// Reconcile is one round. An error on one node is logged, and that node is tried again later.
func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var nodes corev1.NodeList
	if err := r.cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	r.updateEntries(nodes.Items, time.Now())
	peers := sync.OnceValue(func() peerIndex {
		index := peerIndex{}
		for i := range nodes.Items {
			index.add(fleet.Read(&nodes.Items[i]))
		}
		return index
	})
	if r.newFigures {
		r.newFigures = r.judgeEarlyNodes(ctx, nodes.Items, peers)
	}
	r.advanceAll(ctx, peers)
	waiting := r.startAll(ctx, time.Now())
	nodesByState.WithLabelValues("waiting").Set(float64(waiting))
	nodesByState.WithLabelValues("testing").Set(float64(len(r.runs)))
	switch {
	case len(r.runs) > 0, r.newFigures:
		return reconcile.Result{RequeueAfter: busyInterval}, nil
	case waiting > 0:
		return reconcile.Result{RequeueAfter: lookAgain}, nil
	case r.config.Retest.Every > 0:
		return reconcile.Result{RequeueAfter: min(idleInterval, max(busyInterval, r.config.Retest.Every/10))}, nil
	}
	return reconcile.Result{}, nil
}

// updateEntries also finds the runs that an earlier leader began.
func (r *reconciler) updateEntries(nodes []corev1.Node, now time.Time) {
	entries := make(map[string]*entry, len(nodes))
	for i := range nodes {
		node, old := &nodes[i], r.entries[nodes[i].Name]
		if old != nil && old.version == node.ResourceVersion {
			entries[node.Name] = old
			continue
		}
		v := viewOf(node)
		e := &entry{
			version: node.ResourceVersion, need: v.need(), demand: v.agent.Demand.ID, tried: v.record.Tried, since: now,
			toldOfWait: v.record.WaitsFor == v.agent.Demand.ID, awaitsPeers: awaitsPeers(v.record.Result),
		}
		if e.need == retestNeed && len(r.config.testsFor(node)) == 0 {
			e.need = noNeed
		}
		if old != nil && old.need == e.need && old.demand == e.demand {
			e.since, e.nextLook = old.since, old.nextLook
		} else if old != nil && e.need == retestNeed { // it may just have given way to a pod
			e.nextLook = now.Add(min(r.config.Retest.Every/10, lookAgainAtMost))
		}
		if v.record.Run != nil && r.runs[node.Name] == nil {
			r.runs[node.Name] = &runState{}
		}
		r.newFigures = r.newFigures || old != nil && !old.tried.Equal(e.tried)
		entries[node.Name] = e
	}
	r.entries = entries
}

// advanceAll takes the runs one step further: those that must give way to a pod, and the others in turn.
func (r *reconciler) advanceAll(ctx context.Context, peers func() peerIndex) {
	var group errgroup.Group
	group.SetLimit(parallelSteps)
	pause := busyInterval * time.Duration(len(r.runs)/stepsPerRound)
	for node, state := range r.runs {
		if !state.takesPods && time.Since(state.stepped) < pause {
			continue
		}
		state.stepped = time.Now()
		group.Go(func() error {
			logError(ctx, node, "carry on with the tests", r.advance(ctx, node, state, peers))
			return nil
		})
	}
	_ = group.Wait()
	maps.DeleteFunc(r.runs, func(_ string, state *runState) bool { return state.over })
}

func logError(ctx context.Context, node, doing string, err error) {
	if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) {
		slog.Error("cannot "+doing, "node", node, "err", err)
	}
}
