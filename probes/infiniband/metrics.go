package infiniband

import "nodefit.io/nodefit/probes"

// Metrics lists what the probe measures.
var Metrics = []*probes.Metric{adapterMetric, activeMetric, rateMetric, errorsMetric}

var (
	adapterMetric = &probes.Metric{
		Name:   "infiniband_adapter_info",
		Help:   "1 for each RDMA adapter, with the address that the kernel log knows it by.",
		Labels: []string{"device", "address", "firmware"},
	}
	activeMetric = &probes.Metric{
		Name:   "infiniband_port_active",
		Help:   "1 if the port is active, else 0.",
		Labels: []string{"device", "port"},
	}
	rateMetric = &probes.Metric{
		Name:   "infiniband_port_speed_bytes_per_second",
		Help:   "Speed of the port's link, while it is active.",
		Labels: []string{"device", "port"},
	}
	errorsMetric = &probes.Metric{
		Name:   "infiniband_port_errors_total",
		Help:   "The port's link error counters. Each stops at its own ceiling.",
		Labels: []string{"device", "port", "counter"},
	}
)

func (r *resultBuilder) measureAdapter(a adapter) {
	r.Measure(adapterMetric, 1, a.name, a.id, a.firmware)
	for _, p := range a.ports {
		if p.err != nil {
			continue
		}
		r.MeasureBool(activeMetric, p.active(), a.name, p.number)
		if p.active() && p.gbps > 0 {
			r.Measure(rateMetric, p.gbps*1e9/8, a.name, p.number)
		}
		for _, c := range errorCounters {
			if n, ok := p.counts[c.file]; ok {
				r.Measure(errorsMetric, float64(n), a.name, p.number, c.file)
			}
		}
	}
}
