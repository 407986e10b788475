package main

import (
	"context"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/status"
	"nodefit.io/nodefit/internal/cluster"
)

func (p *plugin) statusCommand() *cobra.Command {
	var (
		options status.Options
		format  screen.Format
		watch   bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the fleet at a glance, worst nodes first",
		Long: `Status counts the nodes by gate and by reason, shows the budget in use, and gives
a row to each node that is not ok, worst first. A node whose agent is missing,
not ready or silent is "unwatched", whatever that agent last said.`,
		Example: `  kubectl nodefit status
  kubectl nodefit status -l pool=gpu --all --watch`,
		Args: exactArgs(),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			show := func(report screen.Report) error { return p.out.Show(report, format) }
			if watch {
				return status.Watch(ctx, c, options, show)
			}
			report, err := status.Read(ctx, c, options)
			if err != nil {
				return err
			}
			return show(report)
		}),
	}
	selectorFlag(cmd, &options.Selector)
	outputFlag(cmd, &format)
	cmd.Flags().BoolVar(&options.All, "all", false, "list the nodes that are ok too")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "then print a line whenever a node changes")
	return cmd
}
