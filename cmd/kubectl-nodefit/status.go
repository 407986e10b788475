package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/status"
	"nodefit.io/nodefit/internal/cluster"
)

// exitUnfit lets a script tell unfit nodes from an error, whose exit code is 1.
const exitUnfit = 2

// errUnfit ends the program with exitUnfit. It is not printed: the count of unfit nodes already has been.
var errUnfit = errors.New("some nodes are unfit")

func (p *plugin) statusCommand() *cobra.Command {
	var (
		options status.Options
		format  screen.Format
		watch   bool
		check   bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the fleet at a glance, worst nodes first",
		Long: `Status counts the nodes by gate and by reason, shows the budget in use, and gives
a row to each node that is not ok, worst first. A node whose agent is missing,
not ready or silent is "unwatched", whatever that agent last said.

With --check it exits 2 if any node is unfit: closed, failing, unwatched, pending
or unknown. An error exits 1.`,
		Example: `  kubectl nodefit status
  kubectl nodefit status -l pool=gpu --all --watch
  kubectl nodefit status -l pool=gpu --check`,
		Args: exactArgs(),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if check && watch {
				return usageError(cmd, errors.New("--check gives one answer, so it cannot be used with --watch"))
			}
			return nil
		},
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			show := func(report screen.Report) error { return p.out.Show(report, format) }
			if watch {
				return status.Watch(ctx, c, options, show)
			}
			report, err := status.Read(ctx, c, options)
			if err != nil {
				return err
			}
			if err := show(report); err != nil || !check {
				return err
			}
			return p.checkFitness(report)
		}),
	}
	selectorFlag(cmd, &options.Selector)
	outputFlag(cmd, &format)
	cmd.Flags().BoolVar(&options.All, "all", false, "list the nodes that are ok too")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "then print a line whenever a node changes")
	cmd.Flags().BoolVar(&check, "check", false, "exit 2 if any node is unfit")
	return cmd
}

func (p *plugin) checkFitness(report *status.Report) error {
	if report.Total == 0 {
		return errors.New("the cluster has no nodes, so none is known to be fit")
	}
	count, line := report.Unfit()
	p.err.Line("%s", line)
	if count > 0 {
		return errUnfit
	}
	return nil
}
