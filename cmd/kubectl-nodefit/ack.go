package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/internal/agentrequest"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

// clearTimeout is how long a probe is given to show what an acknowledgement has cleared.
const clearTimeout = 5 * time.Second

func (p *plugin) ackCommand() *cobra.Command {
	return p.probeCommand(&cobra.Command{
		Use:   "ack NODE PROBE",
		Short: "Clear what a probe has latched, and accept the present inventory",
		Long: `Ack clears what is latched or held as flapping, at once, and accepts the devices
that are there now as the right ones. A cause that is still there, and any new
fault, still counts.`,
		Example: "  kubectl nodefit ack gpu-07 memory",
	}, acknowledge)
}

// acknowledge sends the request, and then says whether the probe has recovered.
func acknowledge(ctx context.Context, r requester) error {
	if err := r.send(ctx, agentrequest.Ack(r.client.RequestID(ctx)), "acknowledged"); err != nil || r.timeout == 0 {
		return err
	}
	t := r.target
	err := t.Await(ctx, r.client, min(clearTimeout, r.timeout), func(p nodeapi.Probe) bool { return p.Status == nodeapi.OK || p.Status == nodeapi.Absent })
	if errors.Is(err, cluster.ErrTimeout) {
		r.out.Line(`%s: %s is still %s. A cause that is still there counts again; see "kubectl nodefit explain %[1]s".`, t.Node, t.Probe.Name, t.Probe.Status)
		return nil
	} else if err != nil {
		return err
	}
	r.out.Line("%s: %s is %s", t.Node, t.Probe.Name, t.Probe.Status)
	return nil
}
