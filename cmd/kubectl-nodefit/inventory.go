package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/parts"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/inventory"
)

func (p *plugin) inventoryCommand() *cobra.Command {
	var (
		selection lookup.Selection
		filter    inventory.Filter
		format    screen.Format
	)
	cmd := &cobra.Command{
		Use:   "inventory [NODE...]",
		Short: "List the nodes' parts, or find a serial number or a firmware version",
		Long: `Inventory lists each machine and its DIMMs, drives, NICs, GPUs, PCIe slots and
power supplies, as its agent last reported them. It exits 1 if it is asked for a
part, and finds none.`,
		Example: `  kubectl nodefit inventory gpu-07
  kubectl nodefit inventory --serial S64FNE0R
  kubectl nodefit inventory --kind nic --firmware 28.39 -l pool=gpu`,
		ValidArgsFunction: p.completeAll(nodeNames),
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && selection.Selector != "" {
				return usageError(cmd, errors.New("name the nodes or give a selector, but not both"))
			}
			return nil
		},
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, args []string) error {
			selection.Names = args
			report, err := parts.Read(ctx, c, selection, filter)
			if err != nil {
				return err
			}
			if err := p.out.Show(report, format); err != nil || len(report.Nodes) > 0 || filter == (inventory.Filter{}) {
				return err
			}
			return errors.New("no part matches")
		}),
	}
	for _, flag := range filter.Flags() {
		cmd.Flags().StringVar(flag.Value, flag.Name, "", flag.Usage)
	}
	selectorFlag(cmd, &selection.Selector)
	outputFlag(cmd, &format)
	return cmd
}
