package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A State sums up a node in one word: that of its worst problem.
type State string

const (
	Closed State = "closed"
	// Failing is a probe's failure that closes no gate.
	Failing       State = "failing"
	Unwatched     State = "unwatched"
	Pending       State = "pending"
	Unknown       State = "unknown"
	Warn          State = "warn"
	Silenced      State = "silenced"
	InMaintenance State = "maintenance"
	OK            State = "ok"
)

// States are in order, worst first.
var States = []State{Closed, Failing, Unwatched, Pending, Unknown, Warn, Silenced, InMaintenance, OK}

// Compare puts the worse state first.
func (s State) Compare(other State) int {
	return cmp.Compare(slices.Index(States, s), slices.Index(States, other))
}

// A Problem is one thing that keeps a node from being ok.
type Problem struct {
	// State is what the node would be with this problem alone.
	State   State     `json:"state"`
	Probe   string    `json:"probe,omitempty"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Since   time.Time `json:"since,omitzero"`
	// Part and Action are those of the finding, if the problem is one and the agent reports them.
	Part   nodeapi.Part `json:"part,omitzero"`
	Action string       `json:"action,omitempty"`
}

// Text is the reason and the message.
func (p Problem) Text() string { return p.Reason + ": " + p.Message }

// Assess returns a node's state and its problems, worst first. It goes by [Node.Verdicts].
func Assess(n Node, agentProblem *AgentProblem) (State, []Problem) {
	var problems []Problem
	if agentProblem != nil {
		problems = append(problems, Problem{State: Unwatched, Reason: string(agentProblem.Reason), Message: agentProblem.Message})
		if agentProblem.Stale != "" && agentProblem.Reason != StateStale {
			problems = append(problems, Problem{State: Unwatched, Reason: string(StateStale), Message: agentProblem.Stale})
		}
	}
	problems = append(problems, reportedProblems(n.Verdicts(agentProblem))...)
	if m, ok := MaintenanceOf(n.Node); ok {
		problems = append(problems, Problem{State: InMaintenance, Reason: "Maintenance", Message: m.Reason, Since: m.Since})
	}
	if len(problems) == 0 {
		return OK, nil
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return a.State.Compare(b.State) })
	return problems[0].State, problems
}

func reportedProblems(s *nodeapi.Summary) (problems []Problem) {
	for _, p := range s.Probes {
		problems = append(problems, probeProblems(s, p)...)
	}
	for _, g := range s.Gates {
		state := State(g.State)
		explained := slices.ContainsFunc(problems, func(p Problem) bool { return p.State == state && slices.Contains(g.Causes, p.Probe) })
		if g.State == nodeapi.Open || explained {
			continue
		}
		p := Problem{State: Closed, Reason: "GateClosed", Message: describeGate(g), Since: s.Time(g.Since)}
		if g.State == nodeapi.Pending {
			p.State, p.Reason = Pending, "GatePending"
		}
		problems = append(problems, p)
	}
	if s.RateLimited {
		problems = append(problems, Problem{State: Warn, Reason: "RateLimited", Message: "something keeps changing, so the agent's writes are delayed"})
	}
	if s.ConfigError != "" {
		problems = append(problems, Problem{State: Warn, Reason: "ConfigInvalid", Message: s.ConfigError})
	}
	return problems
}

func describeGate(g nodeapi.Gate) string {
	switch causes := strings.Join(g.Causes, ", "); {
	case g.State == nodeapi.Pending:
		return g.Name + " waits for " + cmp.Or(causes, "the node to restart")
	case causes != "":
		return g.Name + " is closed by " + causes
	}
	return g.Name + " is closed"
}

func probeProblems(s *nodeapi.Summary, p nodeapi.Probe) (problems []Problem) {
	state := Unknown
	switch {
	case p.Silence != nil:
		state = Silenced
	case p.Status == nodeapi.OK, p.Status == nodeapi.Absent:
		return nil
	case p.Status == nodeapi.Fail:
		state = Failing
	case p.Status == nodeapi.Warn:
		state = Warn
	}
	// A probe that keeps a gate closed or pending takes the gate's state, if that is worse.
	for _, g := range s.Gates {
		if gateState := State(g.State); slices.Contains(g.Causes, p.Name) && g.State != nodeapi.Open && gateState.Compare(state) < 0 {
			state = gateState
		}
	}
	since := s.Time(p.Since)
	switch {
	case p.Silence != nil:
		return []Problem{{State: state, Probe: p.Name, Reason: "Silenced", Message: p.Name + " " + p.Silence.Describe(), Since: since}}
	case len(p.Findings) == 0:
		return []Problem{{State: state, Probe: p.Name, Reason: "NotMeasured", Message: p.Name + " has not finished a check", Since: since}}
	}
	for i, f := range p.Findings {
		problem := Problem{Probe: p.Name, Reason: f.Reason, Message: f.Text(), Part: f.Part, Action: f.Action}
		switch {
		case i == 0, f.Severity == string(p.Status):
			problem.State, problem.Since = state, since
		case f.Severity == string(nodeapi.Warn):
			problem.State = Warn
		default:
			continue
		}
		problems = append(problems, problem)
	}
	return problems
}
