package reporter

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
)

// Each write that fails unites what is owned with the annotation's list again.
func TestOwnedKeysDoNotPileUp(t *testing.T) {
	owned := nodeapi.Owned{Conditions: []string{"a", "b"}, Taints: []string{"c"}, Labels: nodeapi.KeySet{"d"}}
	assert.Equal(t, owned, union(owned, owned))
}
