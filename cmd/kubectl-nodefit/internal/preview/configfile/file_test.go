//go:build linux

package configfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHelmValuesArePreviewedByTheirConfig(t *testing.T) {
	f, err := parse([]byte("image: {tag: x}\nconfig:\n  ruleset: 2\n"))
	require.NoError(t, err)
	assert.Equal(t, 2, f.Ruleset())
	assert.Equal(t, "ruleset", f.newerKey)

	f, err = parse([]byte("image: {tag: x}\n"))
	require.NoError(t, err)
	assert.Contains(t, f.Notes(), `these Helm values have nothing under "config", so the chart's default config applies`)

	_, err = parse([]byte("image: {tag: x}\nconfig:\n\n  mode: enforcing\n"))
	assert.ErrorContains(t, err, "line 4: mode:")
}
