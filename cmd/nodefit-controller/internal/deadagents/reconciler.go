package deadagents

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/metrics"
	"nodefit.io/nodefit/cmd/nodefit-controller/internal/slim"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

const (
	// workers is how many nodes are marked at once.
	workers = 8
	// maxCatchUp is longer than an agent waits between two tries at an API server that is away.
	maxCatchUp = 30 * time.Second
	// A write that fails is tried again after a delay that grows from firstRetry to lastRetry.
	firstRetry = 100 * time.Millisecond
	lastRetry  = 20 * time.Second
)

type reconciler struct {
	cache client.Reader
	live  *cluster.Client
	after time.Duration
	// firstMark is the earliest that this leader marks any node.
	firstMark func() time.Time

	mu    sync.Mutex
	nodes map[string]nodeState
}

type nodeState struct {
	timers
	marked bool
}

// Setup adds the job to a manager, unless it is switched off.
func Setup(mgr manager.Manager, live *cluster.Client, config Config) error {
	if !config.Enabled {
		return nil
	}
	r := &reconciler{cache: mgr.GetCache(), live: live, after: config.After, nodes: map[string]nodeState{}}
	// The cause of a new leader may be that the API server was away. No agent's pod
	// is ready then, and heartbeats are late, so let the agents catch up first.
	r.firstMark = sync.OnceValue(func() time.Time { return time.Now().Add(min(config.After/3, maxCatchUp)) })
	metrics.New.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "silent_agents", Help: "Nodes with conditions that are Unknown because their agent is dead. Only the leader counts them.",
	}, r.countMarked)
	return builder.ControllerManagedBy(mgr).Named("deadagents").
		For(&corev1.Node{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(nodeOfPod)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, lastRetry),
		}).
		Complete(r)
}

func nodeOfPod(_ context.Context, pod client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: pod.(*corev1.Pod).Spec.NodeName}}}
}

// Reconcile makes no request unless one of the node's timers has run out.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	firstMark := r.firstMark()
	var node corev1.Node
	if err := r.cache.Get(ctx, request.NamespacedName, &node); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	n := fleet.Read(&node)
	if !n.Reported() { // or the Node is gone
		r.forget(request.Name)
		return reconcile.Result{}, nil
	}
	pods, err := slim.AgentPods(ctx, r.cache, n.Name)
	if err != nil {
		return reconcile.Result{}, err
	}

	state := r.load(n.Name)
	defer func() { r.store(n.Name, state) }()
	state.observe(time.Now(), n, pods, r.after)
	_, state.marked = n.SilentCondition()
	for t := state.next(); t != nil; t = state.next() {
		if wait := max(time.Until(t.due), time.Until(firstMark)); wait > 0 {
			return reconcile.Result{RequeueAfter: wait}, nil
		}
		switch err := mark(ctx, r.live, n, t.why); {
		case errors.Is(err, errCacheBehind), apierrors.IsNotFound(err):
			return reconcile.Result{}, nil // the change is on its way, and will wake us
		case err != nil:
			return reconcile.Result{}, fmt.Errorf("turn the conditions of node %s Unknown: %w", n.Name, err)
		}
		t.spent = true
	}
	return reconcile.Result{}, nil
}

func (r *reconciler) load(node string) nodeState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nodes[node]
}

func (r *reconciler) store(node string, state nodeState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes[node] = state
}

func (r *reconciler) forget(node string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.nodes, node)
}

func (r *reconciler) countMarked() (count float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, state := range r.nodes {
		if state.marked {
			count++
		}
	}
	return count
}
