package verdict

import (
	"maps"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// These bound what one probe can list of one kind.
const (
	maxParts = 256
	maxNames = 32
)

// A listedPart is a part that a probe has listed.
type listedPart struct {
	nodeapi.Part
	ID    string   `json:"id"`
	Names []string `json:"names,omitempty"`
	// Missing is set once the probe has left it out. It is kept so that a part that comes
	// later is seen to replace it.
	Missing bool `json:"missing,omitempty"`
	// EarlierBoot is set until the probe lists its kind in this boot. Until then it names nothing.
	EarlierBoot bool `json:"earlierBoot,omitempty"`
	// Assumed is set while the part has told nothing of itself since it may have been swapped. It
	// then has the serial number of the last one in its place.
	Assumed bool `json:"assumed,omitempty"`
	// Accepted is set by an acknowledgement: the next list does not inherit what it leaves empty.
	Accepted bool `json:"accepted,omitempty"`
}

func (l listedPart) equal(other listedPart) bool {
	return l.Part == other.Part && l.ID == other.ID && slices.Equal(l.Names, other.Names) &&
		l.Missing == other.Missing && l.EarlierBoot == other.EarlierBoot && l.Accepted == other.Accepted && l.Assumed == other.Assumed
}

// subjects returns all that a finding may call the part, the usual name first.
func (l listedPart) subjects() []string {
	return slices.DeleteFunc(append(slices.Clone(l.Names), l.ID, l.Serial), func(name string) bool { return name == "" })
}

// answersTo also takes a subject such as "bond0/eth1" for eth1, and "mlx5_0/1" for mlx5_0.
func (l listedPart) answersTo(subject string) bool {
	return slices.ContainsFunc(namesIn(subject), func(name string) bool { return slices.Contains(l.subjects(), name) })
}

func namesIn(subject string) []string {
	whole, port, found := strings.Cut(subject, "/")
	switch {
	case !found:
		return []string{subject}
	case strings.Trim(port, "0123456789") == "":
		return []string{subject, whole}
	}
	return []string{subject, port}
}

// A replacement is a part that has gone, and the one that took its place.
type replacement struct{ old, next listedPart }

// recordParts takes a check's lists of parts.
func (e *Engine) recordParts(p *probe, lists map[string][]probes.Installed) {
	for _, listedKind := range slices.Sorted(maps.Keys(lists)) {
		kind := nodeapi.CleanName(listedKind)
		var before, others []listedPart
		for _, part := range p.Parts {
			if part.Kind == kind {
				before = append(before, part)
			} else {
				others = append(others, part)
			}
		}
		after, replacements := relist(before, cleanParts(kind, lists[listedKind]))
		if slices.EqualFunc(before, after, listedPart.equal) {
			continue
		}
		p.Parts, e.parts.fresh, e.unsaved = append(others, after...), false, true
		for _, part := range after {
			if !part.Missing && !part.Assumed {
				e.bringBack(part.Part)
			}
		}
		for _, r := range replacements {
			e.retire(p, r)
		}
	}
}

func cleanParts(kind string, installed []probes.Installed) []listedPart {
	parts := make([]listedPart, min(len(installed), maxParts))
	for i := range parts {
		in := installed[i]
		in.Kind = kind
		parts[i] = listedPart{Part: nodeapi.Part(in.Part).Clean(), ID: nodeapi.CleanName(in.ID)}
		for _, name := range in.Names[:min(len(in.Names), maxNames)] {
			parts[i].Names = append(parts[i].Names, nodeapi.CleanName(name))
		}
	}
	return parts
}

// relist compares two lists of one kind. It returns the parts that are there, followed by those
// that are missing. Only a serial number that has gone, and a new one, make a replacement.
func relist(before, present []listedPart) (after []listedPart, replacements []replacement) {
	left, paired := slices.Clone(before), make([]bool, len(present))
	pair := func(match func(old, next listedPart) bool, act func(old listedPart, next *listedPart)) {
		for i := range present {
			if j := slices.IndexFunc(left, func(old listedPart) bool { return !paired[i] && match(old, present[i]) }); j >= 0 {
				act(left[j], &present[i])
				left, paired[i] = slices.Delete(left, j, j+1), true
			}
		}
	}
	replace := func(old listedPart, next *listedPart) { replacements = append(replacements, replacement{old, *next}) }
	bothKnown := func(old, next listedPart) bool { return old.Serial != "" && next.Serial != "" }

	pair(func(old, next listedPart) bool { return old.ID == next.ID && old.Serial == next.Serial }, inherit)
	pair(func(old, next listedPart) bool { return bothKnown(old, next) && old.Serial == next.Serial }, inherit) // moved
	pair(func(old, next listedPart) bool { return old.ID == next.ID && !bothKnown(old, next) }, inherit)
	pair(func(old, next listedPart) bool { return old.ID == next.ID }, replace)
	pair(bothKnown, replace)
	pair(func(old, _ listedPart) bool { return old.Serial == "" }, inherit) // the bus may have been renumbered

	for _, old := range left {
		isTaken := slices.ContainsFunc(present, func(next listedPart) bool { return next.ID == old.ID })
		if old.Serial == "" && (old.Location == "" || isTaken) {
			continue // nothing that is known of it would help to find it
		}
		if old.EarlierBoot {
			old.Names = nil // they may be another part's now
		}
		old.Missing, old.EarlierBoot = true, false
		present = append(present, old)
	}
	return present[:min(len(present), maxParts)], replacements
}

// inherit fills in what a part no longer tells. A GPU whose driver has failed does not tell its
// serial number, just when that is needed.
func inherit(old listedPart, next *listedPart) {
	maybeSwapped := next.Serial == "" && (old.EarlierBoot || old.Missing || old.Assumed)
	// One that tells its model and no serial number is taken to have none.
	if old.Accepted || old.ID != next.ID || next.Model != "" && (maybeSwapped || old.Model != "" && old.Model != next.Model) {
		return
	}
	next.Part, next.Assumed = next.Or(old.Part), maybeSwapped && old.Serial != ""
}

// acceptParts takes the parts that are there for the right ones.
func (p *probe) acceptParts() {
	p.Parts = slices.DeleteFunc(p.Parts, func(part listedPart) bool { return part.Missing })
	for i := range p.Parts {
		p.Parts[i].Accepted = true
	}
}

func partsAfterReboot(parts []listedPart) []listedPart {
	parts = slices.Clone(parts)
	for i := range parts {
		parts[i].EarlierBoot = true
	}
	return parts
}
