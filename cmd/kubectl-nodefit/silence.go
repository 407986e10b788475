package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/agentrequest"
	"nodefit.io/nodefit/internal/nodeapi"
)

func (p *plugin) silenceCommand() *cobra.Command {
	var (
		length time.Duration
		reason string
		lift   bool
	)
	cmd := p.probeCommand(&cobra.Command{
		Use:   "silence NODE PROBE (--for DURATION --reason TEXT | --lift)",
		Short: "Stop a probe from running and gating, for a time",
		Long: `Silence stops a probe on one node, so that a GPU can be reset or a false alarm
sat out. Until it expires the probe closes no gate, its condition is Unknown,
and "status" shows the node as silenced.`,
		Example: `  kubectl nodefit silence gpu-07 gpu --for 2h --reason "resetting GPU 3"
  kubectl nodefit silence gpu-07 gpu --lift`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if !lift && (length < time.Second || nodeapi.Clean(reason) == "") {
				return usageError(cmd, errors.New("say how long with --for, such as 2h, and why with --reason"))
			}
			return nil
		},
	}, func(ctx context.Context, r requester) error {
		if lift {
			return r.send(ctx, agentrequest.LiftSilence(), "is not silenced")
		}
		until := time.Now().Add(length).Truncate(time.Second)
		return r.send(ctx, agentrequest.Silence(until, reason), "silenced until "+screen.Time(until))
	})
	cmd.Flags().DurationVar(&length, "for", 0, "how long, such as 2h")
	cmd.Flags().StringVar(&reason, "reason", "", "why, for whoever looks next")
	cmd.Flags().BoolVar(&lift, "lift", false, "end the silence now")
	cmd.MarkFlagsMutuallyExclusive("lift", "for")
	return cmd
}
