package verdict

import (
	"cmp"
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// A partIndex joins the parts that all the probes have listed.
type partIndex struct {
	// fresh is cleared when a list changes.
	fresh bool
	all   []listedPart
	// bySubject holds those that have been listed in this boot, the missing ones last.
	bySubject map[string][]listedPart
	published nodeapi.PartList
	// digests is nil until hardwareDigests needs it.
	digests nodeapi.Hardware
	// adopted is published in place of that by an agent with no state file, until every probe
	// has been checked.
	adopted nodeapi.PartList
}

// partsNow returns the index, brought up to date.
func (e *Engine) partsNow() *partIndex {
	x := &e.parts
	if x.fresh {
		return x
	}
	*x = partIndex{fresh: true, bySubject: map[string][]listedPart{}, adopted: x.adopted}
	for _, pp := range e.policy.Probes {
		earlier := len(x.all)
		for _, part := range e.state.Probes[pp.Name].Parts {
			x.add(part, earlier)
		}
	}
	for _, missing := range []bool{false, true} {
		for _, part := range x.all {
			if part.Missing == missing && !part.EarlierBoot {
				for _, subject := range part.subjects() {
					x.bySubject[subject] = append(x.bySubject[subject], part)
				}
			}
		}
	}
	x.publish()
	return x
}

// add joins a part with one of the first n, if another probe has listed it too.
func (x *partIndex) add(part listedPart, n int) {
	i := slices.IndexFunc(x.all[:n], func(other listedPart) bool {
		return other.Kind == part.Kind && other.ID == part.ID && (other.Serial == "" || part.Serial == "" || other.Serial == part.Serial)
	})
	if i < 0 {
		x.all = append(x.all, part)
		return
	}
	first, second := x.all[i], part
	if first.EarlierBoot || first.Missing {
		first, second = second, first
	}
	first.Part = first.Or(second.Part)
	if !second.EarlierBoot {
		first.Names = slices.Concat(first.Names, second.Names)
	}
	x.all[i] = first
}

// publish leaves out the slots whose cards are listed.
func (x *partIndex) publish() {
	for _, part := range x.all {
		holdsListed := part.Kind == probes.PartPCIe && slices.ContainsFunc(x.all, func(other listedPart) bool {
			return other.Kind != probes.PartPCIe && other.Location == part.Location
		})
		if holdsListed {
			continue
		}
		entry := nodeapi.ListedPart{Part: part.Part, Missing: part.Missing}
		if len(part.Names) > 0 && part.Names[0] != part.Location {
			entry.Name = part.Names[0]
		}
		x.published = append(x.published, entry)
	}
	order := func(p nodeapi.ListedPart) int {
		return slices.Index([]string{probes.PartBMC, probes.PartBoard, probes.PartChassis, probes.PartMachine}, p.Kind)
	}
	slices.SortStableFunc(x.published, func(a, b nodeapi.ListedPart) int {
		return cmp.Or(cmp.Compare(order(b), order(a)), cmp.Compare(a.Kind, b.Kind))
	})
}

func (e *Engine) publishedParts() nodeapi.PartList {
	x := e.partsNow()
	if x.adopted != nil {
		for _, p := range e.state.Probes {
			if p.last == nil && p.Silence == nil {
				return x.adopted
			}
		}
		x.adopted = nil
	}
	return x.published
}

// find returns the listed part that a finding is about.
func (x *partIndex) find(f nodeapi.Finding) (best listedPart, found bool) {
	for _, name := range append(namesIn(f.Subject), f.Part.Serial) {
		for _, part := range x.bySubject[name] {
			switch {
			case f.Part.Serial != "" && part.Serial != f.Part.Serial:
			case part.Kind == probes.PartPCIe: // a slot says less than its card does
				best, found = part, true
			case part.Kind == f.Part.Kind, f.Part.Kind == probes.PartPCIe:
				return part, true
			}
		}
	}
	return best, found
}

// complete returns a finding's part, with what the lists add to it, and whether its serial number
// is only assumed.
func (x *partIndex) complete(f nodeapi.Finding) (_ nodeapi.Part, assumed bool) {
	if f.Part.Kind == "" {
		return f.Part, false
	}
	listed, found := x.find(f)
	if found && f.Part.Kind == probes.PartPCIe && listed.Kind != probes.PartPCIe {
		return listed.Part, listed.Assumed
	}
	return f.Part.Or(listed.Part), listed.Assumed && f.Part.Serial == ""
}

// present returns the parts of a kind that are known to be in the node now, and that match.
func (x *partIndex) present(kind string, match func(listedPart) bool) (parts []listedPart) {
	for _, part := range x.all {
		if part.Kind == kind && !part.Missing && !part.EarlierBoot && match(part) {
			parts = append(parts, part)
		}
	}
	return parts
}

func (x *partIndex) holds(part nodeapi.Part) bool {
	return slices.ContainsFunc(x.bySubject[part.Serial], func(l listedPart) bool {
		return l.Kind == part.Kind && l.Serial == part.Serial && !l.Missing
	})
}
