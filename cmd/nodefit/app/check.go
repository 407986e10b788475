package app

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"nodefit.io/nodefit/cmd/nodefit/internal/check"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/colour"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

var nagiosCodes = map[nodeapi.Status]int{nodeapi.OK: 0, nodeapi.Warn: 1, nodeapi.Fail: 2, nodeapi.Unknown: 3}

type checkFlags struct {
	probeFlags
	only   []string
	format outputFormat
}

func checkCommand(loader config.Loader) *cobra.Command {
	flags := checkFlags{probeFlags: probeFlags{loader: loader}}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Run every probe once and print the verdict",
		Long: `Check runs every probe once, with no cluster and no damping, and changes nothing.
Run it as root to include the kernel log and the drives. With no --config it uses
the newest ruleset; with one, the ruleset that the agent would use.

It exits as a Nagios plugin does: 0 ok, 1 warn, 2 fail, 3 unknown.
Bad usage or a bad config exits 64.`,
		Example: `  nodefit check
  nodefit check --probe gpu --probe nvme -o json
  nodefit check --replay node-17.tar.gz`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	flags.register(cmd)
	cmd.Flags().StringSliceVar(&flags.only, "probe", nil, "run only the probe of this `name` (repeatable)")
	flags.format.register(cmd)
	must(cmd.RegisterFlagCompletionFunc("probe", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		cfg, err := flags.loadConfig()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return probeNames(cfg), cobra.ShellCompDirectiveNoFileComp
	}))
	return cmd
}

func probeNames(cfg *config.Config) (names []string) {
	for _, p := range cfg.Probes {
		names = append(names, p.Name)
	}
	return names
}

func (f *checkFlags) run(cmd *cobra.Command) error {
	if err := f.format.validate(); err != nil {
		return err
	}
	cfg, err := f.loadConfig()
	if err != nil {
		return err
	}
	for _, name := range f.only {
		if names := probeNames(cfg); !slices.Contains(names, name) {
			return fmt.Errorf("--probe %q: the probes that are switched on are %s", name, strings.Join(names, ", "))
		}
	}
	h, err := f.openHost()
	if err != nil {
		return err
	}
	defer h.Close()
	report, err := check.Run(cmd.Context(), probes.Env{Host: h, AllowExec: f.allowExec}, cfg, f.only)
	if err == nil {
		err = printAs(cmd.OutOrStdout(), f.format, report, func() string { return report.Table(styleFor(cmd.OutOrStdout())) })
	}
	if err != nil {
		return exitError{nagiosCodes[nodeapi.Unknown], err}
	}
	if code := nagiosCodes[report.Status()]; code != 0 {
		return exitError{code: code}
	}
	return nil
}

func styleFor(w io.Writer) check.Style {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return check.Style{}
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return check.Style{Colour: colour.Wanted(w), Width: width}
}
