package app

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValidateRefusesWhatTheAgentTakesAsIncomplete(t *testing.T) {
	for text, complaint := range map[string]string{
		"# Nothing is set.\n":               "the file is empty",
		"# nodefit: begin\nmode: enforce\n": "the file looks cut off",
		"{}":                                "",
	} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		var stderr strings.Builder
		code := execute(t.Context(), NewCommand(), []string{"config", "validate", path}, io.Discard, &stderr)
		assert.Equal(t, complaint != "", code == exitUsage, text)
		assert.Contains(t, stderr.String(), complaint)
	}
}
