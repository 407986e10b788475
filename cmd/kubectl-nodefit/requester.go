package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/request"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
)

// probeCommand gives "ack" or "silence" the arguments (NODE | -l QUERY) PROBE, and the flags
// that they share. The caller sets the options that are its own before the command runs.
func (p *plugin) probeCommand(cmd *cobra.Command, options *request.Options) *cobra.Command {
	var (
		selector string
		format   screen.Format
	)
	selectorFlag(cmd, &selector)
	outputFlag(cmd, &format)
	answerTimeoutFlag(cmd, &options.Timeout)
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only say what would be asked of each node")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case !cmd.Flags().Changed("selector"):
			return exactArgs("node", "probe")(cmd, args)
		case isEmptySelector(selector): // as from a variable that is not set
			return usageError(cmd, errors.New("-l needs a label query, such as pool=gpu"))
		case len(args) > 1:
			return usageError(cmd, errors.New("either name the node, or select nodes with -l"))
		}
		return exactArgs("probe")(cmd, args)
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if cmd.Flags().Changed("selector") {
			return p.completeEach(selectedProbeNames(selector))(cmd, args, typed)
		}
		return p.completeEach(nodeNames, probeNames)(cmd, args, typed)
	}
	cmd.RunE = p.withCluster(func(ctx context.Context, c *cluster.Client, args []string) error {
		options.Probe = args[len(args)-1]
		if selector != "" {
			return p.askSelected(ctx, c, selector, *options, format)
		}
		return p.askOne(ctx, c, args[0], *options, format)
	})
	return cmd
}

// isEmptySelector reports whether a label query has no terms, and so would match every node.
func isEmptySelector(selector string) bool {
	parsed, err := labels.Parse(selector)
	return err == nil && parsed.Empty()
}

// askOne prints a line as soon as each step is done, unless the output is a document.
func (p *plugin) askOne(ctx context.Context, c *cluster.Client, node string, options request.Options, format screen.Format) error {
	batch, err := request.ForNode(ctx, c, node, options)
	if err != nil {
		return err
	}
	result := batch.Report.Nodes[0]
	batch.Send(ctx)
	if !format.IsDocument() {
		p.printResult(result)
	}
	waited := batch.AwaitRecovery(ctx)
	if format.IsDocument() {
		return errors.Join(result.Err(), p.out.Show(&batch.Report, format))
	}
	if waited {
		p.printResult(result)
	}
	return result.Err()
}

func (p *plugin) askSelected(ctx context.Context, c *cluster.Client, selector string, options request.Options, format screen.Format) error {
	batch, err := request.ForSelector(ctx, c, selector, options)
	if err != nil {
		return err
	}
	batch.Send(ctx)
	batch.AwaitRecovery(ctx)
	return errors.Join(batch.Report.Err(), p.out.Show(&batch.Report, format))
}

// printResult prints nothing for a failure, which the command returns as its error.
func (p *plugin) printResult(result *request.Result) {
	if result.Err() == nil {
		p.out.Line("%s: %s", result.Node, result.Message)
	}
}
