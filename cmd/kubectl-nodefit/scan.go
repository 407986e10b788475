package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/scan"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/words"
)

const (
	// exitIncomplete is the code that "nodefit check" gives when it does not know.
	exitIncomplete = 3

	// maxParallel is few enough that all the pods can be deleted within seconds, at the client's rate limit.
	maxParallel      = 500
	progressInterval = 5 * time.Second
)

// errIncomplete ends the program with exitIncomplete. It is not printed: the report has said why.
var errIncomplete = errors.New("some nodes were not judged in full")

type scanFlags struct {
	scan.Options
	format     screen.Format
	configPath string
}

func (p *plugin) scanCommand() *cobra.Command {
	var flags scanFlags
	cmd := &cobra.Command{
		Use:   "scan [NODE...]",
		Short: "Check nodes once, with nothing of nodefit installed",
		Long: `Scan runs "nodefit check" once on the named nodes, those of -l, or else all, and
groups what it finds. Each node gets a privileged pod in the namespace of -n. The
pods only read the hosts, and are removed even if the scan is interrupted.

It exits 2 if any node fails, or else 3 if any is unscanned or has a probe that is
unknown. Warnings exit 0, and an error exits 1.

Of a --config, no override applies and no command is run. Whoever may read the
pods can read it. If it has writePaths under /host, the trial write is made there.`,
		Example: `  kubectl nodefit scan --image registry.example.com/nodefit:0.1.0
  kubectl nodefit scan -l pool=gpu -n kube-system --image-pull-secret registry
  kubectl nodefit scan gpu-07 gpu-08 --config nodefit.yaml -o json`,
		ValidArgsFunction: p.completeAll(nodeNames),
		PreRunE:           flags.complete,
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, _ []string) (err error) {
			if flags.Namespace, flags.NamespaceChosen, err = p.kube.ToRawKubeConfigLoader().Namespace(); err != nil {
				return err
			}
			prepared, err := scan.Prepare(ctx, c, flags.Options)
			if err != nil {
				return err
			}
			return p.runScan(ctx, prepared, flags.format)
		}),
	}
	selectorFlag(cmd, &flags.Selection.Selector)
	outputFlag(cmd, &flags.format)
	cmd.Flags().StringVar(&flags.Image, "image", "", "nodefit's `image` (default: that of this release, or else the installed agent's)")
	cmd.Flags().StringSliceVar(&flags.PullSecrets, "image-pull-secret", nil, "`name` of a Secret in the namespace to pull the image with (repeatable)")
	cmd.Flags().StringVar(&flags.configPath, "config", "", "config `file` for check, or Helm values; without one the newest rules apply")
	cmd.Flags().IntVar(&flags.Parallel, "parallel", 50, "how many `nodes` to scan at once")
	cmd.Flags().Var(newDuration(&flags.Timeout, 2*time.Minute), "timeout", "how long each node has, with the pull of the image")
	must(cmd.MarkFlagFilename("config"))
	return cmd
}

// complete checks the command line, and reads the config file.
func (f *scanFlags) complete(cmd *cobra.Command, names []string) (err error) {
	f.Selection.Names = names
	for _, flag := range []string{"selector", "image", "config"} {
		// As from a variable that is not set. An empty selector would scan every node.
		if given := cmd.Flags().Lookup(flag); given.Changed && strings.TrimSpace(given.Value.String()) == "" {
			return usageError(cmd, fmt.Errorf("--%s is empty", flag))
		}
	}
	switch {
	case len(names) > 0 && f.Selection.Selector != "":
		return usageError(cmd, errors.New("either name the nodes, or select them with -l"))
	case f.Parallel < 1 || f.Parallel > maxParallel:
		return usageError(cmd, fmt.Errorf("--parallel must be from 1 to %d", maxParallel))
	case f.Timeout < time.Second || f.Timeout > time.Hour:
		return usageError(cmd, errors.New("--timeout must be from 1s to 1h"))
	case f.configPath != "":
		var notes []string
		f.Config, notes, err = scan.ReadConfig(f.configPath)
		for _, note := range notes {
			cmd.PrintErrln("note:", note)
		}
	}
	return err
}

func (p *plugin) runScan(ctx context.Context, s *scan.Scan, format screen.Format) error {
	report, leftErr := p.runWithProgress(ctx, s)
	if leftErr != nil && ctx.Err() != nil {
		fmt.Fprintln(p.err, "error:", leftErr) // after an interrupt, main prints no error
	}
	if err := errors.Join(p.out.Show(report, format), leftErr, ctx.Err()); err != nil {
		return err
	}
	switch {
	case report.Statuses[scan.Fail] > 0:
		return errUnfit
	case report.Statuses[scan.NotScanned]+report.Statuses[scan.Unknown] > 0:
		return errIncomplete
	}
	return nil
}

// runWithProgress stops the scan if standard error is closed, as by "2>&1 | head".
func (p *plugin) runWithProgress(ctx context.Context, s *scan.Scan) (report *scan.Report, err error) {
	// While there are pods, only a second Ctrl-C ends the process at once. A terminal that closes sends
	// SIGHUP twice, as timeout(1) does SIGTERM, and a write to a closed pipe would otherwise be fatal.
	held := make(chan os.Signal, 1)
	signal.Notify(held, append(slices.DeleteFunc(stopSignals(), func(s os.Signal) bool { return s == os.Interrupt }), syscall.SIGPIPE)...)
	defer signal.Stop(held)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, total := s.Progress()
	p.err.Line("Scanning %s with %s, in the namespace %s.", words.Count(total, "node"), s.Image, s.Namespace)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		report, err = s.Run(ctx)
	}()
	tick := time.NewTicker(progressInterval)
	defer tick.Stop()
	for stopping := ctx.Done(); ; {
		if p.err.Err() != nil {
			cancel()
		}
		select {
		case <-finished:
			return report, err
		case <-stopping:
			stopping = nil
			tick.Stop()
			p.err.Line("Removing the scan's pods.")
		case <-tick.C:
			done, _ := s.Progress()
			p.err.Line("%d of %d done.", done, total)
		}
	}
}
