package passive

import (
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/check"
	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// A sorter passes everything that the probes find to one judge, and only the news to another.
type sorter struct {
	host      *host.Host
	all, news *check.Judge
	probes    map[string]*probeState
	// began is the uptime at the end of the first look, and zero until then.
	began time.Duration
}

type probeState struct {
	// old holds the findings of the first look.
	old               map[findingKey]bool
	firstErr, lastErr error
	// mild holds the findings of the latest check that say by themselves that they may be normal.
	mild map[findingKey]bool
}

type findingKey struct{ reason, subject string }

func keyOf(f probes.Finding) findingKey { return findingKey{f.Reason.Name, nodeapi.Clean(f.Subject)} }

func newSorter(h *host.Host, cfg *config.Config) *sorter {
	return &sorter{host: h, all: check.NewJudge(h, cfg, watched()), news: check.NewJudge(h, cfg, watched()), probes: map[string]*probeState{}}
}

func (s *sorter) endFirstLook() *check.Report {
	s.began = s.host.Uptime()
	return s.all.Report()
}

func (s *sorter) Advise(probe string) verdict.Advice { return s.all.Advise(probe) }

// RecordLogFinding goes by the order of arrival, since a probe has read the log before it is
// checked, and the log's clock drifts. Only a probe whose first check failed may have been behind.
func (s *sorter) RecordLogFinding(sighting verdict.Sighting) {
	s.all.RecordLogFinding(sighting)
	if p := s.probes[sighting.Probe]; p != nil && (p.firstErr == nil || s.began > 0 && sighting.At >= s.began) {
		sighting.Finding = countOnce(sighting.Probe, sighting.Finding)
		s.news.RecordLogFinding(sighting)
	}
}

func (s *sorter) Record(r verdict.Report, took time.Duration) {
	s.all.Record(r, took)
	p := s.probes[r.Probe]
	if p == nil {
		p = &probeState{old: map[findingKey]bool{}, firstErr: r.Err}
		s.probes[r.Probe] = p
	}
	p.lastErr, p.mild = r.Err, map[findingKey]bool{}

	news := probes.Result{Parts: r.Result.Parts}
	for _, c := range r.Result.Counters {
		c.Finding = countOnce(r.Probe, c.Finding)
		// Some counters, such as an NVLink's, are reported only once they have left zero.
		if !s.isSinceFirstLook(c.Age) {
			c.Age = 0 // with no age, the first value is only a baseline
		}
		news.Count(c)
	}
	for _, f := range r.Result.Findings {
		switch {
		case s.began == 0:
			p.old[keyOf(f)] = true
		case s.isNew(p, f):
			p.mild[keyOf(f)] = f.Reason.Name == gpuSlowedByHeat && f.NoEscalation
			news.Add(countOnce(r.Probe, f))
		}
	}
	s.news.Record(verdict.Report{Probe: r.Probe, Started: r.Started, Result: news}, took)
}

func (s *sorter) isNew(p *probeState, f probes.Finding) bool {
	if f.Age > 0 { // an entry of a log that keeps times, such as the BMC's
		return s.isSinceFirstLook(f.Age)
	}
	return !p.old[keyOf(f)]
}

func (s *sorter) isSinceFirstLook(age time.Duration) bool {
	return s.began > 0 && age <= s.host.Uptime()-s.began
}

// countOnce takes away a finding's threshold, unless the probe's rule keeps it.
func countOnce(probe string, f probes.Finding) probes.Finding {
	if f.Threshold.Count > 1 && !ruleOf(probe).keepThresholds {
		f.Threshold = probes.Rate{}
		f.Message += " (in a test, once is enough)"
	}
	return f
}
