package maintenance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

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
