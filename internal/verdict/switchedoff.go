package verdict

import (
	"cmp"
	"maps"
	"slices"
)

// maxSwitchedOff is how many probes that no longer run are remembered.
const maxSwitchedOff = 64

// keepSwitchedOff remembers a probe that the policy no longer names. Without this, switching it
// off and on would clear its damage like an acknowledgement, and would bring back the damage
// that an acknowledgement had cleared. Its verdict is not kept, and must be measured again.
func (s *State) keepSwitchedOff(name string, p *probe) {
	put(&s.SwitchedOff, name, &probe{Evidence: p.Evidence, Flap: p.Flap, Inventory: p.Inventory, Parts: p.Parts, Memories: p.Memories, Ack: p.Ack})
	if len(s.SwitchedOff) > maxSwitchedOff {
		delete(s.SwitchedOff, slices.MinFunc(slices.Sorted(maps.Keys(s.SwitchedOff)), func(a, b string) int {
			return cmp.Compare(s.SwitchedOff[a].worthKeeping(), s.SwitchedOff[b].worthKeeping())
		}))
	}
}

// worthKeeping ranks what would be lost with a probe's state.
func (p *probe) worthKeeping() level {
	worth := levelOK
	if p.Evidence.Dismissed != nil || len(p.Evidence.PastDamage)+len(p.Inventory) > 0 {
		worth = levelWarn
	}
	for _, l := range p.Evidence.Latches {
		worth = max(worth, findingLevel(l.Finding))
	}
	return worth
}

// takeSwitchedOff returns what is remembered of a probe that starts to run, which may be nothing.
func (s *State) takeSwitchedOff(name string) *probe {
	p := cmp.Or(s.SwitchedOff[name], &probe{})
	delete(s.SwitchedOff, name)
	p.Evidence.interruptEpisodes()
	return p
}
