package infiniband

import (
	"slices"

	"nodefit.io/nodefit/probes"
)

// judgeVerbs reports the adapters in use that programs cannot open. It needs another of the same model
// that they can, since a host that runs only the kernel's own RDMA clients has no uverbs devices at all.
func judgeVerbs(adapters []adapter) (findings []probes.Finding) {
	for _, a := range adapters {
		if a.hasVerbs || a.model == "" || !slices.ContainsFunc(a.ports, port.active) {
			continue
		}
		if slices.ContainsFunc(adapters, func(other adapter) bool { return other.hasVerbs && other.model == a.model }) {
			findings = append(findings, verbsMissing.On(a.id, "the RDMA adapter %s has no uverbs device", a.name))
		}
	}
	return findings
}
