package main

import (
	"context"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/waves"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/wave"
)

func (p *plugin) wavesCommand() *cobra.Command {
	var format screen.Format
	cmd := &cobra.Command{
		Use:   "waves",
		Short: "Show, pause, resume and cancel the waves that the controller runs",
		Long: `Waves lists what "maintain --detach" has left to the controller: how far each
wave has come, what it waits for, and why it has halted. A wave that is over is
listed for a week.`,
		Example: `  kubectl nodefit waves
  kubectl nodefit waves pause "BIOS 2.5"
  kubectl nodefit waves resume "BIOS 2.5" --expect-change cpu.turbo`,
		Args: exactArgs(),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			controller, err := waves.FindController(ctx, c, *p.kube.Namespace)
			if err != nil {
				return err
			}
			report, err := controller.List(ctx)
			if err != nil {
				return err
			}
			return p.out.Show(report, format)
		}),
	}
	outputFlag(cmd, &format)
	cmd.AddCommand(
		p.orderCommand("pause", wave.Paused, "Start no further node; those under way are finished"),
		p.orderCommand("resume", wave.Running, "Carry on after a pause or a halt, and try the failed nodes again"),
		p.orderCommand("cancel", wave.Cancelled, "Call off the nodes that have not started; those under way are finished"),
	)
	return cmd
}

func (p *plugin) orderCommand(verb string, wanted wave.State, short string) *cobra.Command {
	var format screen.Format
	order := &waves.Order{Wanted: wanted}
	cmd := &cobra.Command{
		Use:     verb + " WAVE",
		Short:   short,
		Long:    short + ".\nGive the wave's name, or its reason.",
		Example: `  kubectl nodefit waves ` + verb + ` "BIOS 2.5"`,
		Args:    exactArgs("wave"),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, args []string) error {
			controller, err := waves.FindController(ctx, c, *p.kube.Namespace)
			if err != nil {
				return err
			}
			order.Wave = args[0]
			if err := controller.Give(ctx, order); err != nil {
				return err
			}
			return p.out.Show(order, format)
		}),
	}
	outputFlag(cmd, &format)
	cmd.Flags().BoolVar(&order.DryRun, "dry-run", false, "only say what would be done")
	if wanted == wave.Running {
		expectChangeFlag(cmd, &order.Expect)
	}
	return cmd
}
