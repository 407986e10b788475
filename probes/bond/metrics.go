package bond

import "nodefit.io/nodefit/probes"

// Metrics lists what the probe measures.
var Metrics = []*probes.Metric{membersMetric, workingMetric, memberWorkingMetric, speedMetric, failuresMetric, crcMetric}

var (
	membersMetric = &probes.Metric{
		Name:   "bond_members",
		Help:   "Members of the bond.",
		Labels: []string{"bond", "mode"},
	}
	workingMetric = &probes.Metric{
		Name:   "bond_working_members",
		Help:   "Members of the bond that can carry traffic.",
		Labels: []string{"bond"},
	}
	memberWorkingMetric = &probes.Metric{
		Name:   "bond_member_working",
		Help:   "1 if the member can carry traffic, else 0.",
		Labels: []string{"bond", "member"},
	}
	speedMetric = &probes.Metric{
		Name:   "bond_member_speed_bytes_per_second",
		Help:   "Speed of the member's link, while it has one.",
		Labels: []string{"bond", "member"},
	}
	failuresMetric = &probes.Metric{
		Name:   "bond_member_link_failures_total",
		Help:   "Times that the member has lost its link since it joined the bond.",
		Labels: []string{"bond", "member"},
	}
	crcMetric = &probes.Metric{
		Name:   "bond_member_crc_errors_total",
		Help:   "Frames that the member has received with a CRC error.",
		Labels: []string{"bond", "member"},
	}
)

func (r *resultBuilder) measureMember(b bond, m member, works bool) {
	r.MeasureBool(memberWorkingMetric, works, b.name, m.name)
	if m.mbps > 0 {
		r.Measure(speedMetric, float64(m.mbps)*1e6/8, b.name, m.name)
	}
	if m.failures != unknown {
		r.Measure(failuresMetric, float64(m.failures), b.name, m.name)
	}
	if m.crcErrors != unknown {
		r.Measure(crcMetric, float64(m.crcErrors), b.name, m.name)
	}
}
