package pool

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
)

func TestOf(t *testing.T) {
	labels := map[string]string{"pool": "blue", "karpenter.sh/nodepool": "gpu", "rack": "7"}
	assert.Equal(t, "gpu", Of(labels, ""), "a provisioner's label comes before the plain one")
	assert.Equal(t, "7", Of(labels, "rack"))
	assert.Empty(t, Of(labels, "row"), "a label that is asked for has no fallback")
	assert.Empty(t, Of(map[string]string{"rack": "7"}, ""))
}

func TestASelectorFindsJustTheNodesOfThePool(t *testing.T) {
	nodes := []map[string]string{
		{}, {"rack": "7"}, {"pool": "a"}, {"pool": "a", "rack": "7"}, {"pool": "b"},
		{"pool": "a", "karpenter.sh/nodepool": "gpu"}, {"karpenter.sh/nodepool": "gpu"},
	}
	for _, poolLabel := range []string{"", "rack"} {
		for _, one := range nodes {
			selector, err := labels.Parse(Find(one, poolLabel).Selector)
			require.NoError(t, err)
			for _, other := range nodes {
				assert.Equal(t, Find(one, poolLabel) == Find(other, poolLabel), selector.Matches(labels.Set(other)), "%v and %v", one, other)
			}
		}
	}
}
