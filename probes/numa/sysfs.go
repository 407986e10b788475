package numa

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cpulist"
	"nodefit.io/nodefit/probes/internal/cpus"
)

const nodeDir = "/sys/devices/system/node"

type layout struct {
	cpus  cpus.State
	nodes []node
	// err says why the nodes could not be listed.
	err error
}

// withoutNUMA reports whether the kernel was built without NUMA.
func (l layout) withoutNUMA() bool { return l.err == nil && len(l.nodes) == 0 }

type node struct {
	name string
	cpus cpulist.List
	kib  uint64
	// cpusErr and memoryErr say why either is not known.
	cpusErr, memoryErr error
}

func readLayout(h *host.Host) layout {
	l := layout{cpus: cpus.Read(h)}
	names, err := h.Numbered(nodeDir, "node")
	if !errors.Is(err, fs.ErrNotExist) {
		l.err = err
	}
	for _, name := range names {
		n := node{name: name}
		n.cpus, n.cpusErr = cpulist.Read(h, path.Join(nodeDir, name, "cpulist"))
		n.kib, n.memoryErr = readMemTotal(h, path.Join(nodeDir, name, "meminfo"))
		l.nodes = append(l.nodes, n)
	}
	return l
}

func readMemTotal(h *host.Host, name string) (kib uint64, err error) {
	text, err := h.Text(name)
	if err != nil {
		return 0, err
	}
	kib, ok := parseMemTotal(text)
	if !ok {
		return 0, fmt.Errorf("%s has no MemTotal in kB", name)
	}
	return kib, nil
}

// parseMemTotal finds "Node 0 MemTotal:   131732940 kB".
func parseMemTotal(meminfo string) (kib uint64, ok bool) {
	_, rest, _ := strings.Cut(meminfo, " MemTotal:")
	number, _, found := strings.Cut(rest, "kB")
	kib, err := strconv.ParseUint(strings.TrimSpace(number), 10, 64)
	return kib, found && err == nil
}
