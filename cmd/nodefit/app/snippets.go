package app

import (
	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/nodefit/internal/snippets"
	"nodefit.io/nodefit/config"
)

func snippetsCommand(loader config.Loader) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "snippets [NAME...]",
		Short: "Print what DaemonSets, operators, the kubelet and autoscalers must know of the taints",
		Long: `Snippets prints settings for other tools, with the taint keys of the config and
all its overrides. With no NAME it prints every one:

` + snippets.List(),
		Example: `  nodefit config snippets gpu-operator --config config.yaml > gpu-operator-values.yaml
  kubectl -n kube-system exec daemonset/nodefit -- nodefit config snippets --config /etc/nodefit/config.yaml`,
		ValidArgs: snippets.Names(),
		RunE: func(cmd *cobra.Command, names []string) error {
			file, err := loader.Load(path)
			if err != nil {
				return err
			}
			return snippets.Write(cmd.OutOrStdout(), file, names...)
		},
	}
	cmd.Flags().StringVar(&path, "config", "", "config `file`; without one the defaults apply")
	must(cmd.MarkFlagFilename("config", "yaml", "yml", "json"))
	return cmd
}
