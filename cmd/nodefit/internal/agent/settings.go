package agent

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/statefile"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// settings decides which config is in force: the last file that was valid, with the overrides
// that match the Node. It is given its inputs, and then asked to decide. It does no I/O, but may
// take seconds.
type settings struct {
	loader    config.Loader
	path      string
	selection *selection
	// node is zero until one has been seen.
	node verdict.Node

	// latest is what the file holds now. valid is the last that was valid, and config comes from
	// it; both are nil if there has been none.
	latest, valid *configFile
	config        *config.Config
	// err says why latest is not in force.
	err error
	// decided is what latest was at the last decision.
	decided *configFile
}

// A configFile is one version of the file.
type configFile struct {
	data []byte
	// parsed is nil if there is an err, unless the file is empty.
	parsed *config.File
	err    error
	empty  bool
}

func newSettings(loader config.Loader, path string) *settings {
	return &settings{loader: loader, path: path, selection: newSelection()}
}

// restore takes what the state file holds. That comes first, unless the state folder hung.
func (s *settings) restore(stored statefile.Content) {
	nodeSeen := s.node.UID != ""
	if !nodeSeen {
		s.selection.nodeLabels = stored.NodeLabels
	}
	s.selection.restore(stored.Held, nodeSeen)
	s.selection.restored = s.selection.restored || stored.Config != nil
	if stored.Config == nil || s.valid != nil && !s.valid.empty {
		return
	}
	// It is not checked for being complete: the first release took an empty file as valid. After
	// a rollback it may not parse, and there is then no last valid config.
	if parsed, err := parseFrugally(s.loader, *stored.Config); err == nil {
		s.valid, s.config = &configFile{data: *stored.Config, parsed: parsed, empty: errors.Is(parsed.CheckComplete(nil), config.ErrEmpty)}, nil
	}
}

// setFile takes the file's new content.
func (s *settings) setFile(content fileContent) {
	s.latest = &configFile{data: content.data, err: content.err}
	if content.err != nil {
		return
	}
	var previous *config.File
	if s.valid != nil {
		previous = s.valid.parsed
	}
	parsed, err := previous, error(nil)
	if previous == nil || !bytes.Equal(content.data, s.valid.data) {
		parsed, err = parseFrugally(s.loader, content.data)
	}
	if err == nil && s.path != "" {
		err = parsed.CheckComplete(previous)
	}
	s.latest.empty = errors.Is(err, config.ErrEmpty)
	if err == nil || s.latest.empty {
		s.latest.parsed = parsed
	}
	if err != nil {
		s.latest.err = fmt.Errorf("%s: %w", s.path, err)
	}
}

func (s *settings) setNode(node verdict.Node) {
	s.node = node
	s.selection.observeNode(node)
}

// decide puts the latest file in force if it can, and otherwise the last valid one. It returns
// the Events to record.
func (s *settings) decide(now time.Time) (events []verdict.Event) {
	first, fileChanged, before := s.decided == nil, s.decided != s.latest, s.err
	s.decided = s.latest
	if s.valid == nil && s.latest.empty && isUntouched(s.node) {
		s.valid = s.latest
	}
	s.err = s.latest.err
	if s.err == nil {
		events, s.err = s.apply(now, s.latest)
	}
	if s.err != nil && s.valid != nil {
		kept, _ := s.apply(now, s.valid) // if its overrides clash, the config stays as it is
		events = append(events, kept...)
	}
	switch {
	case s.err == nil && fileChanged && !first:
		return append(events, event(verdict.Normal, "ConfigReloaded", "a new config is in force, in %s mode", s.config.Policy.Mode))
	case s.err == nil, before != nil && before.Error() == s.err.Error():
		return events
	}
	return append(events, event(verdict.Warning, "ConfigInvalid", "%s: %v", s.consequence(), s.err))
}

// isUntouched reports whether a Node has nothing of ours that the defaults would undo. The first
// release ran them for an empty file, and on such a Node that does no harm.
func isUntouched(node verdict.Node) bool {
	_, written := node.Annotations[nodeapi.StateAnnotation]
	return node.UID != "" && !written && len(verdict.PlanWithoutConfig(node, 0, "").Taints) == 0
}

func (s *settings) consequence() string {
	switch {
	case s.config != nil && s.valid.empty:
		return "the defaults are in force"
	case s.config != nil:
		return "the last valid config stays in force"
	case s.latest.empty && s.node.UID == "":
		return "there is no valid config"
	}
	return "nothing is probed until there is a valid config"
}

// apply puts a file in force, with the overrides that match now.
func (s *settings) apply(now time.Time, file *configFile) ([]verdict.Event, error) {
	// Try on a copy, so that a file which is refused releases no label.
	selection := s.selection.clone()
	if s.valid != nil && s.valid.parsed != file.parsed {
		selection.changeFile(now, s.valid.parsed, file.parsed)
	}
	events := selection.update(now, file.parsed)
	unchanged := s.config != nil && s.valid.parsed == file.parsed && slices.Equal(s.selection.matching, selection.matching)
	if !unchanged {
		cfg, err := file.parsed.For(selection.labels())
		if err != nil {
			return nil, fmt.Errorf("%s: with the overrides that match this node: %w", s.path, err)
		}
		s.config = cfg
	}
	s.valid, s.selection = file, selection
	return events, nil
}
