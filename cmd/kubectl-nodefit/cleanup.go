package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/cleanup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

type cleanupFlags struct {
	format      screen.Format
	yes, dryRun bool
}

func (p *plugin) cleanupCommand() *cobra.Command {
	var (
		options cleanup.Options
		flags   cleanupFlags
	)
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Remove what nodefit left on the Nodes, after uninstalling it",
		Long: `Cleanup removes every condition, taint, label, annotation, Lease and
DeviceTaintRule of nodefit's, and nothing else. It shows them and asks first. It
refuses while the agent is still installed, since that would put them back.
It leaves cordons as they are, and the Lease of a controller that still runs.
It names the controller's ConfigMaps and Jobs, but does not remove them.`,
		Example: `  kubectl nodefit cleanup --dry-run -o wide
  kubectl nodefit cleanup --yes`,
		Args: exactArgs(),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			plan, err := cleanup.Find(ctx, c, options)
			if err != nil {
				return err
			}
			report := cleanup.NewReport(plan, flags.dryRun)
			err = p.cleanUp(ctx, c, report, flags)
			if !flags.format.IsDocument() {
				return err
			}
			// The document comes last, so that it can say what was removed.
			if err != nil {
				report.Error = err.Error()
			}
			return errors.Join(err, p.out.Show(report, flags.format))
		}),
	}
	selectorFlag(cmd, &options.Selector)
	outputFlag(cmd, &flags.format)
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "only show what would be removed")
	cmd.Flags().StringVar(&options.JoinTaint, "join-taint", nodeapi.DefaultPendingPrefix, "the join taint's `key`, for Nodes where no agent has run")
	return cmd
}

// cleanUp shows the plan as text, asks, and removes. It records what it removed in report.
func (p *plugin) cleanUp(ctx context.Context, c *cluster.Client, report *cleanup.Report, flags cleanupFlags) (err error) {
	plan := report.Plan
	stillInstalled := plan.CheckUninstalled()
	if stillInstalled != nil && !flags.dryRun {
		return stillInstalled
	}
	if !flags.format.IsDocument() {
		err = p.out.Show(plan, flags.format)
	} else if !flags.yes && !flags.dryRun {
		plan.Print(p.err, false) // whoever is asked must see what the question is about
	}
	if err != nil || plan.Empty() {
		return err
	}
	if flags.dryRun {
		p.err.Line("Dry run: would remove %s.", plan.Describe())
		if stillInstalled != nil {
			p.err.Line("But %v.", stillInstalled)
		}
		return nil
	}
	if !flags.yes && !p.confirm(ctx, "Remove "+plan.Describe()+"?") {
		return errors.New("nothing was removed; answer yes, or pass --yes")
	}
	if err := plan.Execute(ctx, c, &report.Removed); err != nil {
		return err
	}
	p.err.Line("Removed %s.", plan.Describe())
	return nil
}

// confirm asks a question. Any answer but yes counts as no, and so does an interrupt.
func (p *plugin) confirm(ctx context.Context, question string) bool {
	fmt.Fprint(p.err, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() { // a read cannot be cancelled, but the process ends after a no
		line, _ := bufio.NewReader(io.LimitReader(os.Stdin, 1024)).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
