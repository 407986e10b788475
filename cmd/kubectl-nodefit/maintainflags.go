package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/wave"
	"nodefit.io/nodefit/internal/window"
)

type maintainFlags struct {
	maintain.Options
	maxUnavailable, job string
	maxPer, windows     []string
	format              screen.Format
}

func (f *maintainFlags) addTo(cmd *cobra.Command) {
	selectorFlag(cmd, &f.Selector)
	outputFlag(cmd, &f.format)
	expectChangeFlag(cmd, &f.Release.Expect)
	flags := cmd.Flags()
	flags.StringVar(&f.Reason, "reason", "", "why; the same reason carries on with the same maintenance")
	flags.BoolVar(&f.DryRun, "dry-run", false, "only name what would block or hurt")
	flags.BoolVar(&f.TakeOver, "take-over", false, "take the nodes from whichever run has them")

	flags.StringVar(&f.maxUnavailable, "max-unavailable", "1", "how many nodes may be out at once, other runs' included: a `number`, or a percentage of those named")
	flags.StringVar(&f.Among, "among", "", "count only the nodes that match this label `query` against --max-unavailable")
	flags.StringSliceVar(&f.maxPer, "max-per", nil, "how many nodes that share a label's value may be out at once, as `label=number` or label=percentage")
	flags.StringArrayVar(&f.windows, "window", nil, "start nodes only in these `hours`, such as \"Mon-Fri 22:00-06:00 Europe/Berlin\"; may be repeated")
	flags.BoolVar(&f.RequireRoom, "require-room", false, "start a node only when its pods have room on other nodes")
	flags.Var(newDuration(&f.TurnTimeout, time.Hour), "turn-timeout", "how long --run waits for a place under the limits, or for room")

	flags.Var(newDuration(&f.Timeout, 15*time.Minute), "timeout", "how long one node's evictions may take")
	flags.Var(newDuration(&f.WaitForJobs, 0), "wait-for-jobs", "let Jobs finish first, for up to this long")
	flags.BoolVar(&f.Force, "force", false, "evict pods that no controller will replace")
	flags.BoolVar(&f.DeleteEmptyDirData, "delete-emptydir-data", false, "evict pods that have an emptyDir, and lose its data")
	flags.BoolVar(&f.EvictionRequest, "eviction-request", false, "declare EvictionRequests, and evict directly only if nothing acts on them")

	flags.StringVar(&f.Run, "run", "", "a shell `command` to run here for each drained node, with its name in $NODE")
	flags.BoolVar(&f.Detach, "detach", false, "leave the wave to the controller, which runs --job")
	flags.StringVar(&f.job, "job", "", "a `file` with the Job to run on each drained node, for --detach")
	flags.Var(newDuration(&f.CommandTimeout, time.Hour), "run-timeout", "how long the command or the Job may take")
	flags.BoolVar(&f.Again, "again", false, "run the command even on nodes that were maintained for this reason before")

	flags.BoolVar(&f.Release.AwaitReboot, "await-reboot", false, "after the command, wait for the node to come back from a reboot")
	flags.BoolVar(&f.Release.RequireTests, "require-tests", false, "after the command, run the acceptance tests, within --release-timeout")
	flags.Var(newDuration(&f.Release.Timeout, 20*time.Minute), "release-timeout", "how long after the command a node has to pass its checks")
	flags.Var(newDuration(&f.Release.ChangePatience, 20*time.Second), "patience", "how long a node may be worse than before, until the wave halts")
	flags.IntVar(&f.Canary, "canary", 0, "finish this `number` of nodes before any other starts")
	flags.Var(newDuration(&f.Release.Soak, 0), "soak", "watch the canaries for this long after their release; with no --canary, every node")
	must(cmd.MarkFlagFilename("job", "yaml", "yml", "json"))
}

// resolve checks the flags, and fills in the options that follow from them.
func (f *maintainFlags) resolve(cmd *cobra.Command) error {
	f.Reason, f.HasCommand = nodeapi.Clean(f.Reason), f.Run != "" || f.Detach
	// A probe may well fail while the node comes up, so a failure is given the whole timeout.
	f.Release.Patience = f.Release.Timeout
	// Someone who takes one node by hand, and sets no limit, needs it now.
	f.IgnoreOtherRuns = len(f.Names) == 1 && !f.HasCommand && !cmd.Flags().Changed("max-unavailable") && f.Among == ""
	if err := errors.Join(f.parseLimits(), f.parseWindows()); err != nil {
		return err
	}
	switch {
	case f.Reason == "" && !f.DryRun:
		return errors.New("say why with --reason")
	case min(f.Timeout, f.CommandTimeout, f.Release.Timeout, f.TurnTimeout) <= 0 || f.WaitForJobs < 0:
		return errors.New("every timeout must be more than 0")
	case min(f.Release.Soak, f.Release.ChangePatience) < 0 || f.Canary < 0:
		return errors.New("--canary, --soak and --patience cannot be negative")
	case f.Detach && f.Run != "":
		return errors.New("the controller cannot run a command on your machine: with --detach, give a --job in place of --run")
	case f.Detach != (f.job != ""):
		return errors.New("--detach and --job go together")
	case f.Release.AwaitReboot && !f.HasCommand:
		return errors.New("--await-reboot goes with --run or --detach")
	case f.Release.RequireTests && !f.HasCommand:
		return errors.New("--require-tests goes with --run or --detach; after work by hand, give it to release")
	case (f.Canary > 0 || f.Release.Soak > 0) && !f.HasCommand:
		return errors.New("--canary and --soak go with --run or --detach")
	}
	return nil
}

func (f *maintainFlags) parseLimits() (err error) {
	if f.MaxUnavailable, err = parseShare("--max-unavailable", f.maxUnavailable); err != nil {
		return err
	}
	f.MaxPer = map[string]wave.Share{}
	for _, text := range f.maxPer {
		label, value, ok := strings.Cut(strings.TrimSpace(text), "=")
		if !ok {
			return fmt.Errorf("--max-per takes a label and a limit, such as rack=1, and not %q", text)
		}
		if f.MaxPer[label], err = parseShare("--max-per", value); err != nil {
			return err
		}
	}
	return nil
}

func parseShare(flag, text string) (share wave.Share, err error) {
	if err := share.UnmarshalText([]byte(text)); err != nil {
		return share, fmt.Errorf("%s: %w", flag, err)
	}
	if share.N == 0 {
		return share, fmt.Errorf("%s must be at least 1", flag)
	}
	return share, nil
}

func (f *maintainFlags) parseWindows() error {
	f.Windows = make(window.Set, len(f.windows))
	for i, text := range f.windows {
		if err := f.Windows[i].UnmarshalText([]byte(text)); err != nil {
			return fmt.Errorf("--window: %w", err)
		}
	}
	return nil
}
