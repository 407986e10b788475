package bond

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
)

const (
	// inventoryKind lists members as "bond0/eth1".
	inventoryKind = "members"
	feature       = "network.bond"
)

// A resultBuilder turns facts into a Result, with no I/O.
type resultBuilder struct {
	probes.Result
	// errs say why some bond or member could not be judged. Check returns them as its error.
	errs    []error
	config  Config
	booting bool
}

// judgeBonds judges every bond that exists, is in the inventory or is expected.
func (r *resultBuilder) judgeBonds(bonds []bond, known probes.Inventory) {
	before := map[string][]string{}
	for _, part := range known[inventoryKind] {
		name, _, _ := strings.Cut(part, "/")
		before[name] = append(before[name], part)
	}
	var inventory, modes []string
	complete := true // every bond that should be there was read
	for _, b := range withMissing(bonds, before, r.config.Expect.Members) {
		switch {
		case b.err != nil:
			r.errs = append(r.errs, b.err)
			inventory, complete = append(inventory, before[b.name]...), false
			continue
		case b.inUse():
			r.judgeBond(b)
			modes = append(modes, b.mode)
		case r.config.Expect.Members[b.name] > 0:
			r.Add(bondMissing.On(b.name, "%s is expected but %s", b.name, whyNotInUse(b, bonds)))
			complete = false
		case len(before[b.name]) > 0:
			// A bond that is up with no members has lost its NICs. An operator who no longer wants
			// a bond sets it down or deletes it.
			if b.upWithoutMembers && !r.booting {
				r.Add(bondDown.On(b.name, "%s carries no traffic: it has lost all its members", b.name))
			}
			complete = false
		}
		inventory = append(inventory, r.trackMembers(b, before[b.name])...)
	}
	r.Remember(inventoryKind, inventory)
	r.Absent = complete && len(modes) == 0
	if complete && (len(modes) > 0 || !r.booting) {
		r.DeclareCommon(feature, modes)
	}
}

// withMissing adds an empty bond for each that is known or expected but not there.
func withMissing(bonds []bond, known map[string][]string, expected map[string]int) []bond {
	names := slices.AppendSeq(slices.Collect(maps.Keys(known)), maps.Keys(expected))
	slices.Sort(names)
	all := slices.Clone(bonds)
	for _, name := range names {
		if !containsBond(all, name) {
			all = append(all, bond{name: name})
		}
	}
	return all
}

func containsBond(bonds []bond, name string) bool {
	return slices.ContainsFunc(bonds, func(b bond) bool { return b.name == name })
}

// whyNotInUse ends the message about a bond that is expected but not in use.
func whyNotInUse(b bond, existing []bond) string {
	switch {
	case !containsBond(existing, b.name):
		return "does not exist"
	case b.disabled:
		return "has been set down"
	}
	return "has no members"
}

// trackMembers reports the members that are gone, and returns those to keep in the inventory. It
// compares counts and not names, because a kernel upgrade or a new NIC renames members without
// losing any.
func (r *resultBuilder) trackMembers(b bond, before []string) []string {
	var present []string
	if b.inUse() {
		for _, m := range b.members {
			present = append(present, b.name+"/"+m.name)
		}
	}
	if len(present) >= len(before) {
		return present
	}
	for _, part := range before {
		switch {
		case b.disabled:
			r.Add(memberMissing.On(part, "%s was in use, and %s has been set down", part, b.name))
		case !slices.Contains(present, part):
			r.Add(memberMissing.On(part, "%s was a member of the bond and is gone", part))
		}
	}
	return before
}

func (r *resultBuilder) judgeBond(b bond) {
	var working, undecided int
	for _, m := range b.members {
		subject := b.name + "/" + m.name
		fault, faulty := memberFault(b, m, subject)
		switch {
		case m.err != nil:
			r.errs = append(r.errs, m.err)
			undecided++
			continue
		case m.neverUp && r.booting:
			r.errs = append(r.errs, fmt.Errorf("%s has had no link since boot, and may still be training", subject))
			undecided++
		case faulty:
			r.Add(fault)
		default:
			working++
		}
		r.countErrors(m, subject)
		r.measureMember(b, m, !faulty)
	}
	r.Measure(membersMetric, float64(len(b.members)), b.name, b.mode)
	r.Measure(workingMetric, float64(working), b.name)

	if why := outageCause(b, working); why != "" && undecided == 0 {
		r.Add(bondDown.On(b.name, "%s carries no traffic: %s", b.name, why))
	}
	if why := aggregatorFault(b); why != "" && undecided > 0 && !r.booting {
		r.Add(noAggregator.On(b.name, "%s carries no traffic: %s", b.name, why))
	}
	if want := r.config.Expect.Members[b.name]; len(b.members) < want {
		r.Add(tooFewMembers.On(b.name, "%s has %d of %d expected members", b.name, len(b.members), want))
	}
	if speeds := mixedSpeeds(b); speeds != "" {
		r.Add(speedMismatch.On(b.name, "the members of %s differ in speed: %s", b.name, speeds))
	}
}

// memberFault says why a member cannot carry traffic, if it cannot.
func memberFault(b bond, m member, subject string) (fault probes.Finding, faulty bool) {
	switch {
	case m.noCarrier && !m.markedDown && b.unmonitored && b.mode != lacp: // LACP notices by itself
		return linkLossUnnoticed.On(subject, "%s has no carrier, but the bond takes it for up: miimon and arp_interval are 0", subject), true
	case !m.hasLink():
		return memberDown.On(subject, "%s is down", subject), true
	case b.mode != lacp:
		return fault, false
	case m.port.partnerSilent():
		return noPartner.On(subject, "%s has a link but hears no LACP partner", subject), true
	case m.port.outsideAggregator(b.aggregator):
		return notAggregated.On(subject, "%s is not in the bond's active aggregator", subject), true
	case m.port.actor.blocked() || m.port.partner.blocked():
		return notAggregated.On(subject, "%s and its LACP partner are not both collecting and distributing", subject), true
	}
	return fault, false
}

// outageCause says why a bond carries no traffic. It returns "" if the bond works.
func outageCause(b bond, working int) string {
	stuck := func(m member) bool { return m.name == b.active && m.noCarrier }
	switch {
	case working == 0:
		return "no member works"
	case b.down && b.mode == lacp && int64(working) < b.minLinks:
		return fmt.Sprintf("fewer members work than its min_links of %d", b.minLinks)
	case b.down:
		return "the driver has marked it down"
	case b.unmonitored && slices.ContainsFunc(b.members, stuck):
		return fmt.Sprintf("its active member %s has no carrier, and without link monitoring it cannot fail over", b.active)
	}
	return ""
}

// aggregatorFault says why an LACP bond carries no traffic, from the bond's own state. That decides
// when its members cannot be judged: one that is in no aggregator shows no LACP state at all.
func aggregatorFault(b bond) string {
	switch {
	case b.mode != lacp:
		return ""
	case b.aggregator == noActiveAggregator:
		return "it has no active aggregator"
	case b.down:
		return "the driver has marked it down, for want of an aggregator with enough members"
	}
	return ""
}

// mixedSpeeds lists the speeds of the members that have a link, if they differ.
func mixedSpeeds(b bond) string {
	var speeds []int64
	var list []string
	for _, m := range b.members {
		if m.mbps > 0 {
			speeds = append(speeds, m.mbps)
			list = append(list, fmt.Sprintf("%s %d Mb/s", m.name, m.mbps))
		}
	}
	if len(slices.Compact(speeds)) < 2 {
		return ""
	}
	slices.Sort(list)
	return strings.Join(list, ", ")
}

// countErrors reports a member's error counters, but not during boot, when links go up and down as
// they are set up.
func (r *resultBuilder) countErrors(m member, subject string) {
	if r.booting {
		return
	}
	if m.failures != unknown {
		finding := memberFlapping.On(subject, "%s keeps losing its link", subject)
		r.Count(probes.Counter{Finding: finding.Over(r.config.Flaps), Value: uint64(m.failures)})
	}
	if m.crcErrors != unknown {
		finding := crcErrors.On(subject, "%s keeps receiving frames with CRC errors", subject)
		r.Count(probes.Counter{Finding: finding.Over(r.config.CRCErrors), Value: uint64(m.crcErrors)})
	}
}
