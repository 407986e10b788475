package repair

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/events"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/ticket"
)

// A ticket is opened on the Node first, and sent from there until the webhook accepts it. So it
// survives the controller, and may arrive twice, with the same id.

// needsTicket reports whether a decision asks for more than the node's open ticket does.
func needsTicket(repairs fleet.Repairs, d decision) bool {
	return d.ticket != nil && (repairs.Ticket == nil || d.ticket.Drain && !repairs.Ticket.Drain)
}

// openTicket decides once more, on the live Node.
func (r *reconciler) openTicket(ctx context.Context, name string) error {
	var opened *fleet.RepairTicket
	err := r.live.EditNode(ctx, name, func(node *corev1.Node) {
		v := view(node)
		if opened = nil; !r.isCandidate(v) {
			return
		}
		if d := r.config.decide(v.fault, v.repairs, time.Now()); needsTicket(v.repairs, d) {
			opened, v.repairs.Ticket = d.ticket, d.ticket
			v.repairs.Record(node)
		}
	})
	if err == nil && opened != nil {
		events.Warning(ctx, r.live, name, "TicketOpened", nameFault(opened.Reason, opened.Probe)+" needs a person: "+opened.Why)
	}
	return err
}

func (v nodeView) hasSpentTicket() bool {
	return v.repairs.Ticket != nil && v.ready() == corev1.ConditionTrue && !v.record.InProgress()
}

func (r *reconciler) hasUnsentTicket(v nodeView) bool {
	return v.repairs.Ticket != nil && v.repairs.Ticket.Sent.IsZero() && r.config.Webhook.isSet()
}

// sendTickets also closes the tickets of the nodes that are well again.
func (r *reconciler) sendTickets(ctx context.Context, s *survey) {
	var acts int
	for _, v := range s.nodes {
		switch m := r.memo(v.Name); {
		case acts == maxActsPerRound:
			return
		case v.hasSpentTicket():
			acts++
			logError(ctx, v.Name, "close a ticket", r.live.EditNode(ctx, v.Name, closeTicket))
		case r.hasUnsentTicket(v) && m.ticket.isOver():
			acts++
			if err := r.sendTicket(ctx, v.Name); err != nil {
				logError(ctx, v.Name, "send a ticket", err)
				m.ticket.extend()
				return // each try at a webhook that hangs takes its whole timeout
			}
		}
	}
}

func closeTicket(node *corev1.Node) {
	v := view(node)
	if !v.hasSpentTicket() {
		return
	}
	if v.repairs.Ticket = nil; len(v.repairs.Attempts) == 0 {
		delete(node.Annotations, nodeapi.RepairAnnotation)
	} else {
		v.repairs.Record(node)
	}
}

func (r *reconciler) sendTicket(ctx context.Context, name string) error {
	node, err := r.live.Node(ctx, name)
	if err != nil || !r.hasUnsentTicket(view(node)) {
		return err
	}
	agents, err := fleet.ListAgents(ctx, r.live, name)
	if err != nil {
		return err
	}
	n, repairs := fleet.Read(node), fleet.RepairsOf(node)
	if err := r.config.Webhook.post(ctx, newMessage(n, agents.Problem(n, time.Now()), repairs)); err != nil {
		return err
	}
	return r.live.EditNode(ctx, name, func(node *corev1.Node) {
		if latest := fleet.RepairsOf(node); latest.Ticket != nil && latest.Ticket.Opened.Equal(repairs.Ticket.Opened) {
			latest.Ticket.Sent = time.Now().UTC()
			latest.Record(node)
		}
	})
}

// A Message is the body of a request to the webhook. Its JSON is a public format.
type Message struct {
	// ID is the same each time that one ticket is sent.
	ID   string `json:"id"`
	Node string `json:"node"`
	// Text is one line, under the key that chat services read.
	Text string `json:"text"`
	Why  string `json:"why"`
	// OutOfService is set if the node is cordoned for a person, or will be once the limits allow.
	OutOfService bool                  `json:"outOfService"`
	Attempts     []fleet.RepairAttempt `json:"attempts"`
	// Ticket and Markdown are what "kubectl nodefit ticket" prints.
	Ticket   *ticket.Ticket `json:"ticket"`
	Markdown string         `json:"markdown"`
}

func newMessage(n fleet.Node, problem *fleet.AgentProblem, repairs fleet.Repairs) Message {
	open, details := repairs.Ticket, ticket.New(n, problem, time.Now())
	id := sha256.Sum256(fmt.Appendln(nil, n.UID, open.Opened.UnixNano()))
	return Message{
		ID: fmt.Sprintf("%x", id[:12]), Node: n.Name, Text: fmt.Sprintf("nodefit: %s needs a person, for %s", n.Name, ticket.Escape(open.Reason)),
		Why: open.Why, OutOfService: open.Drain, Attempts: append([]fleet.RepairAttempt{}, repairs.Attempts...),
		Ticket: details, Markdown: details.Markdown(),
	}
}
