package clock

import "nodefit.io/nodefit/probes"

const subject = "system clock"

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{
	clockSkewed, clockOffset, clockUncertain, notSynchronized, localReference,
	sourcesUnreachable, sourcesDisagree, clockStale,
}

var (
	clockSkewed = &probes.Reason{
		Name: "ClockSkewed", Severity: probes.Fail,
		Meaning: "The clock is off by more than failOffset, even allowing for the uncertainty of the measurement.",
		Action:  probes.ActionInspect,
		Remedy:  "Check the sources with chronyc sources. If they are right, drain the node and step the clock with chronyc makestep, or wait for it to slew.",
	}
	clockOffset = &probes.Reason{
		Name: "ClockOffset", Severity: probes.Warn,
		Meaning: "The clock is off by more than warnOffset.",
		Action:  probes.ActionInspect,
		Remedy:  "The time daemon should be correcting it. If it lasts, look for a second daemon or a hypervisor that also sets the clock.",
	}
	clockUncertain = &probes.Reason{
		Name: "ClockUncertain", Severity: probes.Warn,
		Meaning: "The offset is small, but the error bound is over warnOffset: the sources are distant, noisy or long unheard.",
		Action:  probes.ActionInspect,
		Remedy:  "Use nearer time sources, or raise warnOffset.",
	}
	notSynchronized = &probes.Reason{
		Name: "ClockNotSynchronized", Severity: probes.Warn,
		Meaning: "Nothing is keeping the clock right, so its error is not known.",
		Action:  probes.ActionInspect,
		Remedy:  "Run chronyd, systemd-timesyncd or another time daemon, and check that it can reach its sources.",
	}
	localReference = &probes.Reason{
		Name: "ClockLocalReference", Severity: probes.Warn,
		Meaning: "chronyd has fallen back on the node's own clock (local or orphan mode), and so reports no error whatever the time.",
		Action:  probes.ActionInspect,
		Remedy:  "Give chronyd a source that it can reach.",
	}
	sourcesUnreachable = &probes.Reason{
		Name: "TimeSourcesUnreachable", Severity: probes.Warn,
		Meaning: "None of chronyd's sources answers, although its tracking report still looks normal.",
		Action:  probes.ActionInspect,
		Remedy:  "Check the time servers, and that UDP port 123 is open to them.",
	}
	sourcesDisagree = &probes.Reason{
		Name: "TimeSourcesDisagree", Severity: probes.Warn,
		Meaning: "chronyd's sources give different times and none has a majority, so it follows none.",
		Action:  probes.ActionInspect,
		Remedy:  "Find the wrong one with chronyc sources. Use at least three, so that one can be outvoted.",
	}
	clockStale = &probes.Reason{
		Name: "ClockStale", Severity: probes.Warn,
		Meaning: "The clock was synchronised, but has not been updated for a long time.",
		Action:  probes.ActionInspect,
		Remedy:  "Check that the time daemon is running and that its sources are online and synchronised themselves.",
	}
)
