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

func (p *plugin) cleanupCommand() *cobra.Command {
	var (
		options     cleanup.Options
		format      screen.Format
		yes, dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Remove what nodefit left on the Nodes, after uninstalling it",
		Long: `Cleanup removes every condition, taint, label, annotation, Lease and
DeviceTaintRule of nodefit's, and nothing else. It shows them and asks first. It
refuses while the agent is still installed, since that would put them back.`,
		Example: `  kubectl nodefit cleanup --dry-run -o wide
  kubectl nodefit cleanup --yes`,
		Args: exactArgs(),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			plan, err := cleanup.Find(ctx, c, options)
			if err != nil {
				return err
			}
			stillInstalled := plan.CheckUninstalled()
			if stillInstalled != nil && !dryRun {
				return stillInstalled
			}
			if err := p.out.Show(plan, format); err != nil || plan.Empty() {
				return err
			}
			if dryRun {
				p.err.Line("Dry run: would remove %s.", plan.Describe())
				if stillInstalled != nil {
					p.err.Line("But %v.", stillInstalled)
				}
				return nil
			}
			if !yes && !p.confirm(ctx, "Remove "+plan.Describe()+"?") {
				return errors.New("nothing was removed; answer yes, or pass --yes")
			}
			if err := plan.Execute(ctx, c); err != nil {
				return err
			}
			p.err.Line("Removed %s.", plan.Describe())
			return nil
		}),
	}
	selectorFlag(cmd, &options.Selector)
	outputFlag(cmd, &format)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show what would be removed")
	cmd.Flags().StringVar(&options.JoinTaint, "join-taint", nodeapi.DefaultPendingPrefix, "the join taint's `key`, for Nodes where no agent has run")
	return cmd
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
