package pcie

import (
	"sync"

	"nodefit.io/nodefit/probes"
)

// attributedBefore keeps the counts for a new agent, whose log may have lost the records.
var attributedBefore = probes.Memory[map[string]uint64]{Key: "attributed", Lifetime: probes.ThisBoot}

// attributed counts, for each root port, the fatal errors that it has logged as another device's.
// The port's counter includes them, but they have their finding already. The zero value is ready for use.
type attributed struct {
	mu     sync.Mutex
	byPort map[string]uint64
}

func (a *attributed) add(port string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byPort == nil {
		a.byPort = map[string]uint64{}
	}
	a.byPort[port]++
}

// highest returns each port's count, or its earlier one if that is higher.
func (a *attributed) highest(earlier map[string]uint64) map[string]uint64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	counts := map[string]uint64{}
	for _, source := range []map[string]uint64{earlier, a.byPort} {
		for port, n := range source {
			counts[port] = max(counts[port], n)
		}
	}
	return counts
}
