package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/doctor"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
)

func (p *plugin) doctorCommand() *cobra.Command {
	var (
		options doctor.Options
		format  screen.Format
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check whether enforce mode is safe to turn on",
		Long: `Doctor looks for what would strand a node or hide a fault in enforce mode, and
gives the fix for each. It changes nothing, and exits 1 unless enforcing is safe.`,
		Example: `  kubectl nodefit doctor
  kubectl nodefit doctor -l pool=canary`,
		Args: exactArgs(),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			report, err := doctor.Examine(ctx, c, options)
			if err != nil {
				return err
			}
			if err := p.out.Show(report, format); err != nil || report.Safe {
				return err
			}
			return errors.New("enforce mode is not known to be safe; first mend what is marked unsafe or unchecked")
		}),
	}
	selectorFlag(cmd, &options.Selector)
	outputFlag(cmd, &format)
	cmd.Flags().DurationVar(&options.StuckAfter, "stuck-after", 5*time.Minute, "how long a kubelet's certificate request may wait")
	return cmd
}
