package app

import (
	"fmt"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/helmvalues"
)

func configCommand(loader config.Loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Check a config file, or print one to start from",
		// Without these, cobra answers a misspelt subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		validateCommand(loader),
		defaultCommand(loader),
		importNPDCommand(),
		snippetsCommand(loader),
	)
	return cmd
}

func validateCommand(loader config.Loader) *cobra.Command {
	return &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a config file, with each of its overrides",
		Long: `Validate exits 0 if the agent would accept the file. If not, it names the line and exits 64.
Of a file of Helm values, it checks the config that the chart would make.`,
		Example: "  nodefit config validate config.yaml\n  nodefit config validate values.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			data, err := config.Read(args[0])
			if err != nil {
				return err
			}
			file, source, err := parseConfigOrValues(loader, data)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			for _, note := range append(source.Notes(), file.Notes()...) {
				fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
			}
			if source == helmvalues.ConfigFile {
				fmt.Fprintf(cmd.OutOrStdout(), "%s is valid\n", args[0])
			} else {
				fmt.Fprintf(cmd.OutOrStdout(), "%s holds Helm values, and the agent's config in them is valid\n", args[0])
			}
			return nil
		},
	}
}

func parseConfigOrValues(loader config.Loader, data []byte) (*config.File, helmvalues.Source, error) {
	data, source, err := helmvalues.Config(data)
	if err != nil {
		return nil, source, err
	}
	file, err := loader.Parse(data)
	if err != nil {
		return nil, source, err
	}
	return file, source, file.CheckComplete(nil)
}

func defaultCommand(loader config.Loader) *cobra.Command {
	return &cobra.Command{
		Use:               "default",
		Short:             "Print the default config, with comments",
		Example:           "  nodefit config default > config.yaml",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := loader.Default()
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
}
