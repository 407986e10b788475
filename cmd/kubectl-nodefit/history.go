package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/faults"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/history"
)

func (p *plugin) historyCommand() *cobra.Command {
	var (
		since  history.Period
		format screen.Format
	)
	cmd := &cobra.Command{
		Use:   "history NODE",
		Short: "Show what has happened on a node, even one that is dead",
		Long: `History shows a node's most important recent faults, closed gates, boots,
acknowledgements and replaced parts. The Node has room for about twenty of them.
"nodefit history" on the node has the rest.`,
		Example:           "  kubectl nodefit history gpu-07 --since 24h",
		Args:              exactArgs("node"),
		ValidArgsFunction: p.completeEach(nodeNames),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, args []string) error {
			report, err := faults.ReadNode(ctx, c, args[0], since.Start(time.Now()))
			if err != nil {
				return err
			}
			return p.out.Show(report, format)
		}),
	}
	cmd.Flags().Var(&since, "since", "show only what happened within this time, such as 12h or 7d")
	outputFlag(cmd, &format)
	return cmd
}

func (p *plugin) reportCommand() *cobra.Command {
	var (
		options faults.Options
		since   = history.Period(7 * 24 * time.Hour)
		format  screen.Format
	)
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Sum up the fleet's faults, and the time that they have cost",
		Long: `Report counts the faults in the nodes' histories by reason, by model and by pool.
It gives the time out of service, and the nodes that keep coming back.`,
		Example: `  kubectl nodefit report
  kubectl nodefit report --since 30d -l pool=gpu -o json`,
		Args: exactArgs(),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			options.Until = time.Now().UTC().Truncate(time.Millisecond)
			options.Since = since.Start(options.Until)
			report, err := faults.ReadFleet(ctx, c, options)
			if err != nil {
				return err
			}
			return p.out.Show(report, format)
		}),
	}
	cmd.Flags().Var(&since, "since", "how far back to look, such as 12h or 30d")
	selectorFlag(cmd, &options.Selector)
	poolLabelFlag(cmd, &options.PoolLabel)
	outputFlag(cmd, &format)
	return cmd
}
