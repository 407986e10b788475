// Package slots frees the budget's Leases, both slots and tickets, of Nodes
// that are gone or have long been unreachable. It lifts no taint.
package slots

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/metrics"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

const (
	// holderField is the name of the index of Leases by their node.
	holderField = "spec.holderIdentity"
	// rulesetRecheck is the longest between two looks at a fleet whose ruleset keeps a slot from being freed.
	rulesetRecheck = 5 * time.Minute
)

type reconciler struct {
	cache            client.Reader
	live             *cluster.Client
	unreachableAfter time.Duration
	freed            *prometheus.CounterVec
}

// Setup adds the job to a manager, unless it is switched off. The manager's
// cache must hold no Leases but the budget's.
func Setup(ctx context.Context, mgr manager.Manager, live *cluster.Client, config Config) error {
	if !config.Enabled {
		return nil
	}
	r := &reconciler{cache: mgr.GetCache(), live: live, unreachableAfter: config.UnreachableAfter}
	r.freed = metrics.New.NewCounterVec(prometheus.CounterOpts{
		Name: "slots_freed_total", Help: "Slots and tickets that were freed, by whether their node was gone or unreachable.",
	}, []string{"cause"})
	r.freed.WithLabelValues(string(nodeGone))
	r.freed.WithLabelValues(string(nodeUnreachable))
	err := mgr.GetFieldIndexer().IndexField(ctx, &coordinationv1.Lease{}, holderField, func(lease client.Object) []string {
		return []string{holderOf(lease.(*coordinationv1.Lease))}
	})
	if err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).Named("slots").
		For(&coordinationv1.Lease{}).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(r.leasesOf)).
		Complete(r)
}

func holderOf(lease *coordinationv1.Lease) string {
	if lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

func (r *reconciler) leasesOf(ctx context.Context, node client.Object) (requests []reconcile.Request) {
	var leases coordinationv1.LeaseList
	if err := r.cache.List(ctx, &leases, client.MatchingFields{holderField: node.GetName()}); err != nil {
		slog.Warn("cannot find a node's Leases", "node", node.GetName(), "err", err)
	}
	for i := range leases.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&leases.Items[i])})
	}
	return requests
}

// Reconcile makes no request unless the cache says that the Lease may be freed.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	lease := &coordinationv1.Lease{}
	if err := r.cache.Get(ctx, request.NamespacedName, lease); err != nil || holderOf(lease) == "" {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var why cause
	// The cache may be behind, and may not have a new Node yet. So the live Node must agree.
	for _, read := range []func(context.Context, string) (*corev1.Node, error){r.cachedNode, r.live.Node} {
		holder, err := read(ctx, holderOf(lease))
		if apierrors.IsNotFound(err) {
			holder = nil
		} else if err != nil {
			return reconcile.Result{}, fmt.Errorf("read the holder of Lease %s: %w", request, err)
		}
		var due time.Time
		if why, due = whenToFree(lease, holder, r.unreachableAfter); why == "" {
			return reconcile.Result{}, nil
		}
		if wait := time.Until(due); wait > 0 {
			return reconcile.Result{RequeueAfter: wait}, nil
		}
	}
	if why == nodeUnreachable && !isTicket(lease) {
		switch counts, err := r.fleetCountsUnreachable(ctx); {
		case err != nil:
			return reconcile.Result{}, err
		case counts:
			return reconcile.Result{RequeueAfter: min(r.unreachableAfter, rulesetRecheck)}, nil
		}
	}
	return reconcile.Result{}, r.free(ctx, lease, why)
}

func (r *reconciler) cachedNode(ctx context.Context, name string) (*corev1.Node, error) {
	node := &corev1.Node{}
	return node, r.cache.Get(ctx, client.ObjectKey{Name: name}, node)
}

// fleetCountsUnreachable looks at every node, because the holder's own ruleset may
// be out of date: the fleet may have been rolled back while it was away.
func (r *reconciler) fleetCountsUnreachable(ctx context.Context) (bool, error) {
	var nodes corev1.NodeList
	err := r.cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
	return slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return countsUnreachable(fleet.Read(&node)) }), err
}

func (r *reconciler) free(ctx context.Context, lease *coordinationv1.Lease, why cause) error {
	if deleted, err := r.live.DeleteLease(ctx, lease); !deleted {
		return err
	}
	slog.Info("freed a Lease of the budget", "lease", lease.Name, "node", holderOf(lease), "cause", why)
	r.freed.WithLabelValues(string(why)).Inc()
	return nil
}
