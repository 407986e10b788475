package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/ticket"
)

func (p *plugin) ticketCommand() *cobra.Command {
	formats := []string{"markdown", "json", "yaml"}
	var format string
	cmd := &cobra.Command{
		Use:   "ticket NODE",
		Short: "Write what a vendor or a technician needs to repair a node",
		Long: `Ticket gives the machine and its serial number, each faulty part and where it is,
the evidence with its times, earlier faults, firmware versions, and what to do.
It reads only the Node, so it works when the machine is dead.`,
		Example: `  kubectl nodefit ticket gpu-07 > gpu-07.md
  kubectl nodefit ticket gpu-07 -o json`,
		Args:              exactArgs("node"),
		ValidArgsFunction: p.completeEach(nodeNames),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if format != "md" && !slices.Contains(formats, format) {
				return usageError(cmd, errors.New("--output must be markdown, json or yaml"))
			}
			return nil
		},
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, args []string) error {
			report, err := readTicket(ctx, c, args[0])
			if err != nil {
				return err
			}
			return p.out.Show(ticketReport{report}, screen.Format(format))
		}),
	}
	cmd.Flags().StringVarP(&format, "output", "o", formats[0], "`format`: markdown, json or yaml")
	must(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

// A ticketReport prints a ticket as Markdown.
type ticketReport struct{ *ticket.Ticket }

func (t ticketReport) Print(s *screen.Screen, _ bool) { fmt.Fprint(s, t.Markdown()) }

func readTicket(ctx context.Context, c *cluster.Client, name string) (*ticket.Ticket, error) {
	node, err := lookup.Node(ctx, c, name)
	if err != nil {
		return nil, err
	}
	agents, err := fleet.ListAgents(ctx, c, node.Name)
	if err != nil {
		return nil, err
	}
	n, now := fleet.Read(node), time.Now()
	problem := agents.Problem(n, now)
	if !n.Reported() {
		return nil, fmt.Errorf("%s: %s. %s", n.Name, problem.Message, advice.ForAgent(problem))
	}
	return ticket.New(n, problem, now), nil
}
