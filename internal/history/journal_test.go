package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A node has the probe "memory" in the gate "hardware".
type node struct {
	Journal
	now      time.Time
	summary  nodeapi.Summary
	measured bool
	taints   []nodeapi.Taint
	// annotated is set while the Node has the mode annotation.
	annotated bool
}

var (
	taint  = nodeapi.Taint{Key: "nodefit.io/hardware", Value: "failed", Effect: "NoSchedule"}
	dimm   = nodeapi.Part{Kind: "dimm", Location: "A1", Serial: "S1"}
	damage = nodeapi.Finding{Reason: "Damage", Severity: "fail", Subject: "A1", Part: dimm, Action: "reboot", Clears: nodeapi.ByReboot}
	held   = nodeapi.Finding{Reason: "Damage", Severity: "fail", Subject: "A1", Part: dimm, Action: "replace", Clears: nodeapi.ByAck}
)

func newNode() *node {
	n := &node{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	n.summary = nodeapi.Summary{Mode: nodeapi.Enforce, FailedPrefix: nodeapi.Prefix}
	n.reboot()
	n.publish(nodeapi.Open)
	return n
}

func (n *node) observe() {
	n.Observe(n.now, State{Summary: &n.summary, Measured: func(string) bool { return n.measured }, NodeSeen: true, Taints: n.taints, ObserveRequested: n.annotated})
}

// publish lets ten seconds pass.
func (n *node) publish(gate nodeapi.GateState, findings ...nodeapi.Finding) {
	n.now, n.measured = n.now.Add(10*time.Second), true
	p := nodeapi.Probe{Name: "memory", Condition: "MemoryReady", Status: nodeapi.OK, Findings: findings}
	if len(findings) > 0 {
		p.Status = nodeapi.Status(findings[0].Severity)
	}
	n.summary.Probes, n.summary.Gates = []nodeapi.Probe{p}, []nodeapi.Gate{{Name: "hardware", State: gate, Taint: &taint}}
	n.observe()
}

func (n *node) reboot() {
	n.now, n.measured = n.now.Add(5*time.Minute), false
	n.Boot(n.now, n.now.Add(-time.Minute), fmt.Sprint(n.now.Unix()))
	n.summary.Probes = []nodeapi.Probe{{Name: "memory", Status: nodeapi.Unknown}}
	n.summary.Gates = []nodeapi.Gate{{Name: "hardware", State: nodeapi.Pending}}
	n.observe()
}

// story has the first word of each step, and what ended each finding.
func story(entries []nodeapi.HistoryEntry) string {
	var words []string
	for _, step := range Steps(entries) {
		if _, by, found := strings.Cut(step.Detail, ", by "); found && step.What == "cleared" {
			step.What += ":" + strings.Split(by, ",")[0]
		}
		words = append(words, step.What)
	}
	return strings.Join(words, " ")
}

func annotated(t *testing.T, j *Journal) nodeapi.History {
	t.Helper()
	text := j.Annotation()
	require.LessOrEqual(t, len(text), nodeapi.MaxHistory)
	h, err := nodeapi.ParseHistory([]byte(text))
	require.NoError(t, err)
	return h
}

func TestEachEndHasItsCause(t *testing.T) {
	n := newNode()
	n.publish(nodeapi.Closed, damage)
	n.reboot()
	n.publish(nodeapi.Open)
	n.publish(nodeapi.Closed, held)
	n.reboot()
	n.publish(nodeapi.Pending, held)
	n.publish(nodeapi.Closed, held)
	n.Note(n.now, nodeapi.HistoryEntry{Kind: nodeapi.ReplacedEntry, Probe: "other", Part: dimm})
	n.publish(nodeapi.Open)
	n.publish(nodeapi.Closed, damage)
	n.Note(n.now, nodeapi.HistoryEntry{Kind: nodeapi.AckEntry, Probe: "memory"})
	n.publish(nodeapi.Open)
	n.publish(nodeapi.Open, nodeapi.Finding{Reason: "Slow", Severity: "warn"})
	n.publish(nodeapi.Open)
	const want = "boot fail closed boot cleared:reboot open fail closed boot replaced cleared:replacement open " +
		"fail closed acknowledged cleared:acknowledgement open warn cleared:recovery"
	assert.Equal(t, want, story(n.entries))
	assert.Equal(t, want, story(annotated(t, &n.Journal).Entries))
}

func TestNothingChangesWhileNothingHappens(t *testing.T) {
	n := newNode()
	n.taints = []nodeapi.Taint{taint}
	n.publish(nodeapi.Closed, held)
	n.Config(n.now, "one", "")
	restarted := &node{now: n.now, summary: n.summary, taints: n.taints}
	restarted.Merge(n.History("a"))
	restarted.TakeChanged()
	restarted.Merge(annotated(t, &n.Journal))
	restarted.Boot(n.now, n.now, n.entries[0].ID)
	restarted.Config(n.now, "one", "")
	restarted.publish(nodeapi.Closed, held)
	assert.False(t, restarted.TakeChanged())
}

func TestAFindingDoesNotEndBecauseNothingIsKnown(t *testing.T) {
	n := newNode()
	n.publish(nodeapi.Open, nodeapi.Finding{Reason: "Slow", Severity: "warn"})
	n.summary.Probes[0] = nodeapi.Probe{Name: "memory", Condition: "M", Status: nodeapi.Unknown, Findings: []nodeapi.Finding{{Reason: nodeapi.CheckFailed, Severity: "info"}}}
	n.observe()
	n.now = n.now.Add(time.Hour)
	n.publish(nodeapi.Open)
	assert.Equal(t, "boot warn unknown cleared:recovery measured", story(n.entries))
}

func TestATaintIsNoticedEvenAfterAReboot(t *testing.T) {
	n := newNode()
	n.publish(nodeapi.Closed, damage)
	n.taints = []nodeapi.Taint{taint}
	n.reboot()
	closed := n.entries[slices.IndexFunc(n.entries, func(e nodeapi.HistoryEntry) bool { return e.Kind == nodeapi.ClosedEntry })]
	assert.Equal(t, closed.Time, closed.Tainted)
}

// switchTo changes the mode by the annotation. The taint follows ten seconds later.
func (n *node) switchTo(mode nodeapi.Mode) {
	n.summary.Mode, n.annotated = mode, mode == nodeapi.Observe
	n.publish(nodeapi.Closed, held)
	n.taints = nil
	if mode == nodeapi.Enforce {
		n.taints = []nodeapi.Taint{taint}
	}
	n.publish(nodeapi.Closed, held)
}

func lines(entries []nodeapi.HistoryEntry) (lines []string) {
	for _, step := range Steps(entries) {
		lines = append(lines, step.What+": "+step.Detail)
	}
	return lines
}

func TestAGateClosesOnceHoweverOftenTheModeChanges(t *testing.T) {
	n := newNode()
	n.switchTo(nodeapi.Enforce)
	n.switchTo(nodeapi.Observe)
	n.switchTo(nodeapi.Enforce)
	n.switchTo(nodeapi.Observe)
	n.publish(nodeapi.Open, held)
	want := []string{
		"closed: gate hardware",
		"mode: the annotation nodefit.io/mode=observe was set",
		"untainted: gate hardware is still closed, but the node is in observe mode",
		"mode: the annotation nodefit.io/mode=observe was removed, after 20s",
		"tainted: gate hardware, closed for 50s",
		"mode: the annotation nodefit.io/mode=observe was set",
		"untainted: gate hardware is still closed, but the node is in observe mode",
		"open: gate hardware, after 1m20s",
	}
	assert.Equal(t, want, lines(n.entries)[2:])
	assert.Equal(t, want, lines(annotated(t, &n.Journal).Entries)[2:])
	assert.Equal(t, want[5:], lines(Since(n.entries, n.now))[1:], "without the entry in which it closed")
}

func TestATaintThatComesLateGetsALine(t *testing.T) {
	n := newNode()
	n.publish(nodeapi.Closed, held)
	n.now = n.now.Add(time.Hour)
	n.switchTo(nodeapi.Enforce)
	assert.Equal(t, "boot fail closed tainted", story(n.entries))
}

func TestTheModeCountsOnlyOnceTheNodeIsSeen(t *testing.T) {
	n := newNode()
	n.switchTo(nodeapi.Enforce)
	n.summary.Mode = nodeapi.Observe
	n.Observe(n.now, State{Summary: &n.summary, Measured: func(string) bool { return false }})
	assert.Equal(t, "boot fail closed", story(n.entries))
}

func TestObserveModeLiftsTheTaintOfAGateThatIsPendingAfterAReboot(t *testing.T) {
	n := newNode()
	n.switchTo(nodeapi.Enforce)
	n.summary.Mode = nodeapi.Observe
	n.reboot()
	n.observe() // the Node still has the taint
	n.publish(nodeapi.Open, held)
	assert.Equal(t, "boot fail closed boot untainted open", story(n.entries))
}

func TestATaintThatIsNoticedAfterARebootCameWithTheMode(t *testing.T) {
	n := newNode()
	n.switchTo(nodeapi.Enforce)
	n.switchTo(nodeapi.Observe)
	n.summary.Mode, n.annotated = nodeapi.Enforce, false
	n.publish(nodeapi.Closed, held)
	n.taints = []nodeapi.Taint{taint}
	n.reboot()
	assert.Contains(t, lines(n.entries), "tainted: gate hardware, closed for 40s")
}

func TestTheNodeFillsInWhatTheFileLacks(t *testing.T) {
	n := newNode()
	n.publish(nodeapi.Open, nodeapi.Finding{Reason: "Slow", Severity: "warn"})
	file := n.History("a")
	n.publish(nodeapi.Closed, damage)
	for name, stored := range map[string]nodeapi.History{"a file that is behind": file, "no file": {}} {
		next := &node{now: n.now, summary: n.summary}
		next.Merge(stored)
		next.reboot() // before the Node is seen
		next.Merge(annotated(t, &n.Journal))
		next.publish(nodeapi.Open)
		assert.Equal(t, "boot warn cleared:recovery fail closed boot cleared:reboot open", story(next.entries), name)
	}
}

func TestAFloodKeepsWithinBoundsAndSparesTheRest(t *testing.T) {
	for seed := range uint64(3) {
		random, n := rand.New(rand.NewPCG(seed, 0)), newNode()
		n.publish(nodeapi.Closed, held)
		n.Note(n.now, nodeapi.HistoryEntry{Kind: nodeapi.ReplacedEntry, Probe: "memory", Part: dimm})
		for step := range 400 {
			var flood []nodeapi.Finding
			for range random.IntN(nodeapi.MaxFindings) {
				flood = append(flood, nodeapi.Finding{
					Reason: "Noise", Severity: "warn", Subject: fmt.Sprint(random.Uint32()), Message: strings.Repeat("<é", random.IntN(170)),
				})
			}
			n.publish(nodeapi.Open, flood...)
			require.LessOrEqual(t, len(n.entries), maxEntries)
			if step%50 == 49 {
				for _, h := range []nodeapi.History{n.History("a"), annotated(t, &n.Journal)} {
					require.True(t, strings.HasPrefix(story(h.Entries), "boot fail closed replaced"), "seed %d", seed)
					require.Zero(t, h.Dropped)
				}
			}
		}
	}
}

func TestTheAnnotationSaysUpToWhenFailuresAreMissing(t *testing.T) {
	n := newNode()
	for range 50 {
		n.publish(nodeapi.Closed, damage)
		n.publish(nodeapi.Open)
	}
	h := annotated(t, &n.Journal)
	after := func(entries []nodeapi.HistoryEntry) string { return story(Since(entries, h.Dropped.Add(time.Second))) }
	require.NotZero(t, h.Dropped)
	assert.Contains(t, after(h.Entries), "fail closed cleared:recovery open fail closed")
	assert.Equal(t, after(n.entries), after(h.Entries))
}

func TestASilencesReasonStandsApartFromItsTime(t *testing.T) {
	for reason, want := range map[string]string{"wrong": " (wrong)", "": ""} {
		n := newNode()
		n.summary.Probes[0].Silence = &nodeapi.Silence{Until: time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC), Reason: reason}
		n.observe()
		assert.Contains(t, lines(n.entries), "silenced: memory until 2031-01-01T00:00:00Z"+want)
	}
}

func TestStoredTextCannotSteerATerminal(t *testing.T) {
	steps := Steps([]nodeapi.HistoryEntry{{Kind: "new\x1b[2J", Message: "a\r\nb\u202e"}})
	assert.Equal(t, []Step{{What: "new [2J", Detail: "a b"}}, steps)
}

func TestPeriod(t *testing.T) {
	for text, want := range map[string]string{"7d": "7d", "1D12H": "1d12h", "90m": "1h30m", "0.5d": "12h", "": "", "0": "", "-1h": "", "2d-1h": "", "7": "", "1e9d": "", "nand": ""} {
		var p Period
		assert.Equal(t, want == "", p.Set(text) != nil, text)
		assert.Equal(t, want, p.String(), text)
	}
}
