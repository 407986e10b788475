package maintenance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/fleet"
)

// A technician runs "maintain" over and over, and between runs releases any of the nodes that are out.
func TestNoOrderOfReleasesBreaksTheLimitOrSpansZones(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit := 1 + random.IntN(4)
		var remaining []Target
		for i := range 1 + random.IntN(12) {
			remaining = append(remaining, Target{Name: fmt.Sprint(i), Zone: fmt.Sprint(random.IntN(3)), ready: random.IntN(8) > 0})
		}
		for len(remaining) > 0 {
			out, later := (&Wave{Batches: batches(remaining), Limit: limit}).Admit()
			require.NotEmpty(t, out, "seed %d", seed)
			require.LessOrEqual(t, len(out), limit, "seed %d", seed)
			require.False(t, slices.ContainsFunc(later, Target.outOfService), "seed %d", seed)
			for i := range out {
				require.Equal(t, out[0].Zone, out[i].Zone, "seed %d", seed)
				out[i].Record.Phase = fleet.Drained
			}
			released := random.IntN(len(out))
			remaining = slices.Concat(out[:released], out[released+1:], later)
		}
	}
}

func TestAWaveSkipsTheNodesThatItHasDone(t *testing.T) {
	released := Target{Name: "released", Record: fleet.Maintenance{Reason: "BIOS", Phase: fleet.Released, Since: now}}
	planned := func(since time.Time) Target {
		return Target{Name: "planned", Record: fleet.Maintenance{Reason: "BIOS", Phase: fleet.Planned, Since: since}}
	}
	for name, c := range map[string]struct {
		targets []Target
		options Options
		skipped bool
	}{
		"the wave is still going on":      {[]Target{released, planned(now.Add(-time.Hour))}, Options{Reason: "BIOS"}, true},
		"a later wave with the same name": {[]Target{released, planned(now.Add(time.Hour))}, Options{Reason: "BIOS"}, false},
		"a command is not repeated":       {[]Target{released}, Options{Reason: "BIOS", HasCommand: true}, true},
		"unless that is asked for":        {[]Target{released}, Options{Reason: "BIOS", HasCommand: true, Again: true}, false},
		"another reason":                  {[]Target{released}, Options{Reason: "kernel", HasCommand: true}, false},
	} {
		wave, err := NewWave(c.targets, c.options)
		require.NoError(t, err, name)
		require.Equal(t, c.skipped, slices.Contains(wave.Done, "released"), name)
	}
}
