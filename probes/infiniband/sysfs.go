package infiniband

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/internal/source"
)

const classDir = "/sys/class/infiniband"

// An adapter with more than maxPhysicalPorts is in switchdev mode. It lists its own port first, and
// then one for each virtual function.
const maxPhysicalPorts = 4

type adapter struct {
	name string
	// id is the PCI address, or failing that the name: names follow the order
	// in which drivers bind, and shift when one adapter is lost.
	id       string
	firmware string
	ports    []port
	// err says why the ports are not known.
	err error
}

type port struct {
	// name is like "mlx5_0/1", and id like "0000:3b:00.0/1".
	name, id string
	number   string
	// err says why the state is not known.
	err error
	// state is the logical one, such as "ACTIVE", and physical is like "Polling".
	state, physical string
	gbps            float64
	// counts holds the readable errorCounters, by file.
	counts map[string]uint64
	// countersErr is from the first of the others that the port has.
	countersErr error
}

func (p port) active() bool { return p.state == "ACTIVE" || p.state == "ACTIVE_DEFER" }

// An adapterReader reads the RDMA devices. It sorts adapters from virtual functions only when the
// list of devices changes, so that hundreds of virtual functions cost only one folder listing for
// each check.
type adapterReader struct {
	devices  []string
	adapters []adapter // name and id only
}

func (r *adapterReader) read(h *host.Host) ([]adapter, error) {
	devices, err := h.List(classDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !slices.Equal(devices, r.devices) {
		r.devices, r.adapters = devices, identify(h, devices)
	}
	adapters := slices.Clone(r.adapters)
	for i := range adapters {
		adapters[i].read(h)
	}
	return adapters, nil
}

// identify leaves out virtual functions and subfunctions, which come and go with pods.
func identify(h *host.Host, devices []string) []adapter {
	var adapters []adapter
	for _, name := range devices {
		device := path.Join(classDir, name, "device")
		if pci.IsVirtualFunction(h, device) || h.Exists(path.Join(device, "sfnum")) {
			continue
		}
		if target, err := h.Readlink(device); err == nil {
			adapters = append(adapters, adapter{name: name, id: path.Base(target)})
		} else if !h.Missing(path.Dir(device)) { // if missing, it was a pod's and has just been removed
			adapters = append(adapters, adapter{name: name, id: name})
		}
	}
	return adapters
}

func (a *adapter) read(h *host.Host) {
	dir := path.Join(classDir, a.name)
	a.firmware, _ = h.Text(path.Join(dir, "fw_ver"))
	var numbers []string
	numbers, a.err = h.Numbered(path.Join(dir, "ports"), "")
	if len(numbers) > maxPhysicalPorts {
		numbers = numbers[:1]
	}
	for _, number := range numbers {
		p := port{name: a.name + "/" + number, id: a.id + "/" + number, number: number}
		p.read(h, path.Join(dir, "ports", number))
		a.ports = append(a.ports, p)
	}
}

// read reads as few files as it can, because each read sends a command to the firmware.
func (p *port) read(h *host.Host, dir string) {
	if p.state, p.err = readState(h, path.Join(dir, "state")); p.err != nil {
		return
	}
	if p.active() {
		rate, _ := h.Text(path.Join(dir, "rate"))
		p.gbps = parseRate(rate)
	} else {
		p.physical, _ = readState(h, path.Join(dir, "phys_state"))
	}
	p.counts = make(map[string]uint64, len(errorCounters))
	for _, c := range errorCounters {
		name := path.Join(dir, "counters", c.file)
		if n, err := h.Uint(name); err == nil {
			p.counts[c.file] = n
		} else if source.Broken(err) != nil && !notCounted(h, name) {
			p.countersErr = cmp.Or(p.countersErr, err)
		}
	}
}

// notCounted reports whether a counter's file says "N/A (no PMA)", as some drivers' do.
func notCounted(h *host.Host, name string) bool {
	text, _ := h.Text(name)
	return strings.HasPrefix(text, "N/A")
}

func readState(h *host.Host, name string) (string, error) {
	text, err := h.Text(name)
	if err != nil {
		return "", err
	}
	state, ok := parseState(text)
	if !ok {
		return "", fmt.Errorf("%s: %.40q is not a port state", name, text)
	}
	return state, nil
}

// parseState reads "4: ACTIVE".
func parseState(text string) (state string, ok bool) {
	_, state, _ = strings.Cut(text, ": ")
	return state, state != ""
}

// parseRate reads "2.5 Gb/sec (1X SDR)", and gives 0 for anything else.
func parseRate(text string) (gbps float64) {
	number, _, found := strings.Cut(text, " Gb/sec")
	gbps, err := strconv.ParseFloat(number, 32)
	if !found || err != nil || gbps < 0 || math.IsNaN(gbps) || math.IsInf(gbps, 0) {
		return 0
	}
	return gbps
}
