package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

type maintainFlags struct {
	maintain.Options
	maxUnavailable string
	dryRun         bool
	format         screen.Format
}

func (p *plugin) maintainCommand() *cobra.Command {
	var f maintainFlags
	cmd := &cobra.Command{
		Use:   "maintain (NODE... | -l QUERY) --reason TEXT",
		Short: "Take nodes out of service for maintenance, safely",
		Long: `Maintain names what would block or hurt, then cordons each node, publishes its
maintenance conditions and evicts its pods. It never bypasses a
PodDisruptionBudget. It takes at most --max-unavailable nodes at a time, all in
one zone, and a node counts until it is released.

With --run it runs your command for each drained node, releases the node once
its probes pass, and stops at the first failure. Progress is kept on the Nodes:
to carry on, run the same command again.`,
		Example: `  kubectl nodefit maintain gpu-07 --dry-run
  kubectl nodefit maintain gpu-07 --reason "replace DIMM_A1"
  kubectl nodefit maintain -l pool=gpu --reason "BIOS 2.5" --max-unavailable 2 \
      --run 'ssh "$NODE" sudo update-bios-and-reboot' --await-reboot`,
		Args:              namesOrSelector(&f.Selection),
		ValidArgsFunction: p.completeAll(nodeNames),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.validate(); err != nil {
				return usageError(cmd, err)
			}
			return nil
		},
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			rollout, err := maintain.Prepare(ctx, c, p.out, f.Options)
			if err != nil {
				return err
			}
			switch err := p.out.Show(&rollout.Preflight, f.format); {
			case err != nil:
				return err
			case rollout.Preflight.Refused():
				return errors.New(`nothing was changed; first deal with what is marked "refuses"`)
			case f.dryRun:
				return nil
			}
			return rollout.Execute(ctx)
		}),
	}
	selectorFlag(cmd, &f.Selector)
	outputFlag(cmd, &f.format)
	flags := cmd.Flags()
	flags.StringVar(&f.Reason, "reason", "", "why; the same reason carries on with the same maintenance")
	flags.BoolVar(&f.dryRun, "dry-run", false, "only name what would block or hurt")
	flags.StringVar(&f.maxUnavailable, "max-unavailable", "1", "how many of the nodes may be out at once: a `number` or a percentage")
	flags.DurationVar(&f.Timeout, "timeout", 15*time.Minute, "how long one node's evictions may take")
	flags.DurationVar(&f.WaitForJobs, "wait-for-jobs", 0, "let Jobs finish first, for up to this long")
	flags.BoolVar(&f.Force, "force", false, "evict pods that no controller will replace")
	flags.BoolVar(&f.DeleteEmptyDirData, "delete-emptydir-data", false, "evict pods that have an emptyDir, and lose its data")
	flags.BoolVar(&f.EvictionRequest, "eviction-request", false, "declare EvictionRequests, and evict directly only if nothing acts on them")
	flags.StringVar(&f.Run, "run", "", "a shell `command` to run here for each drained node, with its name in $NODE")
	flags.DurationVar(&f.RunTimeout, "run-timeout", time.Hour, "how long the command may take")
	flags.BoolVar(&f.AwaitReboot, "await-reboot", false, "after the command, wait for the node to come back from a reboot")
	flags.DurationVar(&f.ReleaseTimeout, "release-timeout", 20*time.Minute, "how long after the command a node has to pass its checks")
	flags.BoolVar(&f.Again, "again", false, "run the command even on nodes that were maintained for this reason before")
	return cmd
}

func (f *maintainFlags) validate() error {
	f.Reason = nodeapi.Clean(f.Reason)
	if err := f.MaxUnavailable.UnmarshalText([]byte(f.maxUnavailable)); err != nil {
		return fmt.Errorf("--max-unavailable: %w", err)
	}
	switch {
	case f.MaxUnavailable.N == 0:
		return errors.New("--max-unavailable must be at least 1")
	case f.Reason == "" && !f.dryRun:
		return errors.New("say why with --reason")
	case min(f.Timeout, f.RunTimeout, f.ReleaseTimeout) <= 0 || f.WaitForJobs < 0:
		return errors.New("every timeout must be more than 0")
	case f.AwaitReboot && f.Run == "":
		return errors.New("--await-reboot goes with --run")
	case (f.format == screen.JSON || f.format == screen.YAML) && !f.dryRun:
		return fmt.Errorf("-o %s goes with --dry-run", f.format)
	}
	return nil
}

func (p *plugin) releaseCommand() *cobra.Command {
	var (
		selection lookup.Selection
		options   maintenance.ReleaseOptions
	)
	cmd := &cobra.Command{
		Use:   "release (NODE... | -l QUERY)",
		Short: "Put nodes back in service, once they pass fresh checks",
		Long: `Release makes every gate of a node pending, waits for its probes to pass afresh,
and only then uncordons it. It refuses a node that still fails, and keeps a
cordon that someone else placed. It also calls off a maintenance that is only
planned or half drained; a faulty node that is half drained needs --force.`,
		Example:           "  kubectl nodefit release gpu-07",
		Args:              namesOrSelector(&selection),
		ValidArgsFunction: p.completeAll(nodeNames),
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) error {
			return maintain.Release(ctx, c, p.out, selection, options)
		}),
	}
	selectorFlag(cmd, &selection.Selector)
	flags := cmd.Flags()
	flags.DurationVar(&options.Timeout, "timeout", 10*time.Minute, "how long each node has to come up and pass")
	flags.DurationVar(&options.Patience, "patience", 10*time.Second, "how long a probe may fail before the node is refused")
	flags.BoolVar(&options.AwaitReboot, "await-reboot", false, "first wait for a reboot, if there has been none since the drain")
	flags.BoolVar(&options.Force, "force", false, "skip the checks")
	return cmd
}

// namesOrSelector accepts either node names or -l, and stores the names in selection.
func namesOrSelector(selection *lookup.Selection) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		selection.Names = args
		if (len(args) == 0) == (selection.Selector == "") {
			return usageError(cmd, errors.New("either name the nodes, or select them with -l"))
		}
		return nil
	}
}
