package main

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/accept"
	"nodefit.io/nodefit/cmd/nodefit-controller/internal/deadagents"
	"nodefit.io/nodefit/cmd/nodefit-controller/internal/repair"
	"nodefit.io/nodefit/cmd/nodefit-controller/internal/slots"
	"nodefit.io/nodefit/cmd/nodefit-controller/internal/waves"
	"nodefit.io/nodefit/internal/cluster"
)

// setUpReconcilers lists the controller's jobs. They run only in the leader. Each decides
// from the manager's cache, and reads and writes through live, which has no cache.
func setUpReconcilers(ctx context.Context, mgr manager.Manager, live *cluster.Client, config Config, namespace string) error {
	return errors.Join(
		deadagents.Setup(mgr, live, config.DeadAgents),
		slots.Setup(ctx, mgr, live, config.Slots),
		waves.Setup(mgr, live, config.Waves),
		repair.Setup(mgr, live, config.Repair, namespace),
		accept.Setup(mgr, live, config.Acceptance, namespace),
	)
}
