package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/doctor"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/preview"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
)

func (p *plugin) doctorCommand() *cobra.Command {
	var (
		options    doctor.Options
		format     screen.Format
		configPath string
		file       preview.File
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check whether enforce mode is safe to turn on, or a config to roll out",
		Long: `Doctor looks for what would strand a node or hide a fault in enforce mode, and
gives the fix for each. It changes nothing, and exits 1 unless enforcing is safe.

With --config it previews a config file instead: which nodes it would fail, by
pool, and what the Nodes do not tell. It exits 1 if any would newly fail.`,
		Example: `  kubectl nodefit doctor
  kubectl nodefit doctor -l pool=canary
  kubectl nodefit doctor --config values.yaml`,
		Args: exactArgs(),
		PreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			switch {
			case configPath != "":
				file, err = loadConfigFile(configPath)
			case cmd.Flags().Changed("config"): // as from a variable that is not set
				err = usageError(cmd, errors.New("--config needs the name of a file"))
			}
			return err
		},
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) (err error) {
			var report *doctor.Report
			if file != nil {
				report, err = doctor.ExamineConfig(ctx, c, options.Selector, file)
			} else {
				report, err = doctor.Examine(ctx, c, options)
			}
			if err != nil {
				return err
			}
			if err := p.out.Show(report, format); err != nil {
				return err
			}
			return report.Err()
		}),
	}
	selectorFlag(cmd, &options.Selector)
	outputFlag(cmd, &format)
	cmd.Flags().Var(newDuration(&options.StuckAfter, 5*time.Minute), "stuck-after", "how long a kubelet's certificate request may wait")
	cmd.Flags().StringVar(&configPath, "config", "", "preview this config `file`, or Helm values, before the rollout")
	must(cmd.MarkFlagFilename("config"))
	return cmd
}
