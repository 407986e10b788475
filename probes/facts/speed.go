package facts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/netdev"
)

// lastSpeeds is kept because an adapter that is down does not state its speed.
var lastSpeeds = probes.Memory[speeds]{Key: "speeds", Lifetime: probes.UntilAcknowledged}

// speeds holds each adapter's last known speed in Mbit/s, or one of these.
type speeds map[string]int

const (
	noSpeed      = 0  // never cabled, or virtual and without one
	unknownSpeed = -1 // it has one that we have not seen
)

// readSpeeds returns the speed of every adapter, and the first error.
func readSpeeds(h *host.Host, names []string, before speeds) (now speeds, first error) {
	now = speeds{}
	for _, name := range names {
		mbps, err := readSpeed(netdev.Link{Host: h, Name: name})
		if mbps <= 0 && before[name] > 0 {
			mbps = before[name]
		}
		now[name], first = mbps, cmp.Or(first, err)
	}
	return now, first
}

func readSpeed(l netdev.Link) (int, error) {
	mbps, err := l.Speed()
	if err != nil {
		return unknownSpeed, err
	}
	if mbps > 0 {
		return mbps, nil
	}
	carrier, carrierErr := numberOrZero(l, "carrier")
	timesUp, timesErr := numberOrZero(l, "carrier_up_count")
	if err := cmp.Or(carrierErr, timesErr); err != nil || carrier == 0 && timesUp > 0 {
		return unknownSpeed, err
	}
	return noSpeed, nil
}

// numberOrZero returns 0 for a file that does not apply to the interface in its present state.
func numberOrZero(l netdev.Link, file string) (int64, error) {
	n, err := l.Number(file)
	if netdev.NotApplicable(err) {
		return 0, nil
	}
	return n, err
}

// A linkGroup is a bond, or an adapter on its own.
type linkGroup struct {
	members []string
	// additive says that the members carry traffic at the same time, so their speeds add up.
	additive bool
}

func readBonds(h *host.Host) (bonds []linkGroup, err error) {
	links, err := netdev.Bonds(h)
	if err != nil {
		return nil, err
	}
	for _, l := range links {
		members, membersErr := l.BondMembers()
		mode, modeErr := l.BondMode()
		if err := cmp.Or(membersErr, modeErr); err != nil {
			return nil, err
		}
		if mode == "" {
			return nil, fmt.Errorf("%s is empty", l.Path("bonding/mode"))
		}
		bonds = append(bonds, linkGroup{members: members, additive: mode != netdev.ActiveBackup && mode != netdev.Broadcast})
	}
	return bonds, nil
}

// fastest returns the best speed of any bond or adapter, and the adapters that
// make it up. Every member of a bond counts as being as fast as the fastest one,
// whatever its state. sure is false if some speed that matters has never been seen.
func (s speeds) fastest(groups []linkGroup) (best int, links []string, sure bool) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if !slices.ContainsFunc(groups, func(b linkGroup) bool { return slices.Contains(b.members, name) }) {
			groups = append(groups, linkGroup{members: []string{name}})
		}
	}
	for _, b := range groups {
		mbps, unseen := 0, false
		for _, member := range b.members {
			mbps, unseen = max(mbps, s[member]), unseen || s[member] == unknownSpeed
		}
		if mbps == 0 && unseen {
			return 0, nil, false
		}
		if b.additive {
			mbps *= len(b.members)
		}
		if mbps > best {
			best, links = mbps, nil
		}
		if mbps == best {
			links = append(links, b.members...)
		}
	}
	return best, links, true
}
