package agent

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/cmd/nodefit/internal/statefile"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

func fileWith(text string) fileContent { return fileContent{data: []byte(text)} }

func reasons(events []verdict.Event) (all []string) {
	for _, e := range events {
		all = append(all, e.Reason)
	}
	return all
}

func TestTheLastGoodConfigStaysAndEachProblemIsToldOnce(t *testing.T) {
	s := newSettings(config.Loader{}, "nodefit.yaml", statefile.Content{})
	for _, step := range []struct {
		what   string
		file   fileContent
		events []string
		mode   nodeapi.Mode
	}{
		{"a good start is no news", fileWith("mode: enforce"), nil, nodeapi.Enforce},
		{"a misspelt key", fileWith("mood: observe"), []string{"ConfigInvalid"}, nodeapi.Enforce},
		{"the same mistake", fileWith("mood: observe # still"), nil, nodeapi.Enforce},
		{"the file is deleted", fileContent{err: fs.ErrNotExist}, []string{"ConfigInvalid"}, nodeapi.Enforce},
		{"an empty file is the defaults", fileWith(""), []string{"ConfigReloaded"}, nodeapi.Observe},
	} {
		assert.Equal(t, step.events, reasons(s.update(step.file)), step.what)
		assert.Equal(t, step.mode, s.config.Policy.Mode, step.what)
	}
}

func TestOverridesOfTheLastGoodConfigFollowLabels(t *testing.T) {
	good := []byte("overrides: [{nodeSelector: {pool: main}, mode: enforce}]")
	s := newSettings(config.Loader{}, "nodefit.yaml", statefile.Content{Config: &good, NodeLabels: map[string]string{"pool": "main"}})
	s.update(fileWith("mood: observe"))
	inForce := s.config
	require.Equal(t, nodeapi.Enforce, inForce.Policy.Mode)

	assert.Empty(t, s.setNodeLabels(map[string]string{"pool": "main", "rack": "7"}))
	assert.Same(t, inForce, s.config, "nothing is rebuilt for a label that chooses nothing")
	assert.Empty(t, s.setNodeLabels(map[string]string{"pool": "canary"}))
	assert.Equal(t, nodeapi.Observe, s.config.Policy.Mode)
	assert.Error(t, s.err)
}

func TestOverridesThatClashAreTriedAgainWhenLabelsChange(t *testing.T) {
	const clashing = `
mode: enforce
overrides:
- {nodeSelector: {pool: main}, damping: {flap: {holdAt: 2}}}
- {nodeSelector: {rack: "7"}, damping: {flap: {releaseAt: 3}}}
`
	s := newSettings(config.Loader{}, "nodefit.yaml", statefile.Content{})
	s.update(fileWith(""))
	s.setNodeLabels(map[string]string{"pool": "main", "rack": "7"})
	require.Equal(t, []string{"ConfigInvalid"}, reasons(s.update(fileWith(clashing))))

	s.setNodeLabels(map[string]string{"pool": "main"})
	assert.NoError(t, s.err)
	assert.Equal(t, nodeapi.Enforce, s.config.Policy.Mode)
}
