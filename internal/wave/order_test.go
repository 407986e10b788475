package wave

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

var now = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func TestNodesThatAreOutOrDownGoFirstAndZonesStayTogether(t *testing.T) {
	w, err := New([]maintenance.Target{
		{Name: "a", Zone: "east", Ready: true},
		{Name: "b", Zone: "west", Ready: true},
		{Name: "c", Zone: "east", Ready: true},
		{Name: "down", Zone: "north"},
		{Name: "out", Zone: "west", Cordoned: true, Record: fleet.Maintenance{Phase: fleet.Drained}},
	}, Spec{})
	require.NoError(t, err)
	assert.Equal(t, []string{"out", "down", "b", "a", "c"}, Names(w.Targets))
}

func TestAWaveSkipsTheNodesThatItHasDone(t *testing.T) {
	released := maintenance.Target{Name: "released", Record: fleet.Maintenance{Reason: "BIOS", Phase: fleet.Released, Since: now}}
	planned := func(since time.Time) []maintenance.Target {
		return []maintenance.Target{{Name: "planned", Record: fleet.Maintenance{Reason: "BIOS", Phase: fleet.Planned, Since: since}}}
	}
	for name, c := range map[string]struct {
		others  []maintenance.Target
		options maintenance.Options
		again   bool
		skipped bool
	}{
		"the wave is still going on":      {planned(now.Add(-time.Hour)), maintenance.Options{Reason: "BIOS"}, false, true},
		"a later wave with the same name": {planned(now.Add(time.Hour)), maintenance.Options{Reason: "BIOS"}, false, false},
		"a command is not repeated":       {nil, maintenance.Options{Reason: "BIOS", HasCommand: true}, false, true},
		"unless that is asked for":        {nil, maintenance.Options{Reason: "BIOS", HasCommand: true}, true, false},
		"another reason":                  {nil, maintenance.Options{Reason: "kernel", HasCommand: true}, false, false},
	} {
		w, err := New(append(c.others, released), Spec{Options: c.options, Again: c.again})
		require.NoError(t, err, name)
		require.Equal(t, c.skipped, slices.Contains(w.Done, "released"), name)
	}
}

func TestOnlyWorkThatPassedCountsAsACanary(t *testing.T) {
	record := fleet.Maintenance{Reason: "BIOS", Phase: fleet.Released}
	forced := maintenance.Target{Name: "forced", Record: record}
	record.Proven = true
	w, err := New([]maintenance.Target{forced, {Name: "passed", Record: record}},
		Spec{Options: maintenance.Options{Reason: "BIOS", HasCommand: true}, Canary: 3, MaxUnavailable: Share{nodeapi.Limit{N: 10}}})
	require.NoError(t, err)
	assert.Equal(t, 2, w.Start(nil, fleet.Owner{}, nil, nil).places())
}

func TestALimitByLabelCountsEachValueAndTheNodesWithNone(t *testing.T) {
	in := func(name, rack string) maintenance.Target {
		return maintenance.Target{Name: name, Labels: map[string]string{"rack": rack}}
	}
	targets := []maintenance.Target{in("a1", "a"), in("a2", "a"), in("a3", "a"), in("a4", "a"), in("b1", "b"), in("b2", "b"), {Name: "x1"}}
	spec := Spec{MaxUnavailable: Share{nodeapi.Limit{N: 9}}, MaxPer: map[string]Share{"rack": {nodeapi.Limit{N: 50, Percent: true}}}}
	w, err := New(targets, spec)
	require.NoError(t, err)

	out := maintenance.Census{"a1": {"rack": "a"}, "another run's": {"rack": "b"}, "x2": {}}
	var blocked []string
	for _, target := range targets {
		if out.Blocks(target.Name, w.limits.of(target)) != nil {
			blocked = append(blocked, target.Name)
		}
	}
	assert.Equal(t, []string{"b1", "b2", "x1"}, blocked)

	_, err = New(targets, Spec{MaxPer: map[string]Share{"rakc": {}}})
	assert.ErrorContains(t, err, `none of these nodes has the label "rakc"`)
	_, err = New(targets, Spec{Among: "rack=a"})
	assert.ErrorContains(t, err, `b1 is not in "rack=a"`)
}
