package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/statefile"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// A chooser runs the settings beside the loop, so that no config delays a verdict.
//
//	the state file ──stored──┐
//	the config file ──files──┼──▶ chooser ──choices──▶ loop
//	the Node ─────────nodes──┘
type chooser struct {
	settings *settings
	stored   latest[statefile.Content]
	files    latest[fileContent]
	nodes    latest[verdict.Node]
	choices  latest[*choice]
}

// A choice is the config in force, and what it was chosen from. It is never modified.
type choice struct {
	// config and file are nil if there is no valid config.
	config *config.Config
	file   *configFile
	// err says why the config file is not the one in force.
	err        error
	nodeUID    string
	nodeLabels map[string]string
	held       nodeapi.HeldLabels
}

func newChooser(loader config.Loader, path string) *chooser {
	return &chooser{
		settings: newSettings(loader, path),
		stored:   newLatest[statefile.Content](),
		files:    newLatest[fileContent](),
		nodes:    newLatest[verdict.Node](),
		choices:  newLatest[*choice](),
	}
}

// run gives out a choice each time that it changes. The first waits for the config file, or
// for the news that it cannot be read. stored must already hold a value.
func (c *chooser) run(ctx context.Context, record func(...verdict.Event)) {
	s := c.settings
	s.restore(<-c.stored)
	var last *choice
	for {
		var wake <-chan time.Time
		if len(s.selection.notHeldUntil) > 0 {
			wake = time.After(reactionTime)
		}
		select {
		case stored := <-c.stored:
			s.restore(stored)
		case content := <-c.files:
			s.setFile(content)
		case node := <-c.nodes:
			s.setNode(node)
		case <-wake:
		case <-ctx.Done():
			return
		}
		if s.latest == nil {
			continue
		}
		record(s.decide(time.Now())...)
		if next := s.choice(); last == nil || !next.equal(last) {
			last = next
			c.choices.put(next)
		}
	}
}

func (s *settings) choice() *choice {
	return &choice{config: s.config, file: s.valid, err: s.err, nodeUID: s.node.UID, nodeLabels: s.selection.nodeLabels, held: s.selection.held}
}

func (c *choice) equal(other *choice) bool {
	return c.config == other.config && c.file == other.file && fmt.Sprint(c.err) == fmt.Sprint(other.err) &&
		c.nodeUID == other.nodeUID && maps.Equal(c.nodeLabels, other.nodeLabels) &&
		c.held.Reselect == other.held.Reselect && maps.Equal(c.held.Labels, other.held.Labels)
}

// fits reports whether the choice was made for this Node, with labels that match the same
// overrides. A nil choice fits none.
func (c *choice) fits(node verdict.Node) bool {
	if c == nil || c.nodeUID != node.UID {
		return false
	}
	return c.file == nil || maps.Equal(c.nodeLabels, node.Labels) ||
		slices.Equal(c.file.parsed.Matching(c.nodeLabels), c.file.parsed.Matching(node.Labels))
}

// lastValid returns the config file as the state file keeps it.
func (c *choice) lastValid() *[]byte {
	if c.file.data == nil {
		return &[]byte{} // JSON would read nil back as no config
	}
	return &c.file.data
}
