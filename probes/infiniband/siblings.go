package infiniband

import (
	"maps"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/internal/pci"
)

// minEthernetGbps is the least speed of a RoCE rail. Slower ports are the node's ordinary network.
const minEthernetGbps = 100

// A portKind is what siblings have in common.
type portKind struct {
	Model     string `json:"model,omitempty"`
	LinkLayer string `json:"linkLayer,omitempty"`
}

// A sibling is a port, and what is known of its past.
type sibling struct {
	port
	// wasActive covers this check, and all since the last acknowledgement. bestGbps is its highest speed in that time.
	wasActive bool
	bestGbps  float64
	// gone says that its adapter is. Then only id and the fields above are set.
	gone bool
}

// place returns the card that the port is on, and which of the card's ports it is. Most cards show
// each port as a PCI function of its own.
func (s sibling) place() (card, position string) {
	card = path.Dir(s.id)
	if pci.IsAddress(card) {
		card, _, _ = strings.Cut(card, ".")
	}
	return card, strings.TrimPrefix(s.id, card)
}

// A family is all the ports of one kind.
type family struct {
	portKind
	ports []sibling
}

func (f family) cards() int {
	cards := map[string]bool{}
	for _, s := range f.ports {
		card, _ := s.place()
		cards[card] = true
	}
	return len(cards)
}

func (f family) bestGbps() (gbps float64) {
	for _, s := range f.ports {
		gbps = max(gbps, s.bestGbps)
	}
	return gbps
}

// mayBeRails is false for the ordinary network, and for the one card with four InfiniBand functions
// through which an HGX B200 or B300 board manages its NVSwitches.
func (f family) mayBeRails() bool {
	if f.LinkLayer == ethernet {
		return f.bestGbps() >= minEthernetGbps
	}
	return f.LinkLayer != infiniBand || len(f.ports) < 4 || f.cards() > 1
}

// outranks reports whether other must be for storage or management, since f has more cards or is
// faster, and is behind in neither. Ports that have never been active may be of any speed.
func (f family) outranks(other family) bool {
	if f.cards() == other.cards() {
		return f.bestGbps() > other.bestGbps()
	}
	return f.cards() > other.cards() && (f.bestGbps() == 0 || f.bestGbps() >= other.bestGbps())
}

// railFamilies returns the families that may be the node's rails, in a fixed order.
func railFamilies(byKind map[portKind][]sibling) (rails []family) {
	var all []family
	for kind, ports := range byKind {
		if f := (family{kind, ports}); f.mayBeRails() {
			all = append(all, f)
		}
	}
	for _, f := range all {
		if !slices.ContainsFunc(all, func(other family) bool { return other.outranks(f) }) {
			rails = append(rails, f)
		}
	}
	slices.SortFunc(rails, func(a, b family) int { return strings.Compare(a.ports[0].id, b.ports[0].id) })
	return rails
}

// withoutSpares leaves out the ports that have never been active and that the cabling plan does not
// seem to use: most cards do not use that port, or its card already uses as many as most do.
func (f family) withoutSpares() []sibling {
	if len(f.ports) == f.cards() {
		return f.ports
	}
	usedOnCard, usedInPosition := map[string]int{}, map[string]int{}
	for _, s := range f.ports {
		if card, position := s.place(); s.wasActive {
			usedOnCard[card]++
			usedInPosition[position]++
		}
	}
	half := f.cards() / 2
	maps.DeleteFunc(usedInPosition, func(_ string, cards int) bool { return cards <= half })
	return slices.DeleteFunc(slices.Clone(f.ports), func(s sibling) bool {
		card, position := s.place()
		return !s.wasActive && (usedInPosition[position] == 0 || usedOnCard[card] >= len(usedInPosition))
	})
}

// usualGbps returns the speed at which the active ports carry the most, or the higher of two such.
func (f family) usualGbps() (usual float64) {
	total := map[float64]float64{}
	for _, s := range f.ports {
		if s.active() {
			total[s.gbps] += s.gbps
		}
	}
	for _, gbps := range slices.Sorted(maps.Keys(total)) {
		if total[gbps] >= total[usual] {
			usual = gbps
		}
	}
	return usual
}

// countRails returns how many ports have been active in the family that has carried the most.
func countRails(families []family) (rails int) {
	most := 0.0
	for _, f := range families {
		count, total := 0, 0.0
		for _, s := range f.ports {
			if s.wasActive {
				count++
				total += s.bestGbps
			}
		}
		if total > most || total == most && count > rails {
			rails, most = count, total
		}
	}
	return rails
}
