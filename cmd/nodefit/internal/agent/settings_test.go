package agent

import (
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/cmd/nodefit/internal/statefile"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

func fileWith(text string) fileContent { return fileContent{data: []byte(text)} }

func storedWith(text string) statefile.Content { return statefile.Content{Config: new([]byte(text))} }

// A driver gives settings one input at a time, as the chooser does, and returns the reasons of the Events.
type driver struct {
	*settings
	now time.Time
}

func newDriver(stored statefile.Content) *driver {
	d := &driver{settings: newSettings(config.Loader{}, "nodefit.yaml"), now: time.Unix(0, 0)}
	d.restore(stored)
	return d
}

func (d *driver) reasons() (all []string) {
	for _, e := range d.decide(d.now) {
		all = append(all, e.Reason)
	}
	return all
}

func (d *driver) file(content fileContent) []string {
	d.setFile(content)
	return d.reasons()
}

func (d *driver) labels(labels map[string]string) []string {
	d.setNode(verdict.Node{UID: "uid", Labels: labels})
	return d.reasons()
}

func TestTheLastGoodConfigStaysAndEachProblemIsToldOnce(t *testing.T) {
	d := newDriver(statefile.Content{})
	for _, step := range []struct {
		what   string
		file   fileContent
		events []string
		mode   nodeapi.Mode
	}{
		{"a good start is no news", fileWith("heartbeat: 1h30m\nmode: enforce\n"), nil, nodeapi.Enforce},
		{"a misspelt key", fileWith("mood: observe"), []string{"ConfigInvalid"}, nodeapi.Enforce},
		{"the same mistake", fileWith("mood: observe # still"), nil, nodeapi.Enforce},
		{"the file is deleted", fileContent{err: fs.ErrNotExist}, []string{"ConfigInvalid"}, nodeapi.Enforce},
		{"an empty file", fileWith(""), []string{"ConfigInvalid"}, nodeapi.Enforce},
		{"a cut-off file", fileWith("heartbeat: 1h"), []string{"ConfigInvalid"}, nodeapi.Enforce},
		{"braces are the defaults", fileWith("{}"), []string{"ConfigReloaded"}, nodeapi.Observe},
	} {
		assert.Equal(t, step.events, d.file(step.file), step.what)
		assert.Equal(t, step.mode, d.config.Policy.Mode, step.what)
	}
}

func TestAnEmptyFileGivesTheDefaultsOnlyWhereTheyUndoNothing(t *testing.T) {
	written := verdict.Node{UID: "uid", Annotations: map[string]string{nodeapi.StateAnnotation: "{}"}}
	tainted := verdict.Node{UID: "uid", Taints: []nodeapi.Taint{{Key: "nodefit.io/hardware", Value: "failed"}}}
	for name, tc := range map[string]struct {
		stored   statefile.Content
		node     verdict.Node
		defaults bool
	}{
		"a new Node":                     {node: verdict.Node{UID: "uid"}, defaults: true},
		"the first release ran the same": {stored: storedWith(""), node: written, defaults: true},
		"no Node has been seen":          {},
		"an agent has written the Node":  {node: written},
		"the Node has a failed taint":    {node: tainted},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(tc.stored)
			d.setNode(tc.node)
			assert.Equal(t, []string{"ConfigInvalid"}, d.file(fileWith("")))
			assert.ErrorIs(t, d.err, config.ErrEmpty)
			assert.Equal(t, tc.defaults, d.config != nil)
		})
	}
}

func TestAConfigThatIsRestoredLateReplacesNoValidOne(t *testing.T) {
	for text, want := range map[string]nodeapi.Mode{"mood: x": nodeapi.Enforce, "": nodeapi.Enforce, "mode: observe": nodeapi.Observe} {
		d := newDriver(statefile.Content{})
		d.file(fileWith(text))
		d.labels(nil)
		d.file(fileContent{err: fs.ErrNotExist})
		d.restore(storedWith("mode: enforce"))
		d.reasons()
		assert.Equal(t, want, d.config.Policy.Mode, "after %q", text)
	}
}

func TestOverridesOfTheLastGoodConfigFollowLabels(t *testing.T) {
	stored := storedWith("overrides: [{nodeSelector: {pool: main}, mode: enforce}]")
	stored.NodeLabels = map[string]string{"pool": "main"}
	d := newDriver(stored)
	d.file(fileWith("mood: observe"))
	inForce := d.config
	require.Equal(t, nodeapi.Enforce, inForce.Policy.Mode)

	assert.Empty(t, d.labels(map[string]string{"pool": "main", "rack": "7"}))
	assert.Same(t, inForce, d.config, "nothing is rebuilt for a label that chooses nothing")
	assert.Empty(t, d.labels(map[string]string{"pool": "canary"}))
	assert.Equal(t, nodeapi.Observe, d.config.Policy.Mode)
	assert.Error(t, d.err)
}

func TestOverridesThatClashAreTriedAgainWhenLabelsChange(t *testing.T) {
	const clashing = `
mode: enforce
overrides:
- {nodeSelector: {pool: main}, damping: {flap: {holdAt: 2}}}
- {nodeSelector: {rack: "7"}, damping: {flap: {releaseAt: 3}}}
`
	d := newDriver(statefile.Content{})
	d.file(fileWith("{}"))
	d.labels(map[string]string{"pool": "main", "rack": "7"})
	require.Equal(t, []string{"ConfigInvalid"}, d.file(fileWith(clashing)))

	d.labels(map[string]string{"pool": "main"})
	assert.NoError(t, d.err)
	assert.Equal(t, nodeapi.Enforce, d.config.Policy.Mode)
}

func TestAChoiceFitsOnlyANodeWithTheSameOverrides(t *testing.T) {
	d := newDriver(statefile.Content{})
	d.file(fileWith("overrides: [{nodeSelector: {pool: main}, mode: enforce}]"))
	d.labels(nil)
	c := d.choice()
	assert.True(t, c.fits(verdict.Node{UID: "uid", Labels: map[string]string{"rack": "7"}}))
	assert.False(t, c.fits(verdict.Node{UID: "uid", Labels: map[string]string{"pool": "main"}}))
	assert.False(t, c.fits(verdict.Node{UID: "another"}))
}
