package app

import (
	"fmt"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/nodefit/internal/npd"
	"nodefit.io/nodefit/config"
)

func importNPDCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import-npd FILE...",
		Short: "Turn node-problem-detector's monitor files into a config",
		Long: `Import-npd prints a config with the scripts, patterns, conditions and reasons of
node-problem-detector's custom-plugin and log-monitor JSON files. True still
means a problem.

What it cannot carry over it names, on standard error and in comments.`,
		Example: "  nodefit config import-npd kernel-monitor.json custom-plugin-monitor.json > nodefit.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			var files []npd.File
			for _, name := range names {
				data, err := config.Read(name)
				if err != nil {
					return err
				}
				files = append(files, npd.File{Name: name, Data: data})
			}
			text, notes, err := npd.Import(files)
			if err != nil {
				return err
			}
			for _, note := range notes {
				fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		},
	}
}
