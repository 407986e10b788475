package waves

import (
	"github.com/prometheus/client_golang/prometheus"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/metrics"
	"nodefit.io/nodefit/internal/wave"
)

var wavesByState = metrics.New.NewGaugeVec(prometheus.GaugeOpts{Name: "waves", Help: "Detached waves that are not over, by state."}, []string{"state"})

func (r *reconciler) countWaves() {
	counts := map[wave.State]float64{}
	for _, run := range r.runs {
		counts[run.state]++
	}
	for _, state := range []wave.State{wave.Running, wave.Paused, wave.Halted, wave.Cancelling} {
		wavesByState.WithLabelValues(string(state)).Set(counts[state])
	}
}
