package app

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/nodefit/internal/statefile"
	"nodefit.io/nodefit/internal/history"
	"nodefit.io/nodefit/internal/nodeapi"
)

func historyCommand() *cobra.Command {
	var (
		stateDir string
		since    history.Period
		format   outputFormat
	)
	cmd := &cobra.Command{
		Use:   "history",
		Short: "Show what has happened on this node",
		Long: `History shows the journal that the agent keeps in its state folder: findings that
came and went, closed gates, boots, acknowledgements, silences, config changes
and replaced parts. It needs no cluster, and no running agent.`,
		Example: `  sudo nodefit history --since 24h
  kubectl -n kube-system exec nodefit-x7k2p -- nodefit history -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := format.validate(); err != nil {
				return err
			}
			h, err := statefile.ReadHistory(stateDir)
			if errors.Is(err, fs.ErrNotExist) {
				return exitError{1, fmt.Errorf("%s holds no history: no agent has run with this --state-dir, or only one that is too old to keep one", stateDir)}
			} else if err != nil {
				return exitError{1, err}
			}
			h.Entries = history.Cleaned(history.Since(h.Entries, since.Start(time.Now())))
			h.Node = nodeapi.Clean(h.Node)
			return failWith(1, printAs(cmd.OutOrStdout(), format, h, func() string { return table(history.Table(h.Entries)) }))
		},
	}
	stateDirFlag(cmd, &stateDir)
	cmd.Flags().Var(&since, "since", "show only what happened within this time, such as 12h or 7d")
	format.register(cmd)
	return cmd
}
