package passive

import (
	"cmp"
	"fmt"
	"slices"

	"nodefit.io/nodefit/cmd/nodefit/internal/check"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes"
)

// maxFaults is how many are reported: the most serious, and of those the first.
const maxFaults = 8

// faults keeps the news of every look, since throttling is over by the last one.
type faults struct {
	// chosen holds the severities that the config sets, by probe and reason.
	chosen map[string]map[string]probes.Severity
	kept   []testreport.Finding
	// overflowed is set once some had to be left out.
	overflowed bool
}

func newFaults(cfg *config.Config) faults {
	chosen := map[string]map[string]probes.Severity{}
	for _, p := range cfg.Policy.Probes {
		chosen[p.Name] = p.Severities
	}
	return faults{chosen: chosen}
}

func (fs *faults) gather(s *sorter) {
	for _, p := range s.news.Report().Probes {
		for _, f := range p.Findings {
			if f.Severity != string(probes.Info) {
				fs.keep(testreport.Finding{
					Reason: f.Reason, Severity: fs.severity(p.Name, s.probes[p.Name], f), Subject: f.Subject, Part: f.Part,
					Message: nodeapi.Clean(fmt.Sprintf("new in the %s probe: %s", p.Name, f.Message)), Remedy: f.Remedy, Action: f.Action,
				})
			}
		}
	}
}

// severity raises a new warning to a failure, unless there is a reason to doubt it.
func (fs *faults) severity(probe string, state *probeState, f check.Finding) testreport.Severity {
	_, userChose := fs.chosen[probe][f.Reason]
	mayBeOld := state.firstErr != nil && f.Clears == nodeapi.ByRecovery
	mayBeNormal := ruleOf(probe).keepSeverity || slices.Contains(ruleOf(probe).onlyWarn, f.Reason) || state.mild[findingKey{f.Reason, f.Subject}]
	if userChose || mayBeOld || mayBeNormal {
		return testreport.Severity(f.Severity)
	}
	return testreport.Fail
}

func (fs *faults) keep(f testreport.Finding) {
	switch i := slices.IndexFunc(fs.kept, func(k testreport.Finding) bool { return k.Reason == f.Reason && k.Subject == f.Subject }); {
	case i < 0:
		fs.kept = append(fs.kept, f)
	case f.Severity == testreport.Fail:
		fs.kept[i] = f
	}
	slices.SortStableFunc(fs.kept, func(a, b testreport.Finding) int { return cmp.Compare(a.Severity, b.Severity) }) // "fail" before "warn"
	if len(fs.kept) > maxFaults {
		fs.kept, fs.overflowed = fs.kept[:maxFaults], true
	}
}

func (fs *faults) findings() []testreport.Finding {
	if fs.overflowed {
		return append(slices.Clone(fs.kept), testreport.Covered.On(Name, `only the first %d faults are listed; "nodefit check" may show more`, maxFaults))
	}
	return fs.kept
}
