package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// completionTimeout keeps a shell from hanging on a cluster that is out of reach.
const completionTimeout = 10 * time.Second

// A suggester lists the possible values of an argument, given the arguments before it.
type suggester func(ctx context.Context, c *cluster.Client, before []string) ([]string, error)

func nodeNames(ctx context.Context, c *cluster.Client, _ []string) ([]string, error) {
	return lookup.NodeNames(ctx, c)
}

func probeNames(ctx context.Context, c *cluster.Client, before []string) ([]string, error) {
	node, err := lookup.Node(ctx, c, before[0])
	if err != nil {
		return nil, err
	}
	return safeProbeNames(fleet.Read(node)), nil
}

// selectedProbeNames suggests every probe that any of the selected nodes has.
func selectedProbeNames(selector string) suggester {
	return func(ctx context.Context, c *cluster.Client, _ []string) ([]string, error) {
		found := map[string]bool{}
		err := lookup.Selection{Selector: selector}.EachNode(ctx, c, func(n fleet.Node) {
			for _, name := range safeProbeNames(n) {
				found[name] = true
			}
		})
		return slices.Sorted(maps.Keys(found)), err
	}
}

// safeProbeNames drops any name that has unusual characters, because the names come from a node and go to a shell.
func safeProbeNames(n fleet.Node) []string {
	return slices.DeleteFunc(n.ProbeNames(), func(name string) bool { return len(content.IsLabelValue(name)) > 0 })
}

// completeEach completes the first argument with the first suggester, and so on.
func (p *plugin) completeEach(suggesters ...suggester) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(suggesters) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return p.completeAll(suggesters[len(args)])(cmd, args, typed)
	}
}

// completeAll completes any number of arguments of one kind.
func (p *plugin) completeAll(suggest suggester) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var names []string
		if c, err := p.connect(); err == nil {
			names, _ = suggest(ctx, c, args) // a shell has nowhere to show an error
		}
		return withPrefix(typed, slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) }))
	}
}

func (p *plugin) completeKubeFlags(root *cobra.Command) {
	must(root.MarkPersistentFlagFilename("kubeconfig"))
	must(root.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		config, _ := p.kube.ToRawKubeConfigLoader().RawConfig()
		return withPrefix(typed, slices.Sorted(maps.Keys(config.Contexts)))
	}))
}

func withPrefix(typed string, names []string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}
