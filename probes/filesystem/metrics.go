package filesystem

import "nodefit.io/nodefit/probes"

// Metrics lists what the probe measures.
var Metrics = []*probes.Metric{usableMetric, spaceMetric, inodesMetric, answerMetric}

var byMount = []string{"mount"}

var (
	usableMetric = &probes.Metric{Name: "filesystem_usable", Help: "1 if a filesystem that the node needs has no failing finding.", Labels: byMount}
	spaceMetric  = &probes.Metric{Name: "filesystem_space_used_ratio", Help: "The share of its space that is used, as `df` counts it.", Labels: byMount}
	inodesMetric = &probes.Metric{Name: "filesystem_inodes_used_ratio", Help: "The share of its inodes that is used.", Labels: byMount}
	answerMetric = &probes.Metric{Name: "filesystem_answer_seconds", Help: "How long its last trial took, the start of the child process included.", Labels: byMount}
)
