package agent

import (
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/labels"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
)

const (
	// holdingRuleset is the first that holds a label as soon as it selects an override. That can
	// fail a node which the first ruleset passes.
	holdingRuleset probes.Ruleset = 2
	// A label is in a loop once it has gone lossesInALoop times in a row, each time within
	// reactionTime of a change of overrides.
	lossesInALoop = 2
	reactionTime  = 2 * time.Minute
)

// A selection gives the labels that choose a node's overrides.
//
// A label that nodefit itself sets can be lost through the override that it selects, which
// would make the two take turns for ever. It can also be lost through the very fault that the
// override is there to catch. So such a label is held: it goes on selecting, whatever the Node
// has now. Selectors only ask for labels to be present, so held labels can only add overrides,
// and the choice settles.
type selection struct {
	nodeLabels map[string]string
	// summary is the Node's. It says which labels are ours, and is empty until there is one.
	summary nodeapi.Summary
	held    nodeapi.HeldLabels
	// restored is set once held has come from the state file, or else from the Node.
	restored bool

	// matching and selecting are the overrides and our labels that chose them, at the last update.
	matching  []int
	selecting map[string]config.SelectingLabel
	changedAt time.Time
	// quickLosses counts toward lossesInALoop.
	quickLosses map[string]int
	// notHeldUntil is for classes that were redefined, whose labels may be about to go.
	notHeldUntil map[string]time.Time
	// reported are the held labels whose loss has had its Event.
	reported map[string]bool
}

func newSelection() *selection {
	return &selection{quickLosses: map[string]int{}, notHeldUntil: map[string]time.Time{}, reported: map[string]bool{}}
}

func (s *selection) clone() *selection {
	c := *s
	c.quickLosses, c.notHeldUntil, c.reported = maps.Clone(s.quickLosses), maps.Clone(s.notHeldUntil), maps.Clone(s.reported)
	return &c
}

// labels returns the Node's labels, with the held ones over them.
func (s *selection) labels() map[string]string {
	all := map[string]string{}
	maps.Copy(all, s.nodeLabels)
	maps.Copy(all, s.held.Labels)
	return all
}

// restore takes the labels that an earlier agent held.
func (s *selection) restore(earlier nodeapi.HeldLabels, nodeSeen bool) {
	if nodeSeen && isNewRequest(earlier.Reselect, s.held.Reselect) {
		return
	}
	if !nodeSeen {
		s.held.Reselect = earlier.Reselect
	}
	for key, value := range earlier.Labels {
		s.hold(key, value)
	}
}

func isNewRequest(before, now string) bool { return now != "" && now != before }

func (s *selection) observeNode(node verdict.Node) {
	s.nodeLabels, s.summary = node.Labels, nodeapi.Summary{}
	if summary, _ := nodeapi.ReadSummary(node.Annotations); summary != nil { // the loop reports one that is unreadable
		s.summary = *summary
	}
	request := node.Annotations[nodeapi.ReselectAnnotation]
	if isNewRequest(s.held.Reselect, request) {
		s.releaseAll()
	}
	s.held.Reselect = request
}

// changeFile releases the labels that mean something else under the next file. Any other edit
// releases none, or it would let a node with a fault back in.
func (s *selection) changeFile(now time.Time, old, next *config.File) {
	if old.Ruleset() >= holdingRuleset && next.Ruleset() < holdingRuleset {
		s.releaseAll()
	}
	for key := range s.held.Labels {
		if class, ok := labels.ClassOf(key); ok && old.Class(class) != next.Class(class) {
			s.release(key)
			s.notHeldUntil[key] = now.Add(reactionTime)
		}
	}
	clear(s.quickLosses)
}

// update holds and releases labels, and returns an Event for each held one that the Node has lost.
func (s *selection) update(now time.Time, file *config.File) []verdict.Event {
	maps.DeleteFunc(s.notHeldUntil, func(_ string, until time.Time) bool { return !now.Before(until) })
	if !s.restored && s.summary.Version != 0 {
		s.restored = true
		if probes.Ruleset(s.summary.Ruleset) <= file.Ruleset() {
			s.restore(s.summary.Held, true)
		}
	}
	s.holdLabelsInLoops(now)
	all := s.labels()
	if matching := file.Matching(all); !slices.Equal(matching, s.matching) {
		s.matching, s.changedAt = matching, now
	}
	s.selecting = file.SelectingLabels(all)
	for key := range s.held.Labels {
		if _, selects := s.selecting[key]; !selects {
			s.release(key)
		}
	}
	maps.DeleteFunc(s.selecting, func(key string, _ config.SelectingLabel) bool { return !slices.Contains(s.summary.Owns.Labels, key) })
	for key, label := range s.selecting {
		if file.Ruleset() >= holdingRuleset && s.worthHolding(key) {
			s.hold(key, label.Value)
		}
	}
	return s.reportLosses()
}

func (s *selection) holdLabelsInLoops(now time.Time) {
	for key, label := range s.selecting {
		if s.nodeLabels[key] == label.Value || !label.CanChangeLabels {
			continue
		}
		s.quickLosses[key]++
		if now.Sub(s.changedAt) > reactionTime {
			delete(s.quickLosses, key)
		}
		if s.quickLosses[key] >= lossesInALoop {
			s.hold(key, label.Value)
		}
	}
}

// worthHolding is false for a label that may well change with no fault.
func (s *selection) worthHolding(key string) bool {
	if _, isClass := labels.ClassOf(key); !isClass {
		return !labels.IsVersion(key)
	}
	// A class can ask that a feature is missing, as each is until its probe has been checked.
	unchecked := func(p nodeapi.Probe) bool {
		return p.Status == nodeapi.Unknown && len(p.Findings) == 0 && p.Silence == nil
	}
	return s.notHeldUntil[key].IsZero() && !slices.ContainsFunc(s.summary.Probes, unchecked)
}

func (s *selection) reportLosses() (events []verdict.Event) {
	if s.summary.Version == 0 {
		return nil // the Node has not been seen, or is new and about to get its labels
	}
	for _, key := range slices.Sorted(maps.Keys(s.held.Labels)) {
		if value := s.held.Labels[key]; s.nodeLabels[key] != value && !s.reported[key] {
			s.reported[key] = true
			events = append(events, event(verdict.Normal, "OverrideKept",
				"the Node no longer has %s=%s, and keeps the overrides which that selected; if the node was changed on purpose, give the annotation %s a new value",
				key, value, nodeapi.ReselectAnnotation))
		}
	}
	return events
}

// The map of held labels is replaced and never changed, since the loop reads it.

func (s *selection) hold(key, value string) {
	held := map[string]string{}
	maps.Copy(held, s.held.Labels)
	held[key] = value
	s.held.Labels = held
}

func (s *selection) release(key string) {
	s.held.Labels = maps.Clone(s.held.Labels)
	delete(s.held.Labels, key)
	delete(s.reported, key)
}

func (s *selection) releaseAll() {
	s.held.Labels, s.selecting = nil, nil
	clear(s.quickLosses)
	clear(s.reported)
}
