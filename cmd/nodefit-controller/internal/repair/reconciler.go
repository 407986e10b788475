package repair

import (
	"context"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// busyInterval is the pause between two rounds while a repair is under way, and the least after a Node's change.
	busyInterval = time.Second
	// waitingInterval is the pause while some node waits. Such a round reads only the cache.
	waitingInterval = 5 * time.Second
)

// owner is that of every node under repair. Only one replica leads, so it needs no id.
var owner = fleet.Owner{Kind: fleet.ByRepair}

// A reconciler looks at the whole fleet in each round, since the limits and the stops are about all of it.
type reconciler struct {
	config    Config
	cache     client.Reader
	live      *cluster.Client
	namespace string

	// passes has the nodes that are under repair.
	passes map[string]*maintenance.Pass
	// memos has what is known of the nodes that wait.
	memos map[string]*memo
}

// Setup adds the job to a manager, unless it is switched off. Config.ReadFiles must have been called.
func Setup(mgr manager.Manager, live *cluster.Client, config Config, namespace string) error {
	if !config.Enabled {
		return nil
	}
	startMetrics()
	r := &reconciler{
		config: config, cache: mgr.GetCache(), live: live, namespace: namespace,
		passes: map[string]*maintenance.Pass{}, memos: map[string]*memo{},
	}
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	wake := func(q queue, node client.Object) {
		if view(node.(*corev1.Node)).matters() {
			q.AddAfter(reconcile.Request{}, busyInterval)
		}
	}
	return builder.ControllerManagedBy(mgr).Named("repair").Watches(&corev1.Node{}, handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { wake(q, e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { wake(q, e.ObjectNew) },
	}).Complete(r)
}

// Reconcile is one round. An error on one node is logged, and that node is tried again later.
func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var nodes corev1.NodeList
	if err := r.cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	s := newSurvey(r.config, nodes.Items, time.Now())
	r.forgetAllBut(s.nodes)
	var ended bool
	if r.config.Mode == nodeapi.Enforce {
		r.takeUp(ctx, s)
		ended = r.advance(ctx)
		r.sendTickets(ctx, s)
	}
	// A repair that has just ended may be the failure that calls for a stop, and the survey is older.
	if !ended {
		r.considerAll(ctx, s)
	}
	r.publishMetrics(s)
	switch {
	case ended, len(r.passes) > 0:
		return reconcile.Result{RequeueAfter: busyInterval}, nil
	case len(s.nodes) > 0:
		return reconcile.Result{RequeueAfter: waitingInterval}, nil
	}
	return reconcile.Result{}, nil
}

func (r *reconciler) worker(node string) *maintenance.Worker {
	return maintenance.NewWorker(r.live, node, owner, func(e maintenance.Event) {
		slog.Info(string(e.Kind), "job", "repair", "node", node, "message", e.Message)
	})
}

func logError(ctx context.Context, node, doing string, err error) {
	if err != nil && ctx.Err() == nil && !maintenance.IsLost(err) {
		slog.Error("cannot "+doing, "node", node, "err", err)
	}
}
