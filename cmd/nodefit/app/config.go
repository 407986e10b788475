package app

import (
	"fmt"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/config"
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
		Use:     "validate FILE",
		Short:   "Check a config file, with each of its overrides",
		Long:    "Validate exits 0 if the agent would accept the file. If not, it names the line and exits 64.",
		Example: "  nodefit config validate config.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := loader.Load(args[0])
			if err != nil {
				return err
			}
			if err := file.CheckComplete(nil); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			for _, note := range file.Notes() {
				fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is valid\n", args[0])
			return nil
		},
	}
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
