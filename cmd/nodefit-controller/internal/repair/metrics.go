package repair

import (
	"github.com/prometheus/client_golang/prometheus"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/metrics"
)

var (
	attempts = metrics.New.NewCounterVec(prometheus.CounterOpts{
		Name: "repair_attempts_total", Help: "Repair Jobs, by action, and by whether the node was then mended or failed.",
	}, []string{"action", "result"})
	nodesByState = metrics.New.NewGaugeVec(prometheus.GaugeOpts{
		Name: "repair_nodes", Help: "Nodes that are waiting for a repair, repairing, or handed_over to a person.",
	}, []string{"state"})
	stopped = metrics.New.NewGaugeVec(prometheus.GaugeOpts{
		Name: "repair_stopped", Help: "1 while repairs are stopped, by the cause: failures or alike.",
	}, []string{"cause"})
	unsentTickets = metrics.New.NewGauge(prometheus.GaugeOpts{Name: "unsent_tickets", Help: "Tickets that the webhook has not accepted yet."})
)

// startMetrics exports each series as 0. Prometheus sees no increase in a count that begins at 1,
// and a healthy fleet has no round that would set the others.
func startMetrics() {
	for _, state := range []string{"waiting", "repairing", "handed_over"} {
		nodesByState.WithLabelValues(state)
	}
	stopped.WithLabelValues("alike")
	stopped.WithLabelValues("failures")
	for _, action := range []string{reset, reboot, replace} {
		attempts.WithLabelValues(action, "mended")
		attempts.WithLabelValues(action, "failed")
	}
}

func (r *reconciler) publishMetrics(s *survey) {
	var waiting, repairing, handedOver, unsent, alike, failures float64
	for _, v := range s.nodes {
		switch {
		case v.isUnderRepair():
			repairing++
		case v.record.LeftToAPerson():
			handedOver++
		case r.isCandidate(v) && v.fault.need > needsALook:
			waiting++
		}
		if r.isCandidate(v) && s.failsAlike(v.fault) != "" {
			alike = 1
		}
		if r.hasUnsentTicket(v) {
			unsent++
		}
	}
	if s.keepsFailing() != "" {
		failures = 1
	}
	nodesByState.WithLabelValues("waiting").Set(waiting)
	nodesByState.WithLabelValues("repairing").Set(repairing)
	nodesByState.WithLabelValues("handed_over").Set(handedOver)
	stopped.WithLabelValues("alike").Set(alike)
	stopped.WithLabelValues("failures").Set(failures)
	unsentTickets.Set(unsent)
}
