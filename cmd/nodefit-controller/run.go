package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimeconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/slim"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/version"
)

const (
	// shutdownLimit leaves time to release the Lease within a pod's usual grace period of 30 seconds.
	shutdownLimit = 15 * time.Second
	// cacheLimit is how long a new leader waits for its caches before it gives up.
	cacheLimit = 5 * time.Minute
)

// run returns nil once the context has ended, and an error if the Lease is lost. The
// process must then exit at once, because another replica may already lead.
func run(ctx context.Context, f flags) error {
	config, err := loadConfig(f.config)
	if err != nil {
		return err
	}
	server, err := findCluster(f.kubeconfig)
	if err != nil {
		return err
	}
	namespace, err := findNamespace(f.namespace)
	if err != nil {
		return err
	}
	slog.Info("starting", "version", version.String(), "namespace", namespace)
	live, err := cluster.New(server)
	if err != nil {
		return err
	}
	mgr, err := newManager(ctx, server, config, namespace)
	if err != nil {
		return fmt.Errorf("connecting to %s: %w", server.Host, err)
	}
	caches := &cacheSignal{}
	if err := mgr.Add(caches); err != nil {
		return err
	}
	if err := servePages(mgr, f.listen, caches); err != nil {
		return err
	}
	if err := setUpReconcilers(ctx, mgr, live, config, namespace); err != nil {
		return err
	}
	return runManager(ctx, mgr, caches)
}

// runManager is mgr.Start, except that it also returns if the context ends before the caches
// are filled. The manager would wait for them for ever, though it holds no Lease yet.
func runManager(ctx context.Context, mgr manager.Manager, caches *cacheSignal) error {
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}
	if !caches.filled.Load() {
		return nil
	}
	return <-stopped
}

// A cacheSignal learns that the caches are filled, because the manager starts it only then.
type cacheSignal struct{ filled atomic.Bool }

func (s *cacheSignal) Start(context.Context) error {
	s.filled.Store(true)
	return nil
}

func (*cacheSignal) NeedLeaderElection() bool { return false }

func newManager(ctx context.Context, server *rest.Config, config Config, namespace string) (manager.Manager, error) {
	lease := config.Leader.LeaseDuration
	mgr, err := manager.New(server, manager.Options{
		Cache:                   slim.CacheOptions(namespace, append(config.Repair.NodeLabels(), config.Acceptance.NodeLabels()...)),
		Controller:              runtimeconfig.Controller{CacheSyncTimeout: cacheLimit},
		Metrics:                 metricsserver.Options{BindAddress: "0"}, // servePages has them
		GracefulShutdownTimeout: new(shutdownLimit),

		LeaderElection:                true,
		LeaderElectionID:              nodeapi.ControllerName,
		LeaderElectionNamespace:       namespace,
		LeaderElectionReleaseOnCancel: true,
		// These keep the proportions of Kubernetes' defaults: 15, 10 and 2 seconds.
		LeaseDuration: &lease,
		RenewDeadline: new(lease * 10 / 15),
		RetryPeriod:   new(lease * 2 / 15),
	})
	if err != nil {
		return nil, err
	}
	// Every replica fills the large caches before it asks for the Lease, so that a new leader can act at once.
	for _, kind := range []client.Object{&corev1.Node{}, &corev1.Pod{}} {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return nil, err
		}
	}
	return mgr, slim.IndexPods(ctx, mgr.GetFieldIndexer())
}
