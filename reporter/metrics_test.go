package reporter

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
)

func scrape(m *Metrics) string {
	response := httptest.NewRecorder()
	m.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func logFinding(probe, reason string) verdict.Sighting {
	return verdict.Sighting{Probe: probe, Finding: probes.Finding{Reason: &probes.Reason{Name: reason}}}
}

func TestMetricsShowThePlanAndOnlyItsProbes(t *testing.T) {
	for name, c := range map[string]struct {
		observeLogFinding func(*Metrics, verdict.Sighting)
		observePlan       func(*Metrics, *verdict.Plan, func(string) float64, Process)
	}{
		"current names": {(*Metrics).ObserveLogFinding, (*Metrics).ObservePlan},
		"older names":   {(*Metrics).Sighted, (*Metrics).Judged},
	} {
		t.Run(name, func(t *testing.T) {
			r, plan := idleReporter(t), closedPlan()
			require.NoError(t, r.nodes.Add(newNode(failedTaint)))
			plan.Summary.Probes = []nodeapi.Probe{{Name: "gpu", Condition: failing.Type, Status: nodeapi.Fail}}
			m := NewMetrics(r)
			m.Checked(verdict.Report{Probe: "gpu", Err: errNoResponse}, time.Second)
			c.observeLogFinding(m, logFinding("gpu", "Xid79"))
			c.observeLogFinding(m, logFinding("removed", "Oops"))
			c.observePlan(m, plan, func(string) float64 { return 2.5 }, Process{ConfigValid: true})

			page := scrape(m)
			assert.Subset(t, strings.Split(page, "\n"), []string{
				`nodefit_config_valid 1`,
				`nodefit_gate_state{gate="gpu",state="closed"} 1`,
				`nodefit_gate_state{gate="gpu",state="open"} 0`,
				`nodefit_gate_tainted{gate="gpu"} 1`,
				`nodefit_log_findings_total{probe="gpu",reason="Xid79"} 1`,
				`nodefit_probe_check_errors_total{probe="gpu"} 1`,
				`nodefit_probe_flap_score{probe="gpu"} 2.5`,
				`nodefit_probe_status{probe="gpu",status="fail"} 1`,
			})
			assert.NotContains(t, page, `probe="removed"`)
		})
	}
}

func TestAProbeCannotCreateUnlimitedTimeSeries(t *testing.T) {
	m := NewMetrics(idleReporter(t))
	for i := range maxReasons + 10 {
		m.ObserveLogFinding(logFinding("custom", fmt.Sprint("R", i)))
	}
	m.ObserveLogFinding(logFinding("custom", "R0"))
	page := scrape(m)
	assert.Equal(t, maxReasons, strings.Count(page, "nodefit_log_findings_total{"))
	assert.Contains(t, page, `reason="R0"} 2`, "known reasons are still counted")
}
