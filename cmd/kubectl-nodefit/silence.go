package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/request"
	"nodefit.io/nodefit/internal/nodeapi"
)

func (p *plugin) silenceCommand() *cobra.Command {
	var lift bool
	options := request.Options{Action: request.Silence}
	cmd := p.probeCommand(&cobra.Command{
		Use:   "silence (NODE | -l QUERY) PROBE (--for DURATION --reason TEXT | --lift)",
		Short: "Stop a probe from running and gating, for a time",
		Long: `Silence stops a probe on one node, or with -l on many, so that a GPU can be reset
or a false alarm sat out. Until it expires the probe closes no gate, and its
condition is Unknown. "status" shows the node as silenced, unless it has
something worse, such as a warning. "status -o wide" always shows the silence.`,
		Example: `  kubectl nodefit silence gpu-07 gpu --for 2h --reason "resetting GPU 3"
  kubectl nodefit silence -l pool=gpu gpu --for 1h --reason "new driver"
  kubectl nodefit silence gpu-07 gpu --lift`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if lift {
				options.Action = request.LiftSilence
			} else if options.Length < time.Second || nodeapi.Clean(options.Reason) == "" {
				return usageError(cmd, errors.New("say how long with --for, such as 2h, and why with --reason"))
			}
			return nil
		},
	}, &options)
	cmd.Flags().Var(newDuration(&options.Length, 0), "for", "how long, such as 2h or 3d")
	cmd.Flags().StringVar(&options.Reason, "reason", "", "why, for whoever looks next")
	cmd.Flags().BoolVar(&lift, "lift", false, "end the silence now")
	cmd.MarkFlagsMutuallyExclusive("lift", "for")
	return cmd
}
