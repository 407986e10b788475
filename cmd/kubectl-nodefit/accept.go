package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/accept"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
)

func (p *plugin) acceptCommand() *cobra.Command {
	var (
		options accept.Options
		format  screen.Format
	)
	cmd := &cobra.Command{
		Use:   "accept NODE",
		Short: "Run a node's acceptance tests now",
		Long: `Accept makes the node's acceptance gate pending, has the controller run the
tests, and prints what they found. It exits 1 unless they pass. A node that
fails stays out of service. To take one as it is, acknowledge its probe
"acceptance".

The tests load the whole machine, so a node that has pods is refused.`,
		Example: `  kubectl nodefit accept gpu-07
  kubectl nodefit accept gpu-07 --force -o json`,
		Args:              exactArgs("node"),
		ValidArgsFunction: p.completeEach(nodeNames),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, args []string) error {
			report, err := accept.Run(ctx, c, args[0], options, p.err)
			if report == nil {
				return err
			}
			return errors.Join(err, p.out.Show(report, format))
		}),
	}
	cmd.Flags().BoolVar(&options.Force, "force", false, "run the tests beside the node's pods; its speeds are then not judged")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only say whether the tests would be asked for")
	cmd.Flags().Var(newDuration(&options.Timeout, 30*time.Minute), "timeout", "how long to wait for the result; 0 does not wait")
	outputFlag(cmd, &format)
	return cmd
}
