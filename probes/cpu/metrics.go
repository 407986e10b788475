package cpu

import "nodefit.io/nodefit/probes"

// Metrics lists what the probe measures.
var Metrics = []*probes.Metric{throttledMetric, onlineMetric, alarmsMetric, clocksourceMetric}

var (
	throttledMetric = &probes.Metric{
		Name:   "cpu_throttled_seconds_total",
		Help:   "Time for which a CPU package slowed down because it was too hot.",
		Labels: []string{"package"},
	}
	onlineMetric = &probes.Metric{
		Name: "cpu_online",
		Help: "CPUs that are online.",
	}
	alarmsMetric = &probes.Metric{
		Name: "cpu_sensor_alarms",
		Help: "Sensors that are past a limit.",
	}
	clocksourceMetric = &probes.Metric{
		Name:   "cpu_clocksource_info",
		Help:   "1, with the clocksource in use.",
		Labels: []string{"clocksource"},
	}
)
