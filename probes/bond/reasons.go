package bond

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{
	bondDown, bondMissing, noAggregator,
	memberDown, linkLossUnnoticed, noPartner, notAggregated, speedMismatch,
	memberFlapping, crcErrors, tooFewMembers, memberMissing,
}

var (
	bondDown = &probes.Reason{
		Name:     "BondDown",
		Severity: probes.Fail,
		Meaning:  "The bond carries no traffic: no member works, too few work for its min_links, or it is stuck on a dead one.",
		Action:   probes.ActionInspect,
		Remedy:   "Start from the findings about its members. If many nodes agree, look at the switch.",
	}
	bondMissing = &probes.Reason{
		Name:     "BondMissing",
		Severity: probes.Fail,
		Meaning:  "An expected bond does not exist, has no members or has been set down.",
		Action:   probes.ActionInspect,
		Remedy:   "Check the node's network configuration and that its NICs have a driver, or correct expect.members.",
	}
	noAggregator = &probes.Reason{
		Name:     "LACPNoAggregator",
		Severity: probes.Fail,
		Ruleset:  2,
		Meaning:  "An 802.3ad bond has no usable aggregator, so it carries no traffic, even if its members have links.",
		Action:   probes.ActionInspect,
		Remedy:   "Check that the members report a speed and full duplex, and that their switch ports are in a port channel with LACP on.",
	}
	memberDown = &probes.Reason{
		Name:     "BondMemberDown",
		Severity: probes.Warn,
		Meaning:  "A member has no link, or fails the bond's ARP monitor.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Check its cable, its transceiver and its switch port.",
	}
	linkLossUnnoticed = &probes.Reason{
		Name:     "BondLinkLossUnnoticed",
		Severity: probes.Warn,
		Meaning:  "A member has no carrier and the bond has no link monitoring, so traffic that it sends that way is lost.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Set miimon on the bond (100 is usual), then repair the link.",
	}
	noPartner = &probes.Reason{
		Name:     "LACPNoPartner",
		Severity: probes.Warn,
		Meaning:  "A member has a link, but no LACP packets arrive on it.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Check that the switch port is in a port channel with LACP on, and that the cable goes to that port.",
	}
	notAggregated = &probes.Reason{
		Name:     "LACPNotAggregated",
		Severity: probes.Warn,
		Meaning:  "A member hears a partner but carries no traffic: it is outside the active aggregator, or one end is not collecting and distributing.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Check that all members run at one speed and end in one port channel and, across two switches, that MLAG is up.",
	}
	speedMismatch = &probes.Reason{
		Name:     "BondSpeedMismatch",
		Severity: probes.Warn,
		Meaning:  "The members of a bond run at different speeds.",
		Action:   probes.ActionInspect,
		Remedy:   "Check the slower link's cable and autonegotiation. If a slower standby is intended, set this reason's severity to info.",
	}
	memberFlapping = &probes.Reason{
		Name:     "BondMemberFlapping",
		Severity: probes.Warn,
		Meaning:  "A member loses its link more often than the flaps setting allows.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Reseat or replace its cable and transceiver. With ARP monitoring, check that the targets answer.",
		Clears:   probes.ByQuiet,
		Quiet:    30 * time.Minute,
	}
	crcErrors = &probes.Reason{
		Name:     "BondCRCErrors",
		Severity: probes.Warn,
		Meaning:  "A member receives more damaged frames than the crcErrors setting allows.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Clean or replace its cable and transceiver, and check that both ends use the same FEC mode.",
		Clears:   probes.ByQuiet,
		Quiet:    30 * time.Minute,
	}
	tooFewMembers = &probes.Reason{
		Name:     "BondTooFewMembers",
		Severity: probes.Warn,
		Meaning:  "A bond has fewer members than expected.",
		Action:   probes.ActionInspect,
		Remedy:   "Find the NIC that did not join, or correct expect.members.",
	}
	memberMissing = &probes.Reason{
		Name:     "BondMemberMissing",
		Severity: probes.Warn,
		Meaning:  "A bond has fewer members in use than it had earlier, in this boot or one before.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartNIC,
		Remedy:   "Check that the NIC is still on the bus and in the network configuration. If the change was meant, acknowledge it.",
	}
)
