package probetest

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/internal/runner"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// A Node is a replayed host, and what the agent remembers of one probe on it.
type Node struct {
	// Dir is the host's root folder.
	Dir string
	// Cluster and AllowExec are passed on by Env.
	Cluster   probes.Cluster
	AllowExec bool

	t       testing.TB
	entry   probeconf.Entry
	ruleset probes.Ruleset
	host    *host.Host
	engine  *verdict.Engine
	runner  *runner.Manual
	wall    time.Time
	boots   int
	acks    int
	// seq counts the records that Log has written.
	seq int
}

// New lays out a host that has been up for a day with a quiet log, unless the
// files say otherwise. It is for a test that builds the probe itself; [Start] does that too.
func New(t testing.TB, files Files) *Node {
	t.Helper()
	policy := verdict.ProbePolicy{Name: "probe", Condition: verdict.ConditionPolicy{Type: "Test"}}
	return newNode(t, probeconf.Entry{Name: policy.Name, Timeout: time.Minute, Policy: policy}, files)
}

func newNode(t testing.TB, entry probeconf.Entry, files Files) *Node {
	t.Helper()
	entry.Policy.Damping = verdict.Damping{}
	n := &Node{t: t, Dir: t.TempDir(), entry: entry, ruleset: probes.LatestRuleset(), wall: time.Now()}
	n.boot(Files{"proc/uptime": "86400.00 0\n"}.With(files))
	n.startAgent(verdict.State{})
	t.Cleanup(func() { n.runner.Close() })
	return n
}

func (n *Node) boot(files Files) {
	n.t.Helper()
	n.boots++
	n.Write(Files{"proc/sys/kernel/random/boot_id": fmt.Sprintf("boot-%d\n", n.boots), "dev/kmsg": ""})
	n.Write(files)
	var err error
	n.host, err = host.Replay(n.Dir)
	require.NoError(n.t, err)
}

func (n *Node) startAgent(state verdict.State) {
	n.engine = verdict.New(n.now(), n.host.BootID(), n.policy(), state)
	n.runner = runner.NewManual(n.host, n.entry, n.engine.LogPosition(n.entry.Name))
	n.observeNode()
}

// stopAgent returns the state as it would come back from the state file.
func (n *Node) stopAgent() (state verdict.State) {
	n.t.Helper()
	n.runner.Close()
	data, err := json.Marshal(n.engine.Save())
	require.NoError(n.t, err)
	require.NoError(n.t, json.Unmarshal(data, &state))
	return state
}

func (n *Node) policy() verdict.Policy {
	return verdict.Policy{Ruleset: n.ruleset, Probes: []verdict.ProbePolicy{n.entry.Policy}}
}

func (n *Node) now() verdict.Moment { return verdict.Moment{Uptime: n.host.Uptime(), Wall: n.wall} }

// observeNode gives the engine the Node object, whose annotation counts the acknowledgements.
func (n *Node) observeNode() {
	n.engine.ObserveNode(n.now(), verdict.Node{UID: "uid", Annotations: map[string]string{nodeapi.AckPrefix + n.entry.Name: fmt.Sprint(n.acks)}})
}

// Env is what to build the probe with.
func (n *Node) Env() probes.Env {
	return probes.Env{Host: n.host, Cluster: n.Cluster, AllowExec: n.AllowExec}
}

// UseRuleset changes the ruleset in force, which at first is the newest.
func (n *Node) UseRuleset(ruleset probes.Ruleset) {
	n.ruleset = ruleset
	n.engine.Configure(n.now(), n.policy())
}

// Advance lets time pass.
func (n *Node) Advance(d time.Duration) {
	n.host.Resume(n.host.Uptime() + d)
	n.wall = n.wall.Add(d)
}

// Ack acknowledges the probe, as "kubectl nodefit ack" does.
func (n *Node) Ack() {
	n.acks++
	n.observeNode()
}

// Restart stops the agent and starts another, which has the state file and
// reads the log from its start. The probe must be built anew.
func (n *Node) Restart() {
	n.t.Helper()
	n.startAgent(n.stopAgent())
}

// Reboot starts a new boot, a minute old and with an empty log. The probe must be built anew.
func (n *Node) Reboot() {
	n.t.Helper()
	state := n.stopAgent()
	n.wall = n.wall.Add(2 * time.Minute)
	n.boot(Files{"proc/uptime": "60.00 0\n"})
	n.startAgent(state)
}

// Check gives the probe the log records that it has not seen, then checks it once.
func (n *Node) Check(p probes.Probe) Outcome {
	n.t.Helper()
	j := &judge{node: n}
	n.runner.Check(n.t.Context(), p, j)
	summary := n.engine.Step(n.now()).Summary.Probes[0]
	return Outcome{Status: summary.Status, Findings: n.engine.Findings(n.entry.Name), Features: summary.Features, Result: j.report.Result, Err: j.report.Err}
}

// judge passes what the runner finds to the engine, and keeps the check's report.
type judge struct {
	node   *Node
	report verdict.Report
}

func (j *judge) Advise(probe string) verdict.Advice { return j.node.engine.Advise(probe) }

func (j *judge) RecordLogFinding(s verdict.Sighting) { j.node.engine.RecordLogFinding(j.node.now(), s) }

func (j *judge) Record(r verdict.Report, _ time.Duration) {
	j.report = r
	j.node.engine.Record(j.node.now(), r)
}
