package verdict

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
)

// testedKinds are the parts that work runs on. A new fan or power supply calls for no test.
var testedKinds = []string{probes.PartMachine, probes.PartBoard, probes.PartCPU, probes.PartDIMM, probes.PartDrive, probes.PartController, probes.PartNIC, probes.PartGPU}

// hardwareDigests sums up the serial numbers and the firmware of each kind of part.
// Names and addresses are left out, since a reboot may change them.
func (e *Engine) hardwareDigests() map[string]string {
	x := e.partsNow()
	if x.digests != nil {
		return x.digests
	}
	byKind := map[string][]string{}
	for _, part := range x.all {
		if slices.Contains(testedKinds, part.Kind) {
			byKind[part.Kind] = append(byKind[part.Kind], fmt.Sprint(part.Serial, " ", part.Firmware, " ", part.Missing))
		}
	}
	x.digests = map[string]string{}
	for kind, parts := range byKind {
		slices.Sort(parts)
		sum := fnv.New32a()
		fmt.Fprint(sum, strings.Join(parts, "\n"))
		x.digests[kind] = fmt.Sprintf("%08x", sum.Sum32())
	}
	return x.digests
}

// changedKinds passes over a kind that only one side has: a probe has been switched on or off.
func changedKinds(before, now map[string]string) (kinds []string) {
	for _, kind := range testedKinds {
		if before[kind] != "" && now[kind] != "" && before[kind] != now[kind] {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// overlay returns a new map with the entries of both. Those of top win.
func overlay(bottom, top map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, bottom)
	maps.Copy(both, top)
	return both
}
