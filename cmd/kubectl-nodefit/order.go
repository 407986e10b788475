package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/order"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

// orderCommand completes a command that gives an order about NODE PROBE.
func (p *plugin) orderCommand(cmd *cobra.Command, give func(context.Context, *order.Target) error) *cobra.Command {
	timeout := cmd.Flags().Duration("timeout", 30*time.Second, "how long the agent has to answer; 0 does not wait")
	cmd.Args = takes("node", "probe")
	cmd.ValidArgsFunction = p.completeEach(nodeNames, probeNames)
	cmd.RunE = p.withCluster(func(ctx context.Context, c *cluster.Client, args []string) error {
		target, err := order.Find(ctx, c, p.out, args[0], args[1], max(0, *timeout))
		if err != nil {
			return err
		}
		return give(ctx, target)
	})
	return cmd
}

func (p *plugin) ackCommand() *cobra.Command {
	return p.orderCommand(&cobra.Command{
		Use:   "ack NODE PROBE",
		Short: "Clear what a probe has latched, and accept the present inventory",
		Long: `Ack clears what is latched or held as flapping, at once, and accepts the devices
that are there now as the right ones. A cause that is still there, and any new
fault, still counts.`,
		Example: "  kubectl nodefit ack gpu-07 memory",
	}, func(ctx context.Context, target *order.Target) error { return target.Ack(ctx) })
}

func (p *plugin) silenceCommand() *cobra.Command {
	var (
		length time.Duration
		reason string
		lift   bool
	)
	cmd := p.orderCommand(&cobra.Command{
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
	}, func(ctx context.Context, target *order.Target) error {
		if lift {
			return target.Lift(ctx)
		}
		return target.Silence(ctx, length, reason)
	})
	cmd.Flags().DurationVar(&length, "for", 0, "how long, such as 2h")
	cmd.Flags().StringVar(&reason, "reason", "", "why, for whoever looks next")
	cmd.Flags().BoolVar(&lift, "lift", false, "end the silence now")
	cmd.MarkFlagsMutuallyExclusive("lift", "for")
	return cmd
}
