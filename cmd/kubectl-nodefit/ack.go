package main

import (
	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/request"
)

func (p *plugin) ackCommand() *cobra.Command {
	return p.probeCommand(&cobra.Command{
		Use:   "ack (NODE | -l QUERY) PROBE",
		Short: "Clear a probe's past faults, and accept the devices that are there now",
		Long: `Some faults stay after the event that caused them, such as a memory error in the
kernel log. A probe that keeps failing and recovering is also held as failed for
a while. Ack clears both at once, and accepts the devices that are there now as
the right ones. A cause that is still there, and any new fault, still counts.

With -l it does so on every selected node that has the probe. A device that any
of them has lost is then no longer missed, so look first with --dry-run.`,
		Example: `  kubectl nodefit ack gpu-07 memory
  kubectl nodefit ack -l pool=gpu memory --dry-run`,
	}, &request.Options{Action: request.Ack})
}
