package verdict

import (
	"cmp"
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// These are the reasons that the agent itself can report for any probe.
var (
	checkFailed = &probes.Reason{
		Name:     nodeapi.CheckFailed,
		Severity: probes.Info,
		Action:   probes.ActionInspect,
		Meaning:  "The probe could not measure: it lacks a privilege or a source, ran out of time, or crashed.",
		Remedy:   "Read the message for the cause, and run `nodefit check` on the node.",
	}
	flapping = &probes.Reason{
		Name:     "Flapping",
		Severity: probes.Fail,
		Action:   probes.ActionInspect,
		Meaning:  "The probe keeps failing and recovering, so it is held failed until it has calmed down.",
		Remedy:   "Look for an intermittent cause, such as a loose cable or a restarting service. Acknowledge the probe once it is mended.",
		Clears:   probes.ByQuiet,
	}
)

// Reasons lists the reasons that any probe may show.
func Reasons() []*probes.Reason {
	return []*probes.Reason{checkFailed, flapping, plannedWork, workOverdue, probes.SourceUnreadable}
}

func subject(f probes.Finding) string { return nodeapi.CleanName(f.Subject) }

func partOf(f probes.Finding) nodeapi.Part {
	f.Part.Kind = cmp.Or(f.Part.Kind, f.Reason.PartKind)
	return nodeapi.Part(f.Part).Clean()
}

func clearsOf(reason *probes.Reason) nodeapi.Clears {
	switch reason.Clears {
	case probes.ByQuiet:
		return nodeapi.ByQuiet
	case probes.ByReboot:
		return nodeapi.ByReboot
	}
	return nodeapi.ByRecovery
}

// toPublished converts a probe's finding to the published form. All text from a probe is cleaned here.
func toPublished(f probes.Finding) nodeapi.Finding {
	return nodeapi.Finding{
		Reason:   f.Reason.Name,
		Severity: string(f.Reason.Severity),
		Subject:  subject(f),
		Part:     partOf(f),
		Message:  nodeapi.Clean(f.Message),
		Remedy:   nodeapi.Clean(f.Reason.Remedy),
		Action:   string(actionOf(f)),
		Clears:   clearsOf(f.Reason),
		Certain:  f.Reason.Certain,
		ByConfig: f.ByConfig,
		Confined: f.Confined,
	}
}

func actionOf(f probes.Finding) probes.Action {
	if f.Milder && f.Reason.MilderAction != "" {
		return f.Reason.MilderAction
	}
	return f.Reason.ActionOrDefault()
}

// isDamage reports whether the hardware or the kernel itself told of harm that does not go away.
func isDamage(f nodeapi.Finding) bool {
	return f.Certain && !f.ByConfig && (f.Clears == nodeapi.ByReboot || f.Clears == nodeapi.ByAck)
}

// A level orders statuses, with absent counted as ok.
type level int

const (
	levelOK level = iota
	levelUnknown
	levelWarn
	levelFail
)

var statuses = [...]nodeapi.Status{nodeapi.OK, nodeapi.Unknown, nodeapi.Warn, nodeapi.Fail}

func levelOf(status nodeapi.Status) level { return level(max(0, slices.Index(statuses[:], status))) }

func findingLevel(f nodeapi.Finding) level {
	if f.Reason == checkFailed.Name || f.Reason == plannedWork.Name || f.Reason == testsDue.Name {
		return levelUnknown
	}
	return levelOf(nodeapi.Status(f.Severity))
}

// newestLevel is the level that a finding would have under the newest ruleset.
func newestLevel(f nodeapi.Finding) level {
	return max(findingLevel(f), levelOf(nodeapi.Status(f.NewerRuleset.Severity)))
}

func compareSeverity(a, b nodeapi.Finding) int {
	return cmp.Or(cmp.Compare(findingLevel(a), findingLevel(b)), cmp.Compare(newestLevel(a), newestLevel(b)))
}

// sortAndDeduplicate sorts findings worst first, in an order that does not depend on the order
// in which they were found, and merges those with the same reason and subject.
func sortAndDeduplicate(findings []nodeapi.Finding) []nodeapi.Finding {
	slices.SortStableFunc(findings, func(a, b nodeapi.Finding) int {
		return cmp.Or(compareSeverity(b, a), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Subject, b.Subject))
	})
	return slices.CompactFunc(findings, func(a, b nodeapi.Finding) bool { return a.Reason == b.Reason && a.Subject == b.Subject })
}

// worstLevels returns the highest level of all the findings, and the highest of the certain
// ones.
func worstLevels(findings []nodeapi.Finding) (all, certain level) {
	for _, f := range findings {
		all = max(all, findingLevel(f))
		if f.Certain {
			certain = max(certain, findingLevel(f))
		}
	}
	return all, certain
}
