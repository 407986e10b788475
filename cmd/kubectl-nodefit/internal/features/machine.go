package features

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	gpusFeature  = "gpu.count"
	railsFeature = "network.rdma-rails"
	// unknown is the count of parts that are not to be compared.
	unknown = -1
)

// A machine is a node with the parts that it has now. Its labels go on counting a part that it has
// lost, so that they do not flap, and so its findings are needed too.
type machine struct {
	kind
	name        string
	gpus, rails int
}

func readMachine(node fleet.Node, peers Peers, features map[string]string) machine {
	m := machine{
		kind: kind{peers, node.Labels[corev1.LabelInstanceTypeStable], features["gpu.model"]},
		name: node.Name, gpus: parseCount(features[gpusFeature]), rails: parseCount(features[railsFeature]),
	}
	for _, p := range node.Summary.Probes {
		switch p.Name {
		case "gpu":
			m.gpus = gpusPresent(m.gpus, p.Findings)
		case "infiniband":
			m.rails = railsPresent(m.rails, p)
		}
	}
	return m
}

func parseCount(text string) int {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return unknown
	}
	return int(n)
}

func gpusPresent(declared int, findings []nodeapi.Finding) int {
	for _, f := range findings {
		switch {
		case f.Reason != "GPUMissing" || declared <= 0:
		case f.Subject == "gpus": // the bus was renumbered, and the message starts with how many are left
			left, _, _ := strings.Cut(f.Message, " ")
			return parseCount(left)
		default:
			declared--
		}
	}
	return declared
}

// railsPresent leaves a node with adapters and no label unknown: its agent may be older than the label.
func railsPresent(declared int, p nodeapi.Probe) int {
	if p.Status == nodeapi.Absent {
		return 0
	}
	for _, f := range p.Findings {
		// These two escalate only if the port or the adapter is a rail.
		if declared > 0 && f.Escalated != "" && (f.Reason == "PortDown" || f.Reason == "AdapterMissing") {
			declared--
		}
	}
	return declared
}
