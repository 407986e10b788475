package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
)

func (p *plugin) releaseCommand() *cobra.Command {
	var (
		release maintain.Release
		format  screen.Format
	)
	cmd := &cobra.Command{
		Use:   "release (NODE... | -l QUERY)",
		Short: "Put nodes back in service, once they pass fresh checks",
		Long: `Release makes every gate of a node pending, waits for its probes to pass afresh,
and only then uncordons it. It refuses a node that still fails, that has come
back worse, or that another run is at work on, and keeps a cordon that someone
else placed. It also calls off a maintenance that is only planned or half
drained; a faulty node that is half drained needs --force.`,
		Example:           "  kubectl nodefit release gpu-07",
		Args:              namesOrSelector(&release.Selection),
		ValidArgsFunction: p.completeAll(nodeNames),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			release.ChangePatience = release.Patience
			return release.Execute(ctx, c, maintain.Printer{Screen: p.out, Format: format})
		}),
	}
	selectorFlag(cmd, &release.Selector)
	outputFlag(cmd, &format)
	expectChangeFlag(cmd, &release.Expect)
	flags := cmd.Flags()
	flags.BoolVar(&release.DryRun, "dry-run", false, "only say what would happen, by each node's last report")
	flags.Var(newDuration(&release.Timeout, 10*time.Minute), "timeout", "how long each node has to come up and pass")
	flags.Var(newDuration(&release.Patience, 10*time.Second), "patience", "how long a probe may fail, or the node be worse than before, until it is refused")
	flags.BoolVar(&release.AwaitReboot, "await-reboot", false, "first wait for a reboot, if there has been none since the drain")
	flags.BoolVar(&release.RequireTests, "require-tests", false, "also run the acceptance tests, within --timeout")
	flags.BoolVar(&release.TakeOver, "take-over", false, "release a node even if another run is at work on it")
	flags.BoolVar(&release.Force, "force", false, "skip the checks, and take the node over")
	cmd.MarkFlagsMutuallyExclusive("require-tests", "force")
	return cmd
}
