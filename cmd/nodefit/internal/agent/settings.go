package agent

import (
	"fmt"
	"maps"
	"slices"

	"nodefit.io/nodefit/cmd/nodefit/internal/statefile"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/verdict"
)

// settings decides which config is in force: the last file that was valid, with
// the overrides that match the Node.
type settings struct {
	loader config.Loader
	path   string
	labels map[string]string
	// lastValid is that file's content, and file and config come from it. All are nil if there
	// has been none.
	lastValid *[]byte
	file      *config.File
	config    *config.Config
	// latest is what the file holds now, and err why that is not in force.
	latest *fileContent
	err    error
}

func newSettings(loader config.Loader, path string, stored statefile.Content) *settings {
	s := &settings{loader: loader, path: path, labels: stored.NodeLabels}
	if stored.Config != nil {
		_ = s.apply(*stored.Config) // after a rollback this may fail, and there is then no last valid config
	}
	return s
}

func (s *settings) apply(data []byte) error {
	file, err := s.loader.Parse(data)
	if err != nil {
		return err
	}
	cfg, err := file.For(s.labels)
	if err != nil {
		return fmt.Errorf("with the overrides that match this node: %w", err)
	}
	data = append([]byte{}, data...) // never nil, which JSON would read back as no config
	s.lastValid, s.file, s.config = &data, file, cfg
	return nil
}

// update takes the file's new content, applies it if it is valid, and returns the Events to
// record.
func (s *settings) update(r fileContent) []verdict.Event {
	first := s.latest == nil
	before := s.err
	s.latest, s.err = &r, r.err
	if r.err == nil {
		if err := s.apply(r.data); err != nil {
			s.err = fmt.Errorf("%s: %w", s.path, err)
		}
	}
	switch {
	case s.err == nil && first:
		return nil
	case s.err == nil:
		return []verdict.Event{event(verdict.Normal, "ConfigReloaded", "a new config is in force, in %s mode", s.config.Policy.Mode)}
	case before != nil && before.Error() == s.err.Error():
		return nil
	case s.config == nil:
		return []verdict.Event{event(verdict.Warning, "ConfigInvalid", "nothing is probed until there is a valid config: %v", s.err)}
	}
	return []verdict.Event{event(verdict.Warning, "ConfigInvalid", "the last valid config stays in force: %v", s.err)}
}

// setNodeLabels takes the Node's labels, which may select other overrides. It returns only
// warning Events.
func (s *settings) setNodeLabels(labels map[string]string) []verdict.Event {
	old := s.labels
	s.labels = labels
	rematched := s.file != nil && !slices.Equal(s.file.Matching(old), s.file.Matching(labels))
	// The latest file may be invalid only with the overrides that the old labels chose.
	if !rematched && (s.err == nil || maps.Equal(old, labels)) {
		return nil
	}
	if rematched {
		_ = s.apply(*s.lastValid) // needed if the latest file is invalid; if it is this same file, update reports any error
	}
	events := s.update(*s.latest)
	return slices.DeleteFunc(events, func(e verdict.Event) bool { return e.Type == verdict.Normal })
}
