package statefile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/cmd/nodefit/internal/statefile"
	"nodefit.io/nodefit/test/compat"
)

func TestTheFirstReleasesFilesAreRewrittenWhole(t *testing.T) {
	paths, err := filepath.Glob("../../../../test/compat/testdata/first-release/nodes/*/state.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			old, err := os.ReadFile(path)
			require.NoError(t, err)
			dir := t.TempDir() // Open moves a file that it cannot read
			require.NoError(t, os.WriteFile(filepath.Join(dir, "state.json"), old, 0o600))

			_, content, err := statefile.Open(dir)
			require.NoError(t, err)
			rewritten, err := content.For("node-1").Encode()
			require.NoError(t, err)
			lost, err := compat.Lost(old, rewritten)
			require.NoError(t, err)
			assert.Empty(t, lost)
		})
	}
}
