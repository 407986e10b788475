package devices

import "nodefit.io/nodefit/probes"

var (
	knownMetric   = &probes.Metric{Name: "devices_known", Help: "Devices of a resource or a DRA driver, healthy or not.", Labels: []string{"resource"}}
	offeredMetric = &probes.Metric{Name: "devices_offered", Help: "Those of them that pods can have.", Labels: []string{"resource"}}
)

// Metrics lists the probe's readings.
var Metrics = []*probes.Metric{knownMetric, offeredMetric}
