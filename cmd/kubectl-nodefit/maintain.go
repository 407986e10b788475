package main

import (
	"context"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/waves"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodejob"
)

func (p *plugin) maintainCommand() *cobra.Command {
	var f maintainFlags
	cmd := &cobra.Command{
		Use:   "maintain (NODE... | -l QUERY) --reason TEXT",
		Short: "Take nodes out of service for maintenance, safely",
		Long: `Maintain names what would block or hurt, then cordons each node, publishes its
maintenance conditions and evicts its pods. It never bypasses a
PodDisruptionBudget. It takes nodes of one zone at a time, and only while fewer
than --max-unavailable are out, counting those of every other run.

With --run it runs your command for each drained node, releases the node once
its probes pass, and stops at the first that fails or comes back worse. Progress
is kept on the Nodes: to carry on, run the same command again. With --detach
the controller does all that, with a Job in place of the command.

The command has no input and no terminal, so it cannot ask for a password. After
--run-timeout or Ctrl-C it gets SIGTERM, and SIGKILL 10 seconds later. That does
not stop what it has started on the node.`,
		Example: `  kubectl nodefit maintain gpu-07 --dry-run
  kubectl nodefit maintain gpu-07 --reason "replace DIMM_A1"
  kubectl nodefit maintain -l pool=gpu --reason "BIOS 2.5" --max-unavailable 2 \
      --run 'ssh "$NODE" sudo update-bios-and-reboot' --await-reboot
  kubectl nodefit maintain -l pool=gpu --reason "BIOS 2.5" --detach --job bios.yaml \
      --canary 1 --soak 1h --max-unavailable 10% --max-per rack=1`,
		Args:              namesOrSelector(&f.Selection),
		ValidArgsFunction: p.completeAll(nodeNames),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.resolve(cmd); err != nil {
				return usageError(cmd, err)
			}
			return nil
		},
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			if f.Detach {
				return p.detach(ctx, c, f)
			}
			rollout, err := p.preflight(ctx, c, f)
			if err != nil || f.DryRun {
				return err
			}
			return rollout.Execute(ctx)
		}),
	}
	f.addTo(cmd)
	return cmd
}

func (p *plugin) preflight(ctx context.Context, c *cluster.Client, f maintainFlags) (*maintain.Rollout, error) {
	rollout, err := maintain.Prepare(ctx, c, maintain.Printer{Screen: p.out, Format: f.format}, f.Options)
	if err != nil {
		return nil, err
	}
	return rollout, rollout.ShowPreflight()
}

func (p *plugin) detach(ctx context.Context, c *cluster.Client, f maintainFlags) error {
	job, err := nodejob.ReadTemplate(f.job)
	if err != nil {
		return err
	}
	controller, err := waves.FindController(ctx, c, *p.kube.Namespace)
	if err != nil {
		return err
	}
	if controller.Warning != "" {
		p.err.Line("%s", controller.Warning)
	}
	rollout, err := p.preflight(ctx, c, f)
	if err != nil || f.DryRun {
		return err
	}
	return rollout.Detach(ctx, controller, job)
}
