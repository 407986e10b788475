package repair

import (
	"fmt"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/words"
)

// ladder has the actions through which a fault goes up. After the last comes a person.
var ladder = []string{reset, reboot}

// A decision is what to do about a fault.
type decision struct {
	fleet.RepairStep
	// ticket is nil if the step has a Job.
	ticket *fleet.RepairTicket
}

// drains is false if the node stays in service, with its taint.
func (d decision) drains() bool { return d.ticket == nil || d.ticket.Drain }

// String completes "it would".
func (d decision) String() string {
	fault := nameFault(d.Reason, d.Probe)
	switch {
	case d.ticket == nil:
		return fmt.Sprintf("drain the node and run the %s Job, for %s", d.Action, fault)
	case d.ticket.Drain:
		return fmt.Sprintf("drain the node and open a ticket, for %s: %s", fault, d.ticket.Why)
	}
	return fmt.Sprintf("open a ticket, for %s: %s", fault, d.ticket.Why)
}

// decide chooses the first step of a repair.
func (c Config) decide(f fault, repairs fleet.Repairs, now time.Time) decision {
	return c.choose(f, repairs.Since(now.Add(-c.Remember)), now)
}

// choose takes the mildest step that the fault calls for, that has a Job, and that has not been tried on its probe.
func (c Config) choose(f fault, recent []fleet.RepairAttempt, now time.Time) decision {
	tried := slices.DeleteFunc(slices.Clone(recent), func(a fleet.RepairAttempt) bool { return a.Probe != f.probe })
	d := decision{RepairStep: fleet.RepairStep{Probe: f.probe, Reason: f.reason, Subjects: f.subjects}}
	toAPerson := func(why string) decision {
		d.ticket = &fleet.RepairTicket{
			Opened: now.UTC(), Probe: f.probe, Reason: f.reason, Why: why,
			Drain: f.need > needsALook, RepairFailed: f.need > needsALook && len(tried) > 0,
		}
		return d
	}
	candidates := untried(f.need, tried)
	i := slices.IndexFunc(candidates, func(action string) bool { return c.template(f.probe, action) != nil })
	switch {
	case i >= 0 && len(recent) < c.MaxAttempts:
		d.Action = candidates[i]
		return d
	case f.need == needsALook:
		return toAPerson("no reset or reboot mends it")
	case i >= 0:
		return toAPerson("the node has had " + words.Count(len(recent), "attempt") + " already")
	case len(tried) > 0:
		return toAPerson("the " + tried[len(tried)-1].Action + " Job has not mended it")
	case f.need == needsExamining:
		return toAPerson("the hardware has to be examined")
	}
	return toAPerson("there is no " + candidates[0] + " Job")
}

// untried lists the actions that might still mend a fault, the mildest first.
func untried(n need, tried []fleet.RepairAttempt) []string {
	actions := map[need][]string{needsReset: ladder, needsReboot: ladder[1:], needsReplacing: {replace}}[n]
	strength := func(action string) int { return slices.Index([]string{reset, reboot, replace}, action) }
	return slices.DeleteFunc(slices.Clone(actions), func(action string) bool {
		return slices.ContainsFunc(tried, func(a fleet.RepairAttempt) bool { return strength(a.Action) >= strength(action) })
	})
}

// decideAfterFailure chooses the step that follows one that has failed, on a node that is still drained.
func (c Config) decideAfterFailure(n fleet.Node, repairs fleet.Repairs, now time.Time) decision {
	step := repairs.Step
	f := fault{need: needsReset, probe: step.Probe, reason: step.Reason, subjects: step.Subjects}
	if present := faultOf(n); present.need >= needsExamining {
		f = present
	}
	// Old attempts were dropped when the repair began. The rest all count, however long it has taken.
	return c.choose(f, repairs.Attempts, now)
}
