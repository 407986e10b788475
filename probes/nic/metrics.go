package nic

import "nodefit.io/nodefit/probes"

// Metrics lists what the probe measures, for the ports in use.
var Metrics = []*probes.Metric{upMetric, speedMetric, lossesMetric, crcMetric, fecMetric}

var byInterface = []string{"interface"}

var (
	upMetric     = &probes.Metric{Name: "nic_up", Help: "1 if a port in use has a link.", Labels: byInterface}
	speedMetric  = &probes.Metric{Name: "nic_speed_bytes_per_second", Help: "The speed of the link.", Labels: byInterface}
	lossesMetric = &probes.Metric{Name: "nic_link_losses_total", Help: "Times that the link went down.", Labels: byInterface}
	crcMetric    = &probes.Metric{Name: "nic_crc_errors_total", Help: "Frames that arrived damaged.", Labels: byInterface}
	fecMetric    = &probes.Metric{Name: "nic_fec_uncorrectable_total", Help: "Blocks that forward error correction could not mend.", Labels: byInterface}
)
