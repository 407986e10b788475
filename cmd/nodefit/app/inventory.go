package app

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/nodefit/internal/check"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/inventory"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

type inventoryFlags struct {
	probeFlags
	filter inventory.Filter
	format outputFormat
}

// An inventoryReport's JSON is a public format.
type inventoryReport struct {
	APIVersion string               `json:"apiVersion"`
	Machine    nodeapi.Part         `json:"machine,omitzero"`
	Parts      []nodeapi.ListedPart `json:"parts"`
}

func inventoryCommand(loader config.Loader) *cobra.Command {
	flags := inventoryFlags{probeFlags: probeFlags{loader: loader}}
	cmd := &cobra.Command{
		Use:   "inventory",
		Short: "List this machine's parts, with their slots, serial numbers and firmware",
		Long: `Inventory lists the machine and its DIMMs, drives, NICs, GPUs, PCIe slots and
power supplies, as far as the host tells. Run it as root: only root can read most
serial numbers. It exits 1 if it is asked for a part, and finds none.`,
		Example: `  sudo nodefit inventory
  sudo nodefit inventory --kind dimm -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	flags.register(cmd)
	for _, flag := range flags.filter.Flags() {
		cmd.Flags().StringVar(flag.Value, flag.Name, "", flag.Usage)
	}
	flags.format.register(cmd)
	return cmd
}

func (f *inventoryFlags) run(cmd *cobra.Command) error {
	if err := f.format.validate(); err != nil {
		return err
	}
	cfg, err := f.loadConfig()
	if err != nil {
		return err
	}
	var listers []string
	for _, entry := range cfg.Entries() {
		if entry.ListsParts {
			listers = append(listers, entry.Name)
		}
	}
	if len(listers) == 0 {
		return errors.New("the config switches off every probe that lists parts")
	}
	h, err := f.openHost()
	if err != nil {
		return err
	}
	defer h.Close()
	checked, err := check.Run(cmd.Context(), probes.Env{Host: h, AllowExec: f.allowExec}, cfg, listers)
	if err != nil {
		return exitError{1, err}
	}
	report := inventoryReport{APIVersion: checked.APIVersion, Machine: checked.Parts.Machine(), Parts: f.filter.Apply(checked.Parts)}
	if err := printAs(cmd.OutOrStdout(), f.format, report, report.table); err != nil {
		return exitError{1, err}
	}
	if !h.Replayed() && os.Geteuid() != 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "Only root can read the DIMMs, the power supplies and most serial numbers.")
	}
	for _, p := range checked.Probes {
		if i := slices.IndexFunc(p.Findings, func(f check.Finding) bool { return f.Reason == nodeapi.CheckFailed }); i >= 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "The %s probe's parts may be incomplete: %s\n", p.Name, p.Findings[i].Message)
		}
	}
	if len(report.Parts) == 0 && f.filter != (inventory.Filter{}) {
		return exitError{1, errors.New("no part matches")}
	}
	return nil
}

func (r inventoryReport) table() string {
	rows := [][]string{inventory.Heading()}
	for _, part := range r.Parts {
		rows = append(rows, inventory.Row(part))
	}
	return table(rows)
}
