package verdict

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// testedKinds are the parts that work runs on. A new fan or power supply calls for no test.
var testedKinds = []string{probes.PartMachine, probes.PartBoard, probes.PartCPU, probes.PartDIMM, probes.PartDrive, probes.PartController, probes.PartNIC, probes.PartGPU}

// hardwareDigests sums up the parts that each probe has listed. The result must not be changed.
func (e *Engine) hardwareDigests() nodeapi.Hardware {
	x := e.partsNow()
	if x.digests == nil {
		x.digests = nodeapi.Hardware{}
		for name, p := range e.state.Probes {
			for _, kind := range testedKinds {
				if digest, known := digestOf(kind, p.Parts); known {
					x.digests[kind+"/"+name] = digest
				}
			}
		}
	}
	return x.digests
}

// digestOf goes by serial numbers and firmware, and not by names or addresses, which a reboot may
// change. It is not known while a part tells neither, as a GPU does until its driver is up.
func digestOf(kind string, parts []listedPart) (digest string, known bool) {
	var lines []string
	for _, part := range parts {
		switch {
		case part.Kind != kind, part.Missing:
		case part.Serial == "" && part.Firmware == "":
			return "", false
		default:
			lines = append(lines, part.Serial+" "+part.Firmware)
		}
	}
	slices.Sort(lines)
	sum := fnv.New32a()
	fmt.Fprint(sum, strings.Join(lines, "\n"))
	return fmt.Sprintf("%08x", sum.Sum32()), len(lines) > 0
}
