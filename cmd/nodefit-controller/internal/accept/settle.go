package accept

import (
	"slices"
	"time"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/nodeapi"
)

// crashesToFail is how many reboots under one test fail the node. A single one may have been planned.
const crashesToFail = 2

// afterAttempt returns the run as it is after one attempt's outcome, and whether it has ended.
func (c Config) afterAttempt(v view, outcome acceptance.Test, peers func() peerIndex, now time.Time) (run acceptance.Run, ended bool) {
	run = *v.record.Run
	if v.hasRebootedUnderTest() {
		run.Reboots++
	}
	if run.Reboots >= crashesToFail {
		addFindings(&outcome, acceptance.RebootedUnderTest.On(run.Test, "the node rebooted in %d attempts at the test", run.Reboots))
	}
	slow := outcome.Passed() && len(outcome.Figures) > 0 && c.Peers.compare(peers(), v.Name, run.Result, &outcome, run.WasSlow)
	if c.Tests[run.Test].WarnOnly {
		turnFailuresIntoWarnings(&outcome)
	}
	run.Job, run.BootID, run.Trouble = "", "", ""
	switch {
	case slow && !run.WasSlow:
		run.Attempt, run.WasSlow, run.NotBefore = run.Attempt+1, true, now.Add(c.RetryAfter).UTC()
		return run, false
	case outcome.Status == nodeapi.Unknown && run.Attempt+1 < c.Attempts:
		run.Attempt, run.NotBefore, run.Trouble = run.Attempt+1, now.Add(c.RetryAfter).UTC(), outcome.Findings[0].Message
		return run, false
	case outcome.Status == nodeapi.OK:
		outcome.Job = ""
	}

	run.Tests = append(slices.Clone(run.Tests), outcome)
	remaining := slices.DeleteFunc(c.testsFor(v.Node.Node), func(name string) bool { return name <= run.Test })
	// A failure is told at once. If the next test hung on the same fault, the gate could time out first.
	if len(remaining) == 0 || outcome.Status == nodeapi.Fail {
		return run, true
	}
	return acceptance.Run{Result: run.Result, Started: run.Started, Test: remaining[0], NotBefore: now.UTC()}, false
}

// finish returns the record once a run has ended.
func finish(v view, run acceptance.Run, now time.Time) acceptance.Record {
	last, result := v.record.Result, run.Result
	result.Finished = now.UTC()
	if result.Status() == nodeapi.Unknown && !v.agent.Due {
		return acceptance.Record{Result: last, Tried: result.Finished} // a retest that says nothing changes nothing
	}
	if v.agent.Waived != last.ID() {
		result.Tests = withStandingFailures(result, last)
	}
	return acceptance.Record{Result: result, Tried: result.Finished}
}

// withStandingFailures returns a result's tests, and the last failure of each test that could not be run again.
func withStandingFailures(result, last acceptance.Result) []acceptance.Test {
	tests := slices.Clone(result.Tests)
	for _, old := range last.Tests {
		switch i := slices.IndexFunc(tests, func(t acceptance.Test) bool { return t.Name == old.Name }); {
		case old.Status != nodeapi.Fail:
		case i >= 0 && tests[i].Status == nodeapi.Unknown:
			tests[i] = old
		case i < 0 && result.Status() == nodeapi.Unknown:
			tests = append(tests, old)
		}
	}
	return tests
}

func namesJob(result acceptance.Result, job string) bool {
	return slices.ContainsFunc(result.Tests, func(t acceptance.Test) bool { return t.Job == job })
}
