package nodeapi_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestPercentageRoundsUpButSparesANode(t *testing.T) {
	for _, c := range []struct {
		limit       string
		nodes, want int
	}{{"3", 100, 3}, {"10%", 11, 2}, {"10%", 1, 0}, {"99%", 4, 3}, {"100%", 4, 4}, {"10%", 1000, 100}, {"10%", 3, 1}, {"0%", 9, 0}, {"5", 3, 5}} {
		var limit nodeapi.Limit
		require.NoError(t, limit.UnmarshalText([]byte(c.limit)))
		assert.Equal(t, c.want, limit.Of(c.nodes), "%s of %d", limit, c.nodes)
	}
}

func TestALimitIsAWholeCountOrPercentage(t *testing.T) {
	for _, text := range []string{"", "-1", "101%", "2.5%", "ten"} {
		assert.Error(t, new(nodeapi.Limit).UnmarshalText([]byte(text)), text)
	}
}

func TestAPercentageOfAPoolAllowsItsOnlyNode(t *testing.T) {
	half := nodeapi.Limit{N: 50, Percent: true}
	assert.Equal(t, []int{1, 1, 2, 2}, []int{half.OfPool(1), half.OfPool(2), half.OfPool(3), half.OfPool(4)})
	assert.Zero(t, nodeapi.Limit{Percent: true}.OfPool(1))
}
