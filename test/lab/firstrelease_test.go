package lab

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACommitThatGitLacksIsMissingHistory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "source")
	assert.ErrorIs(t, exportCommit(t.Context(), strings.Repeat("1", 40), dir), ErrNoHistory)
	assert.NoDirExists(t, dir)
}
