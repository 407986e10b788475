package verdict

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

var (
	linkDown = &probes.Reason{Name: "LinkDown", Severity: probes.Fail, Remedy: "Check the cable."}
	linkSlow = &probes.Reason{Name: "LinkSlow", Severity: probes.Warn}
	lockup   = &probes.Reason{Name: "Lockup", Severity: probes.Warn, Certain: true, Clears: probes.ByQuiet, Quiet: 10 * time.Minute}
	damage   = &probes.Reason{Name: "Damage", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot, Remedy: "Replace it."}
	appFault = &probes.Reason{Name: "AppFault", Severity: probes.Info, Clears: probes.ByQuiet, Quiet: time.Minute}
)

// The outcomes that a simulated probe can be set to give.
var (
	healthy    = Report{}
	absent     = Report{Result: probes.Result{Absent: true}}
	warning    = Report{Result: probes.Result{Findings: []probes.Finding{linkSlow.On("eth0", "runs slow")}}}
	failing    = Report{Result: probes.Result{Findings: []probes.Finding{linkDown.On("eth0", "has no link")}}}
	checkFails = Report{Err: errors.New("permission denied")}
)

const (
	joinKey    = nodeapi.DefaultPendingPrefix
	pendingKey = joinKey + "-net"
	failedKey  = "nodefit.io/net"
	interval   = 10 * time.Second
)

// A sim is one node on virtual time, with probes "a" and "b" in the gate "net".
// It schedules checks as the runner does, and applies each plan to its Node.
type sim struct {
	t      *testing.T
	policy Policy
	engine *Engine
	now    Moment
	boots  int
	node   Node
	plan   *Plan
	events []Event
	// results holds what each probe's next check gives; a probe left out never answers.
	results map[string]Report
	checked map[string]time.Duration
	log     []Sighting
	// labels are those that others have set on the Node.
	labels map[string]string
	// writes counts the plans that differed from the one before.
	writes int
}

func newSim(t *testing.T, setUp ...func(*sim)) *sim {
	s := &sim{
		t:       t,
		now:     Moment{Uptime: time.Hour, Wall: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)},
		node:    Node{UID: "uid", Annotations: map[string]string{}, Conditions: map[string]Condition{}},
		results: map[string]Report{"a": healthy, "b": healthy},
		policy: Policy{
			Mode:   nodeapi.Enforce,
			Taints: TaintKeys{PendingPrefix: joinKey, FailedPrefix: nodeapi.Prefix},
			Probes: []ProbePolicy{
				{Name: "a", Condition: ConditionPolicy{Type: "nodefit.io/AReady"}, Damping: DefaultDamping()},
				{Name: "b", Condition: ConditionPolicy{Type: "nodefit.io/BReady"}, Damping: DefaultDamping()},
			},
			Gates: []GatePolicy{{
				Name: "net", Probes: []string{"a", "b"}, Effect: "NoSchedule",
				UnknownTimeout: 5 * time.Minute, PendingTimeout: 15 * time.Minute, Budget: Budget{Max: nodeapi.Limit{N: 1}},
			}},
		},
	}
	s.policy.Labels.SetDefaults()
	for _, f := range setUp {
		f(s)
	}
	s.start(State{})
	return s
}

func addJoinTaint(n *Node) {
	n.Taints = append(n.Taints, nodeapi.Taint{Key: joinKey, Value: "pending", Effect: "NoSchedule"})
}

func joining(s *sim) { addJoinTaint(&s.node) }

func reporting(probe string, r Report) func(*sim) { return func(s *sim) { s.results[probe] = r } }

func gateWith(change func(*GatePolicy)) func(*sim) {
	return func(s *sim) { change(&s.policy.Gates[0]) }
}

// start starts an agent, which reads the log again from the start of the boot.
func (s *sim) start(state State) {
	s.engine, s.checked = New(s.now, fmt.Sprint("boot-", s.boots), s.policy, state), map[string]time.Duration{}
	s.engine.ObserveNode(s.now, s.node)
	resume := s.engine.LogPosition("a")
	for _, sighting := range s.log {
		if sighting.Position.After(resume) {
			s.engine.RecordLogFinding(s.now, sighting)
		}
	}
	s.tick()
}

// stored is the state as it comes back from a file.
func (s *sim) stored() (state State) {
	data, err := json.Marshal(s.engine.Save())
	require.NoError(s.t, err)
	require.NoError(s.t, json.Unmarshal(data, &state))
	return state
}

func (s *sim) reboot(state State) {
	s.boots++
	s.log, s.now = nil, Moment{Uptime: time.Minute, Wall: s.now.Wall.Add(3 * time.Minute)}
	s.start(state)
}

func (s *sim) tick() {
	for _, pp := range s.policy.Probes {
		advice, every := s.engine.Advise(pp.Name), interval
		if advice.Urgent {
			every = 2 * time.Second
		}
		if r, answers := s.results[pp.Name]; answers && !advice.Paused && (advice.Due || s.now.Uptime-s.checked[pp.Name] >= every) {
			r.Probe, r.Started, s.checked[pp.Name] = pp.Name, s.now.Uptime, s.now.Uptime
			s.engine.Record(s.now, r)
		}
	}
	if plan := s.engine.Step(s.now); plan != s.plan {
		s.apply(plan)
	}
	s.events = append(s.events, s.engine.TakeEvents()...)
}

func (s *sim) apply(plan *Plan) {
	if s.plan == nil || !plan.equal(s.plan) {
		s.writes++
	}
	s.plan = plan
	node := s.node
	node.Conditions, node.Annotations, node.Labels = maps.Clone(node.Conditions), maps.Clone(node.Annotations), maps.Clone(plan.Labels)
	maps.Copy(node.Labels, s.labels)
	delete(node.Conditions, "nodefit.io/AReady")
	delete(node.Conditions, "nodefit.io/BReady")
	for _, c := range plan.Conditions {
		node.Conditions[c.Type] = c
	}
	node.Taints = slices.DeleteFunc(slices.Clone(node.Taints), func(t nodeapi.Taint) bool { return slices.Contains(plan.TaintKeys, t.Key) })
	for _, t := range plan.Taints {
		node.Taints = append(node.Taints, t.Taint)
	}
	summary := *plan.Summary
	summary.At = nodeapi.SecondsOf(plan.Uptime)
	text, err := json.Marshal(summary)
	require.NoError(s.t, err)
	node.Annotations[nodeapi.StateAnnotation] = string(text)
	s.node = node
	s.engine.ObserveNode(s.now, node)
}

func (s *sim) advanceClock(d time.Duration) {
	s.now.Uptime, s.now.Wall = s.now.Uptime+d, s.now.Wall.Add(d)
}

// run lets time pass, a second at a time.
func (s *sim) run(d time.Duration) {
	for range d / time.Second {
		s.advanceClock(time.Second)
		s.tick()
	}
}

// set changes what a probe says, and has it checked at once.
func (s *sim) set(probe string, r Report) {
	s.results[probe], s.checked[probe] = r, -time.Hour
	s.tick()
}

// logFinding has the kernel log something for probe "a".
func (s *sim) logFinding(f probes.Finding) {
	sighting := Sighting{Probe: "a", Finding: f, At: s.now.Uptime, Position: host.Position{Seq: uint64(len(s.log) + 1), Stamp: s.now.Uptime}}
	s.log = append(s.log, sighting)
	s.engine.RecordLogFinding(s.now, sighting)
	s.tick()
}

func (s *sim) edit(change func(*Node)) {
	s.node.Annotations, s.node.Conditions = maps.Clone(s.node.Annotations), maps.Clone(s.node.Conditions)
	change(&s.node)
	s.engine.ObserveNode(s.now, s.node)
	s.tick()
	s.tick()
}

func (s *sim) annotate(key, value string) { s.edit(func(n *Node) { n.Annotations[key] = value }) }

// conditionOfA is probe a's condition as "Status Reason".
func (s *sim) conditionOfA() string { return s.condition("nodefit.io/AReady") }

func (s *sim) condition(kind string) string {
	if c, ok := s.node.Conditions[kind]; ok {
		return c.Status + " " + c.Reason
	}
	return "none"
}

func (s *sim) gate() string { return s.node.Labels["nodefit.io/gate.net"] }

func (s *sim) taints() (keys []string) {
	for _, t := range s.node.Taints {
		keys = append(keys, t.Key)
	}
	return keys
}

func (s *sim) eventReasons() (reasons []string) {
	for _, e := range s.events {
		reasons = append(reasons, e.Reason)
	}
	return reasons
}

// restarts are the two ways in which an agent comes back.
var restarts = map[string]func(*sim) State{
	"with the state file":    (*sim).stored,
	"without the state file": func(*sim) State { return State{} },
}
