package pool

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOf(t *testing.T) {
	labels := map[string]string{"pool": "blue", "karpenter.sh/nodepool": "gpu", "rack": "7"}
	assert.Equal(t, "gpu", Of(labels, ""), "a provisioner's label comes before the plain one")
	assert.Equal(t, "7", Of(labels, "rack"))
	assert.Empty(t, Of(labels, "row"), "a label that is asked for has no fallback")
	assert.Empty(t, Of(map[string]string{"rack": "7"}, ""))
}
