package accept

import (
	"github.com/prometheus/client_golang/prometheus"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/metrics"
)

var (
	nodesByState = metrics.New.NewGaugeVec(prometheus.GaugeOpts{
		Name: "acceptance_nodes", Help: "Nodes that are waiting for their acceptance tests, or testing.",
	}, []string{"state"})
	runsByResult = metrics.New.NewCounterVec(prometheus.CounterOpts{
		Name: "acceptance_runs_total", Help: "Runs of a node's acceptance tests, by result: passed, failed, not_run or called_off.",
	}, []string{"result"})
)

// startCounters exports each count as 0. Prometheus sees no increase in a series that begins at 1.
func startCounters() {
	for _, result := range []string{"passed", "failed", "not_run", "called_off"} {
		runsByResult.WithLabelValues(result)
	}
}
