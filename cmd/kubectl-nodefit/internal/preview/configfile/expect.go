//go:build linux

package configfile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// An expectation says how one probe's "expect" is judged from a Node.
type expectation struct {
	// judges are by key.
	judges map[string]judge
	// raised reports whether a published finding comes from today's "expect", and so goes with it.
	raised func(today report, f nodeapi.Finding) bool
}

// A judge compares one value under "expect" with what a Node tells. It must never
// disagree with the probe: where the Node does not settle the matter, it says why.
type judge func(today report, want reflect.Value) judgement

// A judgement with neither field is a pass.
type judgement struct {
	// findings have the reasons and subjects that the probe would give them.
	findings []nodeapi.Finding
	untold   string
}

var expectations = map[string]expectation{
	"gpu":        {map[string]judge{"expect.count": gpuCount}, reasons("TooFewGPUs")},
	"infiniband": {map[string]judge{"expect.activePorts": activePorts}, reasons("TooFewActivePorts")},
	"bond":       {map[string]judge{"expect.members": bondMembers}, reasons("BondMissing", "BondTooFewMembers")},
	"csi":        {map[string]judge{"expect.drivers": csiDrivers}, missingOnlyIfExpected},
	"memory":     {map[string]judge{"expect.gib": memoryGiB}, reasons("MemoryBelowExpected")},
	"nvme":       {map[string]judge{"expect.count": driveCount}, reasons("TooFewDrives")},
	"numa":       {map[string]judge{"expect.nodes": numaNodes, "expect.cpus": onlineCPUs}, reasons("UnexpectedLayout")},
	"bmc":        {map[string]judge{"expect.powerSupplies": powerSupplies}, func(_ report, f nodeapi.Finding) bool { return f.Subject == "supplies" }},
}

func reasons(names ...string) func(report, nodeapi.Finding) bool {
	return func(_ report, f nodeapi.Finding) bool { return slices.Contains(names, f.Reason) }
}

// A report is what an agent has published of one probe.
type report struct {
	nodeapi.Probe
	node fleet.Node
}

func (r report) absent() bool { return r.Status == nodeapi.Absent }

// finding looks for a reason on any subject, if subject is empty.
func (r report) finding(reason, subject string) (nodeapi.Finding, bool) {
	for _, f := range r.Findings {
		if f.Reason == reason && (subject == "" || f.Subject == subject) {
			return f, true
		}
	}
	return nodeapi.Finding{}, false
}

func (r report) has(reason string) bool {
	_, found := r.finding(reason, "")
	return found
}

// counted returns the first number in a finding's message, which is what the probe counted.
// While a probe finds too few of something, its feature keeps an older value.
func (r report) counted(reason, subject string) (int, bool) {
	f, _ := r.finding(reason, subject)
	for word := range strings.FieldsSeq(f.Message) {
		if n, err := strconv.Atoi(word); err == nil {
			return n, true
		}
	}
	return 0, false
}

// feature returns a feature of any of the node's probes, or "".
func (r report) feature(key string) string {
	for _, p := range r.node.Summary.Probes {
		if value, ok := p.Features[key]; ok {
			return value
		}
	}
	return ""
}

func (r report) number(key string) (int, bool) {
	n, err := strconv.Atoi(r.feature(key))
	return n, err == nil
}

// count is a probe's count of its devices: from its finding of too few, or else from a feature.
func (r report) count(tooFew, feature string) (int, bool) {
	if n, ok := r.counted(tooFew, ""); ok || r.absent() {
		return n, true
	}
	return r.number(feature)
}

func fails(reason, subject, format string, args ...any) judgement {
	return judgement{findings: []nodeapi.Finding{{Reason: reason, Subject: subject, Message: fmt.Sprintf(format, args...)}}}
}

func (j *judgement) add(other judgement) { j.findings = append(j.findings, other.findings...) }

// full reports whether the judgement has as many findings as an agent would publish.
func (j *judgement) full() bool { return len(j.findings) >= nodeapi.MaxFindings }

func notPublished(feature string) judgement {
	return judgement{untold: "the agent has not published " + feature}
}

func gpuCount(today report, want reflect.Value) judgement {
	switch have, known := today.count("TooFewGPUs", "gpu.count"); {
	case !known:
		return notPublished("gpu.count")
	case have < int(want.Int()):
		return fails("TooFewGPUs", "gpus", "is %d, and the node has %d", want.Int(), have)
	case today.has("GPUMissing") && !today.has("TooFewGPUs"):
		return judgement{untold: "gpu.count includes GPUs that are missing"}
	}
	return judgement{}
}

func powerSupplies(today report, want reflect.Value) judgement {
	have := 0
	for _, part := range today.node.Parts() {
		if part.Kind == "psu" && (!part.Missing || today.has("PowerSupplyMissing")) { // a missing one has its own finding
			have++
		}
	}
	switch {
	case today.absent() || len(today.node.Parts()) == 0:
		return judgement{untold: "the agent has no BMC to ask, or has not listed the node's parts"}
	case have < int(want.Int()):
		return fails("PowerSupplyMissing", "supplies", "is %d, and the node has %d", want.Int(), have)
	}
	return judgement{}
}

func driveCount(today report, want reflect.Value) judgement {
	switch have, known := today.count("TooFewDrives", "storage.nvme-count"); {
	case !known:
		return notPublished("storage.nvme-count")
	case have < int(want.Int()):
		return fails("TooFewDrives", "drives", "is %d, and the node has %d", want.Int(), have)
	case today.has("DriveMissing") && !today.has("TooFewDrives"):
		return judgement{untold: "storage.nvme-count includes drives that are missing"}
	}
	return judgement{}
}

func activePorts(today report, want reflect.Value) judgement {
	switch have, known := today.counted("TooFewActivePorts", ""); {
	case !known && !today.absent():
		return judgement{untold: "agents do not publish how many ports are active"}
	case have < int(want.Int()):
		return fails("TooFewActivePorts", "ports", "is %d, and the node has %d", want.Int(), have)
	}
	return judgement{}
}

func bondMembers(today report, value reflect.Value) (all judgement) {
	wanted, _ := reflect.TypeAssert[map[string]int](value)
	for _, bond := range slices.Sorted(maps.Keys(wanted)) {
		if all.full() {
			break
		}
		_, missing := today.finding("BondMissing", bond)
		switch have, known := today.counted("BondTooFewMembers", bond); {
		case missing, today.absent():
			all.add(fails("BondMissing", bond, "names %s, which the node does not have", bond))
		case !known:
			all.untold = "agents do not publish the names and members of bonds"
		case have < wanted[bond]:
			all.add(fails("BondTooFewMembers", bond, "is %d for %s, which has %d", wanted[bond], bond, have))
		}
	}
	return all
}

const (
	csiFeaturePrefix = "storage.csi."
	// csiNodeIDs is the kubelet's own annotation: a JSON object with a key for each registered driver.
	csiNodeIDs = "csi.volume.kubernetes.io/nodeid"
)

func csiDrivers(today report, value reflect.Value) (all judgement) {
	wanted, _ := reflect.TypeAssert[[]string](value)
	for _, driver := range wanted {
		if all.full() {
			break
		}
		_, runs := today.finding("DriverNotExpected", driver)
		_, missing := today.finding("DriverMissing", driver)
		published := today.feature(csiFeaturePrefix+driver) != ""
		switch {
		case runs:
		case missing:
			all.add(fails("DriverMissing", driver, "names %s, which does not run on the node", driver))
		case published && today.has("StaleSocket"), !published && strings.Contains(today.node.Annotations[csiNodeIDs], strconv.Quote(driver)):
			all.untold = "the kubelet lists a driver that the agent may not find running"
		case !published:
			all.add(fails("DriverMissing", driver, "names %s, which does not run on the node", driver))
		}
	}
	return all
}

// missingOnlyIfExpected leaves out a driver that has been on the node, since that is missed whatever the config.
func missingOnlyIfExpected(today report, f nodeapi.Finding) bool {
	return f.Reason == "DriverNotExpected" || f.Reason == "DriverMissing" && today.feature(csiFeaturePrefix+f.Subject) == ""
}

// memorySlack is the most that the memory probe allows for what the firmware and the kernel keep.
const memorySlack = 0.05

func memoryGiB(today report, value reflect.Value) judgement {
	have, known := today.number("memory.gib")
	want := int(value.Int())
	finding, _ := today.finding("MemoryBelowExpected", "")
	failsToday := strings.Contains(finding.Message, fmt.Sprintf(" %d GiB is expected", want))
	switch {
	case !known:
		return notPublished("memory.gib")
	case have >= want:
		return judgement{}
	case float64(have)*(1+memorySlack) >= float64(want) && !failsToday:
		return judgement{untold: "memory.gib is less by under 5%, which the probe may put down to the firmware"}
	}
	return fails("MemoryBelowExpected", "memory", "is %d, and the node has %d", want, have)
}

func numaNodes(today report, want reflect.Value) judgement {
	have, known := today.counted("UnexpectedLayout", "nodes")
	if !known && !today.has("CPUOffline") {
		have, known = today.number("numa.nodes")
	}
	switch {
	case !known:
		return judgement{untold: "numa.nodes is not published, or CPUs are offline"}
	case have != int(want.Int()):
		return fails("UnexpectedLayout", "nodes", "is %d, and the node has %d", want.Int(), have)
	}
	return judgement{}
}

func onlineCPUs(today report, want reflect.Value) judgement {
	switch least, most := cpuRange(today); {
	case most == 0:
		return judgement{untold: "the features do not give the number of online CPUs"}
	case least == most && least != int(want.Int()):
		return fails("UnexpectedLayout", "cpus", "is %d, and the node has %d", want.Int(), least)
	case int(want.Int()) < least || int(want.Int()) > most:
		return fails("UnexpectedLayout", "cpus", "is %d, and the node has from %d to %d", want.Int(), least, most)
	case least != most:
		return judgement{untold: "the kubelet's count of CPUs does not fit cpu.cores"}
	}
	return judgement{}
}

// cpuRange bounds the number of online CPUs. It returns zeros if nothing does.
func cpuRange(today report) (least, most int) {
	if n, ok := today.counted("UnexpectedLayout", "cpus"); ok {
		return n, n
	}
	cores, known := today.number("cpu.cores")
	switch kubelets := int(today.node.Status.Capacity.Cpu().Value()); {
	case !known, today.has("CPUOffline"):
		return 0, 0
	case today.feature("cpu.smt") == "":
		return cores, cores
	case kubelets > cores && kubelets <= 2*cores:
		return kubelets, kubelets
	case today.feature("cpu.x86-level") != "": // a core has one thread or two
		return cores + 1, 2 * cores
	}
	return 0, 0
}
