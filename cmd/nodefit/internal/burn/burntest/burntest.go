// Package burntest has what the unit tests of the burn packages share.
package burntest

import (
	"context"
	"fmt"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/limits"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/internal/testreport"
)

// Machine returns an idle machine whose sockets are NUMA nodes, each with 64 GiB of memory and 1 MiB
// of cache. The threads of a core are numbered in a row.
func Machine(sockets, coresEach, threadsEach int) machine.Machine {
	m := machine.Machine{Limits: limits.None()}
	for socket := range sockets {
		node := machine.Node{ID: socket, Allowed: true, Total: 64 * size.GiB, Free: 60 * size.GiB}
		for range coresEach * threadsEach {
			id := len(m.CPUs)
			m.CPUs = append(m.CPUs, machine.CPU{
				ID: id, Core: id - id%threadsEach, Socket: fmt.Sprint(socket), Model: "Example 9000",
				Caches: []machine.Cache{{Name: node.Name(), Size: size.MiB}},
			})
			node.CPUs = append(node.CPUs, m.CPUs[id])
		}
		node.OnlineCPUs = len(node.CPUs)
		m.Nodes = append(m.Nodes, node)
		m.AvailableMemory += node.Free
	}
	m.OnlineCPUs = len(m.CPUs)
	return m
}

// RunInTurn is a [machine.Runner] that needs no real CPUs.
func RunInTurn(ctx context.Context, cpus []machine.CPU, _ int, job func(i int)) error {
	for i := 0; i < len(cpus) && ctx.Err() == nil; i++ {
		job(i)
	}
	return context.Cause(ctx)
}

// Summary gives findings as "severity Reason subject", leaving out those that only say what was covered.
func Summary(findings []testreport.Finding) (lines []string) {
	for _, f := range findings {
		if f.Reason != testreport.Covered.Name {
			lines = append(lines, fmt.Sprint(f.Severity, " ", f.Reason, " ", f.Subject))
		}
	}
	return lines
}
