package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
)

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
}

// exactArgs accepts one argument for each name, and names those that are missing.
func exactArgs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return usageError(cmd, fmt.Errorf("name the %s", strings.Join(names[len(args):], " and the ")))
		case len(args) > len(names):
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
		}
		return nil
	}
}

func selectorFlag(cmd *cobra.Command, selector *string) {
	cmd.Flags().StringVarP(selector, "selector", "l", "", "only the nodes that match this label `query`, such as pool=gpu")
}

func outputFlag(cmd *cobra.Command, format *screen.Format) {
	cmd.Flags().VarP(format, "output", "o", "json, yaml or wide")
	must(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml", "wide"}, cobra.ShellCompDirectiveNoFileComp)))
}

func expectChangeFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringSliceVar(names, "expect-change", nil, "losses or warnings that the work is meant to bring: `names` such as memory.gib, dimm, MemoryLost or memory")
}

// namesOrSelector accepts either node names or -l, and stores the names in selection.
func namesOrSelector(selection *lookup.Selection) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		selection.Names = args
		if (len(args) == 0) == (strings.TrimSpace(selection.Selector) == "") {
			return usageError(cmd, errors.New("either name the nodes, or select them with -l"))
		}
		return nil
	}
}

func poolLabelFlag(cmd *cobra.Command, label *string) {
	cmd.Flags().StringVar(label, "pool-label", "", "the `label` that names a node's pool (default: that of Karpenter, EKS, GKE or AKS, or \"pool\")")
}

func answerTimeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().Var(newDuration(timeout, 30*time.Second), "timeout", "how long the agent has to answer; 0 does not wait")
}

// must panics on an error that only a misspelt flag name in this program can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
