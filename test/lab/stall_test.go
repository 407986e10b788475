package lab_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/test/lab"
)

func TestAStalledFolderHangsUntilItIsResumed(t *testing.T) {
	if !lab.OwnMounts(t) {
		return
	}
	file := filepath.Join(t.TempDir(), "state")
	require.NoError(t, os.WriteFile(file, []byte("live"), 0o644))
	read := func() ([]byte, error) { return os.ReadFile(file) }
	resume := lab.Stall(t, filepath.Dir(file))

	var call host.Call[[]byte]
	soon, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := call.Do(soon, read)
	require.ErrorIs(t, err, host.ErrHung)

	resume()
	require.NoError(t, call.Wait(t.Context()))
	content, err := call.Do(t.Context(), read)
	require.NoError(t, err)
	require.Equal(t, "live", string(content))
}
