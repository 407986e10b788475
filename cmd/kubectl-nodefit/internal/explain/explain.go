// Package explain makes the report of "kubectl nodefit explain": why each of a
// node's gates is open or not, and what keeps a given pod off the node.
package explain

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

const maxEvents = 10

// A Report is all that is known of one node.
type Report struct {
	Node        string             `json:"node"`
	State       fleet.State        `json:"state"`
	Unwatched   *Unwatched         `json:"unwatched,omitempty"`
	Problems    []fleet.Problem    `json:"problems,omitempty"`
	Cordoned    bool               `json:"cordoned,omitempty"`
	Taints      []corev1.Taint     `json:"taints,omitempty"`
	Maintenance *fleet.Maintenance `json:"maintenance,omitempty"`
	// Repairs is what the controller has tried.
	Repairs fleet.Repairs `json:"repairs,omitzero"`
	// Acceptance is the controller's record of the node's tests.
	Acceptance acceptance.Record `json:"acceptance,omitzero"`
	// Ruleset is the one in force, as the agent last reported it.
	Ruleset int `json:"ruleset,omitempty"`
	// NewerRuleset is set only if the node is watched, and its agent knows a newer ruleset.
	NewerRuleset *nodeapi.RulesetPreview `json:"newerRuleset,omitempty"`
	// Summary is the agent's last report, even if the node is unwatched. If that report is stale,
	// it is corrected by the Node's conditions, gate labels and taints.
	Summary *nodeapi.Summary `json:"summary,omitempty"`
	Events  []Event          `json:"events,omitempty"`
	Pod     *Placement       `json:"pod,omitempty"`
	Notes   []string         `json:"notes,omitempty"`
	// Runbooks are those for the node's state and for its findings.
	Runbooks []Runbook `json:"runbooks,omitempty"`

	node fleet.Node
	// verdicts has the gates and probes to print. It is Summary, unless the node has none.
	verdicts *nodeapi.Summary
}

// Unwatched says why no live agent reports on the node, and what to do about it.
type Unwatched struct {
	*fleet.AgentProblem
	Remedy string `json:"remedy"`
}

// An Event is a Kubernetes Event about the node, from any source.
type Event struct {
	At      time.Time `json:"at"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int32     `json:"count,omitempty"`
}

// Read explains a node. If pod is not nil, it also says what keeps that pod off the node.
func Read(ctx context.Context, c *cluster.Client, name string, pod *corev1.Pod) (*Report, error) {
	node, err := lookup.Node(ctx, c, name)
	if err != nil {
		return nil, err
	}
	agents, err := fleet.ListAgents(ctx, c, node.Name)
	if err != nil {
		return nil, err
	}
	n := fleet.Read(node)
	r := &Report{Node: n.Name, Cordoned: n.Spec.Unschedulable, Taints: n.Spec.Taints, Ruleset: n.Ruleset(), Summary: n.Summary, node: n}
	agentProblem := agents.Problem(n, time.Now())
	if agentProblem != nil {
		r.Unwatched = &Unwatched{AgentProblem: agentProblem, Remedy: advice.ForAgent(agentProblem)}
	} else {
		r.NewerRuleset = n.NewerRuleset()
	}
	r.verdicts = n.Verdicts(agentProblem)
	switch {
	case agentProblem == nil || n.Summary == nil:
	case agentProblem.Stale != "":
		r.Summary = r.verdicts
	default:
		r.verdicts = n.Summary
	}
	r.State, r.Problems = fleet.Assess(n, agentProblem)
	r.Repairs = fleet.RepairsOf(node)
	r.Acceptance = n.Tests()
	if m, ok := fleet.MaintenanceOf(node); ok {
		r.Maintenance = &m
	}
	r.Runbooks = r.findRunbooks()
	if pod != nil {
		r.Pod = checkPlacement(pod, n, r.verdicts.Gates)
	}
	if n.Summary != nil && n.Summary.Shortened {
		r.Notes = append(r.Notes, "The report was shortened to fit among the Node's annotations, so it lacks some details. The agent's /status page has them all.")
	}
	if agents.Forbidden {
		r.Notes = append(r.Notes, advice.CannotListAgents)
	}
	if r.Events, err = recentEvents(ctx, c, n.Name); apierrors.IsForbidden(err) {
		r.Notes = append(r.Notes, "You may not list Events in the default namespace, so none are shown.")
	} else if err != nil {
		return nil, err
	}
	return r, nil
}

func recentEvents(ctx context.Context, c *cluster.Client, node string) (events []Event, err error) {
	options := metav1.ListOptions{FieldSelector: fields.Set{"involvedObject.kind": "Node", "involvedObject.name": node}.String()}
	_, err = cluster.Each(ctx, c.CoreV1().Events(metav1.NamespaceDefault).List, options, func(e *corev1.Event) {
		at := cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
		events = append(events, Event{At: at.UTC(), Type: e.Type, Reason: e.Reason, Message: e.Message, Count: e.Count})
	})
	slices.SortFunc(events, func(a, b Event) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Reason, b.Reason)) })
	return events[max(0, len(events)-maxEvents):], err
}
