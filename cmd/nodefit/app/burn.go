package app

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes"
)

type burnFlags struct {
	probeFlags
	options burn.Options
	format  outputFormat
}

func burnCommand(loader config.Loader) *cobra.Command {
	flags := burnFlags{probeFlags: probeFlags{loader: loader}, options: burn.DefaultOptions()}
	cmd := &cobra.Command{
		Use:   "burn",
		Short: "Put this machine under load, and find parts that are wrong or slow",
		Long: `Burn tests the hardware under load, with no cluster. It keeps every CPU that it
may use busy, so run it on a machine that has no work. The probes watch meanwhile,
and a hardware error that is new fails the run. Run it as root to include the
kernel log.

It exits as "nodefit check" does: 0 ok, 1 warn, 2 fail, 3 unknown. A test that
could not be run or finished is unknown. Bad usage or a bad config exits 64.`,
		Example: `  sudo nodefit burn
  sudo nodefit burn --duration 10m --disk-dir /var/lib/kubelet
  nodefit burn --test cpu,memory --memory-size 4Gi -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	flags.registerLive(cmd)
	flags.format.register(cmd)
	set, o := cmd.Flags(), &flags.options
	set.DurationVar(&o.Duration, "duration", o.Duration, "`time` for the whole run, which the tests share")
	set.StringSliceVar(&o.Tests, "test", nil, "run only the test of this `name` (repeatable): "+strings.Join(burn.Names(), ", "))
	set.StringArrayVar(&o.DiskDirs, "disk-dir", nil, "`folder` on a drive to test (repeatable), as this process sees it; without one no drive is tested")
	set.Var(&o.DiskSize, "disk-size", "the most to write in each folder")
	set.Var(&o.MemorySize, "memory-size", "the most memory to test, such as 4Gi (default half of what is free)")
	set.BoolVar(&o.GPUStrict, "gpu-strict", false, "let the gpu test fail; without this, what it finds only warns")
	must(cmd.MarkFlagDirname("disk-dir"))
	must(cmd.RegisterFlagCompletionFunc("test", cobra.FixedCompletions(burn.Names(), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (f *burnFlags) run(cmd *cobra.Command) error {
	if err := f.format.validate(); err != nil {
		return err
	}
	if err := f.options.Validate(); err != nil {
		return err
	}
	cfg, err := f.loadConfig()
	if err != nil {
		return err
	}
	h, err := f.openHost()
	if err != nil {
		return err
	}
	defer h.Close()
	progress := burn.Progress{To: cmd.ErrOrStderr(), Live: canRedraw(cmd.ErrOrStderr())}
	return printTests(cmd, f.format, burn.Run(cmd.Context(), probes.Env{Host: h, AllowExec: f.allowExec}, cfg, f.options, progress))
}

// printTests returns the error that gives the report's exit code.
func printTests(cmd *cobra.Command, format outputFormat, report testreport.Report) error {
	if err := printAs(cmd.OutOrStdout(), format, report, func() string { return burn.Table(report, styleFor(cmd.OutOrStdout())) }); err != nil {
		return exitError{nagiosCodes[nodeapi.Unknown], err}
	}
	if code := nagiosCodes[report.Status]; code != 0 {
		return exitError{code: code}
	}
	return nil
}

// canRedraw reports whether a line written to w can be replaced by the next.
func canRedraw(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
