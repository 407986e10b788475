package main

import (
	"context"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/features"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
)

func (p *plugin) featuresCommand() *cobra.Command {
	var (
		options features.Options
		format  screen.Format
	)
	cmd := &cobra.Command{
		Use:   "features",
		Short: "Group the fleet by hardware, and find the nodes that have drifted",
		Long: `Features groups the nodes by hardware shape. Then it lists those whose firmware,
kernel, driver, CPU settings, memory or devices differ from what is usual for
their model in their pool, and those with fewer GPUs or RDMA rails than others
of their kind.`,
		Example: `  kubectl nodefit features
  kubectl nodefit features --pool-label example.com/rack -o wide`,
		Args: exactArgs(),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			report, err := features.Read(ctx, c, options)
			if err != nil {
				return err
			}
			return p.out.Show(report, format)
		}),
	}
	selectorFlag(cmd, &options.Selector)
	outputFlag(cmd, &format)
	poolLabelFlag(cmd, &options.PoolLabel)
	return cmd
}
