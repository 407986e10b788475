package reporter

import (
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
)

// These limit how many time series one probe can create.
const (
	maxReadings = 10_000
	maxReasons  = 256
)

// Metrics holds the agent's Prometheus metrics. The agent's loop updates it, and
// a scrape may read it at the same time.
type Metrics struct {
	reporter *Reporter

	mu      sync.Mutex
	plan    *verdict.Plan
	probes  map[string]*probeMetrics
	process Process
}

// Process is the state of the agent itself.
type Process struct {
	ConfigValid bool
	StateSaved  bool
	LostRecords uint64
}

type probeMetrics struct {
	checks, errors uint64
	took           time.Duration
	flapScore      float64
	logFindings    map[string]uint64
	readings       []probes.Reading
}

// NewMetrics returns the metrics of a Reporter and its agent.
func NewMetrics(r *Reporter) *Metrics {
	return &Metrics{reporter: r, probes: map[string]*probeMetrics{}}
}

func (m *Metrics) update(probe string, change func(*probeMetrics)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.probes[probe] == nil {
		m.probes[probe] = &probeMetrics{logFindings: map[string]uint64{}}
	}
	change(m.probes[probe])
}

// Checked records the outcome of one check, and how long it took.
func (m *Metrics) Checked(r verdict.Report, took time.Duration) {
	m.update(r.Probe, func(p *probeMetrics) {
		p.checks, p.took = p.checks+1, took
		p.readings = r.Result.Readings[:min(len(r.Result.Readings), maxReadings)]
		if r.Err != nil {
			p.errors++
		}
	})
}

// Sighted is the older name of [Metrics.ObserveLogFinding].
func (m *Metrics) Sighted(s verdict.Sighting) { m.ObserveLogFinding(s) }

// ObserveLogFinding counts a finding from the kernel log.
func (m *Metrics) ObserveLogFinding(s verdict.Sighting) {
	m.update(s.Probe, func(p *probeMetrics) {
		if reason := s.Finding.Reason.Name; len(p.logFindings) < maxReasons || p.logFindings[reason] > 0 {
			p.logFindings[reason]++
		}
	})
}

// Judged is the older name of [Metrics.ObservePlan].
func (m *Metrics) Judged(plan *verdict.Plan, flapScore func(probe string) float64, process Process) {
	m.ObservePlan(plan, flapScore, process)
}

// ObservePlan records the latest plan and the state of the agent. It calls
// flapScore for the probes in the plan, and drops the metrics of all others.
func (m *Metrics) ObservePlan(plan *verdict.Plan, flapScore func(probe string) float64, process Process) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.plan, m.process = plan, process
	for name, p := range m.probes {
		if _, runs := summaryOf(plan).Probe(name); runs {
			p.flapScore = flapScore(name)
		} else {
			delete(m.probes, name)
		}
	}
}

// summaryOf returns the summary of a plan, or an empty one. It never returns nil.
func summaryOf(plan *verdict.Plan) *nodeapi.Summary {
	if plan == nil || plan.Summary == nil {
		return &nodeapi.Summary{}
	}
	return plan.Summary
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return newMetricsPage(m.readings)
}

// readings returns lists that the caller must not change. Those of checks are not copied, since
// they can hold thousands.
func (m *Metrics) readings() [][]probes.Reading {
	var own probes.Result
	node, _ := m.reporter.Current()
	status := m.reporter.Status()
	m.mu.Lock()
	defer m.mu.Unlock()
	measureAgent(&own, m.process, status)
	measurePlan(&own, m.plan, node, status)
	lists := make([][]probes.Reading, 1, 1+len(m.probes))
	for _, name := range slices.Sorted(maps.Keys(m.probes)) {
		m.probes[name].measure(&own, name)
		lists = append(lists, m.probes[name].readings)
	}
	lists[0] = own.Readings
	return lists
}
