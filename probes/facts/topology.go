package facts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cpulist"
)

const cpuDir = "/sys/devices/system/cpu"

// declareTopology counts the sockets and cores that are online. The kernel removes the topology of
// a CPU that goes offline, so the labels from earlier in this boot are then left as they are.
func declareTopology(res *probes.Result, h *host.Host, countedBefore bool) error {
	online, err := readCPUs(h, cpuDir+"/online")
	if err != nil {
		return err
	}
	present, err := cpulist.Read(h, cpuDir+"/present")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	allOnline := len(present) <= len(online)
	if !allOnline && countedBefore {
		control, err := h.Text(cpuDir + "/smt/control")
		if err != nil {
			return err
		}
		// Count again only if the CPUs are offline because SMT was switched off. That is a setting,
		// while a lost CPU is a fault and must not change the labels.
		if control != "off" && control != "forceoff" || len(present)%len(online) != 0 {
			return nil
		}
	}
	sockets, err := groupSiblings(h, online, "core_siblings_list")
	if err != nil {
		return err
	}
	var cores int
	for _, socket := range sockets {
		n, err := countCores(h, socket, allOnline)
		if err != nil {
			return err
		}
		cores += n
	}
	res.DeclareInt("cpu.sockets", len(sockets))
	res.DeclareInt("cpu.cores", cores)
	res.DeclareBool("cpu.smt", cores < len(online))
	return nil
}

// countCores reads two files for a socket whose cores are alike, and else one for each core.
func countCores(h *host.Host, socket cpulist.List, allOnline bool) (int, error) {
	const threads = "thread_siblings_list"
	first, firstErr := readCPUs(h, topologyPath(socket[0], threads))
	last, lastErr := readCPUs(h, topologyPath(socket[len(socket)-1], threads))
	if err := cmp.Or(firstErr, lastErr); err != nil {
		return 0, err
	}
	if allOnline && len(first) == len(last) && len(socket)%len(first) == 0 {
		return len(socket) / len(first), nil
	}
	cores, err := groupSiblings(h, socket, threads)
	return len(cores), err
}

// groupSiblings divides CPUs by a topology file that lists each one's siblings.
func groupSiblings(h *host.Host, cpus cpulist.List, file string) (all []cpulist.List, err error) {
	for len(cpus) > 0 {
		name := topologyPath(cpus[0], file)
		siblings, err := readCPUs(h, name)
		if err != nil {
			return nil, err
		}
		if !siblings.Contains(cpus[0]) {
			return nil, fmt.Errorf("%s leaves out its own CPU", name)
		}
		rest := cpus.Without(siblings)
		all, cpus = append(all, cpus.Without(rest)), rest
	}
	return all, nil
}

func topologyPath(cpu int, file string) string {
	return fmt.Sprintf("%s/cpu%d/topology/%s", cpuDir, cpu, file)
}

func readCPUs(h *host.Host, name string) (cpulist.List, error) {
	cpus, err := cpulist.Read(h, name)
	if err == nil && len(cpus) == 0 {
		err = fmt.Errorf("%s is empty", name)
	}
	return cpus, err
}
