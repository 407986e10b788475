package agent

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/cmd/nodefit/internal/statefile"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

const ours = "declared.feature.node.kubernetes.io/"

// A machine publishes the labels that the config in force gives it, as the loop and the reporter do.
type machine struct {
	*driver
	t *testing.T
	// features are by the probe that declares them.
	features map[string]map[string]string
	pool     string
	reselect string
	// unchecked probes declare nothing yet.
	unchecked []string
	events    []string
}

func newMachine(t *testing.T, text string) *machine {
	m := &machine{driver: newDriver(statefile.Content{}), t: t, pool: "a", features: map[string]map[string]string{
		"memory": {"memory.gib": "512"}, "numa": {"numa.nodes": "1"}, "facts": {"kernel.version": "6008"},
	}}
	m.configure(text)
	return m
}

func (m *machine) configure(text string) {
	m.file(fileWith(strings.ReplaceAll(text, "OURS/", ours)))
	require.NoError(m.t, m.err)
}

// settle writes the Node until nothing changes, and returns how many writes that took.
func (m *machine) settle() (writes int) {
	for ; ; writes++ {
		require.Less(m.t, writes, 40, "the labels never settle")
		features := map[string]string{}
		summary := nodeapi.Summary{Version: nodeapi.SummaryVersion}
		for _, p := range m.config.Probes {
			if slices.Contains(m.unchecked, p.Name) {
				summary.Probes = append(summary.Probes, nodeapi.Probe{Name: p.Name, Status: nodeapi.Unknown})
			} else {
				maps.Copy(features, m.features[p.Name])
			}
		}
		labels := m.config.Policy.Labels.Render(features)
		summary.Owns.Labels = slices.Sorted(maps.Keys(labels))
		labels["pool"] = m.pool
		state, err := json.Marshal(summary)
		require.NoError(m.t, err)
		unchanged := maps.Equal(labels, m.node.Labels)
		before := m.config
		m.setNode(verdict.Node{UID: "uid", Labels: labels, Annotations: map[string]string{nodeapi.StateAnnotation: string(state), nodeapi.ReselectAnnotation: m.reselect}})
		m.events = append(m.events, m.reasons()...)
		if unchanged && m.config == before {
			return writes
		}
	}
}

// restart keeps what the state file does.
func (m *machine) restart() {
	c, node := m.choice(), m.node
	m.driver = newDriver(statefile.Content{Config: c.lastValid(), NodeLabels: c.nodeLabels, Held: c.held})
	m.file(fileContent{data: c.file.data})
	m.setNode(node)
	m.reasons()
}

// enforces settles the Node first.
func (m *machine) enforces() bool {
	m.settle()
	return m.config.Policy.Mode == nodeapi.Enforce
}

func TestAnyOverridesOnOurOwnLabelsSettle(t *testing.T) {
	selectors := []string{"OURS/memory.gib: 512", "OURS/numa.nodes: 1", "OURS/kernel.version: 6008", "OURS/class.big: true", "OURS/class.flat: true", "x.io/numa.nodes: 1", "pool: a"}
	effects := []string{
		"probes: {numa: {enabled: false}}", "probes: {numa: {enabled: true}}", "probes: {memory: {enabled: false}}", "probes: {facts: {enabled: false}}",
		"labels: {prefix: x.io}", "labels: {prefix: OURS/}", "labels: {exclude: ['class.*']}", "labels: {exclude: ['*.nodes']}", "labels: {exclude: []}",
		"labels: {classes: {big: memory.gib > 999}}", "labels: {classes: {flat: numa.nodes}}", "mode: enforce",
	}
	r := rand.New(rand.NewPCG(14, 4))
	loops := 0
	for range 400 {
		text := fmt.Sprintf("ruleset: %d\nlabels: {classes: {big: memory.gib > 500, flat: '!numa.nodes'}}\noverrides:\n", 1+r.IntN(2))
		for range 1 + r.IntN(5) {
			order := r.Perm(len(selectors))
			selector := selectors[order[0]]
			if r.IntN(4) == 0 {
				selector += ", " + selectors[order[1]]
			}
			text += fmt.Sprintf("- {nodeSelector: {%s}, %s}\n", selector, effects[r.IntN(len(effects))])
		}
		m := newMachine(t, text)
		m.settle()
		matching := m.selection.matching
		m.restart()
		require.Zero(t, m.settle(), text)
		require.Equal(t, matching, m.selection.matching, text)
		if slices.Contains(m.events, "OverrideKept") {
			loops++
		}
	}
	assert.Greater(t, loops, 50, "many of the configs would loop")
}

const enforceOn512 = "overrides: [{nodeSelector: {OURS/memory.gib: 512, pool: a}, mode: enforce, probes: {memory: {expect: {gib: 512}}}}]\n"

func TestAFaultDoesNotTakeANodeOutOfItsOverride(t *testing.T) {
	for name, tc := range map[string]struct {
		then func(*machine)
		kept bool
	}{
		"a restart":                {(*machine).restart, true},
		"another edit of the file": {func(m *machine) { m.configure("ruleset: 2\nheartbeat: 1h\n" + enforceOn512) }, true},
		"a file that is refused":   {func(m *machine) { m.file(fileWith("")) }, true},
		"a request":                {func(m *machine) { m.reselect = "1" }, false},
		"a request while stopped": {func(m *machine) {
			m.node.Annotations[nodeapi.ReselectAnnotation], m.reselect = "1", "1"
			m.restart()
		}, false},
		"a move to another pool": {func(m *machine) { m.pool = "b" }, false},
		"a return to ruleset 1":  {func(m *machine) { m.configure(enforceOn512) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, "ruleset: 2\n"+enforceOn512)
			require.True(t, m.enforces())
			m.features["memory"]["memory.gib"] = "256"
			require.True(t, m.enforces())
			require.Equal(t, []string{"OverrideKept"}, m.events)
			tc.then(m)
			assert.Equal(t, tc.kept, m.enforces())
		})
	}
}

func TestTheFirstRulesetFollowsALabelThatTheHostChanges(t *testing.T) {
	m := newMachine(t, enforceOn512)
	for range 3 {
		m.features["memory"]["memory.gib"] = "512"
		require.True(t, m.enforces())
		m.features["memory"]["memory.gib"] = "256"
		require.False(t, m.enforces())

		m.features["memory"]["memory.gib"] = "512"
		require.True(t, m.enforces())
		m.now = m.now.Add(time.Hour)
		m.features["memory"]["memory.gib"] = "256"
		require.False(t, m.enforces())
	}
}

func TestAnUpgradeTakesANodeOutOfAnOverrideForItsOldVersion(t *testing.T) {
	m := newMachine(t, "ruleset: 2\noverrides: [{nodeSelector: {OURS/kernel.version: 6008}, mode: enforce}]")
	for range 3 {
		m.features["facts"]["kernel.version"] = "6008"
		require.True(t, m.enforces())
		m.features["facts"]["kernel.version"] = "6012"
		require.False(t, m.enforces())
	}
}

func classConfig(requirement string) string {
	return "ruleset: 2\nlabels: {classes: {c: '" + requirement + "'}}\noverrides: [{nodeSelector: {OURS/class.c: true}, mode: enforce}]"
}

func TestCorrectingAClassReleasesTheNodesThatItTookInByMistake(t *testing.T) {
	m := newMachine(t, classConfig("memory.gib > 100"))
	require.True(t, m.enforces())
	m.configure(classConfig("memory.gib > 1000"))
	assert.False(t, m.enforces())
}

func TestARedefinedClassIsHeldAgainIfTheNodeStaysInIt(t *testing.T) {
	m := newMachine(t, classConfig("memory.gib > 100"))
	m.settle()
	m.configure(classConfig("memory.gib > 500"))
	m.now = m.now.Add(reactionTime)
	m.settle()
	m.features["memory"]["memory.gib"] = "256"
	assert.True(t, m.enforces())
}

func TestAClassIsNotHeldBeforeEveryProbeHasBeenChecked(t *testing.T) {
	m := newMachine(t, classConfig("!numa.nodes"))
	m.unchecked = []string{"numa"}
	require.True(t, m.enforces())
	m.unchecked = nil
	assert.False(t, m.enforces())
}

func TestAFileThatClashesReleasesNoLabel(t *testing.T) {
	m := newMachine(t, "ruleset: 2\n"+enforceOn512)
	m.settle()
	m.features["memory"]["memory.gib"] = "256"
	m.settle()
	m.file(fileWith(`overrides: [{nodeSelector: {pool: a}, damping: {flap: {holdAt: 2}}}, {nodeSelector: {pool: a}, damping: {flap: {releaseAt: 3}}}]`))
	require.ErrorContains(t, m.err, "holdAt")
	assert.True(t, m.enforces())
}
