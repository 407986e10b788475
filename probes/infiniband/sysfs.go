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

// Link layers, as sysfs names them.
const (
	infiniBand = "InfiniBand"
	ethernet   = "Ethernet"
)

// An adapter with more than maxPhysicalPorts is in switchdev mode. It lists its own port first, and
// then one for each virtual function.
const maxPhysicalPorts = 4

type adapter struct {
	name string
	// id is the PCI address, or failing that the name: names follow the order
	// in which drivers bind, and shift when one adapter is lost.
	id       string
	firmware string
	// model is the same for adapters of one design. It is empty if the host does not tell.
	model string
	efa   bool
	// hasVerbs is false if the kernel has made no device through which programs can use the adapter.
	hasVerbs bool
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
	// linkLayer is such as "InfiniBand" or "Ethernet".
	linkLayer string
	// gbps and singleLane are known only while the port has a link.
	gbps       float64
	singleLane bool
	// setAside says that its Ethernet interface explains why it differs from other ports.
	setAside bool
	// counts holds the readable errorCounters, by file.
	counts map[string]uint64
	// countersErr is from the first of the others that the port has.
	countersErr error
}

func (p port) active() bool { return p.state == "ACTIVE" || p.state == "ACTIVE_DEFER" }

// hasLink is also true for a port that no subnet manager has activated.
func (p port) hasLink() bool {
	return p.active() || p.state == "INIT" || p.state == "ARMED" || p.physical == "LinkUp"
}

// An adapterReader reads the RDMA devices. It sorts adapters from virtual functions only when the
// list of devices changes, so that hundreds of virtual functions cost only one folder listing for
// each check.
type adapterReader struct {
	devices  []string
	adapters []adapter // with only what identify reads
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
	markSetAside(h, adapters)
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
			adapters = append(adapters, newAdapter(h, name, path.Base(target)))
		} else if !h.Missing(path.Dir(device)) { // if missing, it was a pod's and has just been removed
			adapters = append(adapters, newAdapter(h, name, name))
		}
	}
	return adapters
}

// newAdapter reads what stays the same for as long as the device exists. The board's id is part of
// the model because compute, storage and management cards often share one chip.
func newAdapter(h *host.Host, name, id string) adapter {
	chip, _ := h.Text(path.Join(classDir, name, "hca_type"))
	board, _ := h.Text(path.Join(classDir, name, "board_id"))
	if chip == "" && pci.IsAddress(id) {
		chip = pci.IDs(h, id)
	}
	return adapter{name: name, id: id, efa: isEFA(h, name), model: strings.TrimSpace(fmt.Sprintf("%.32s %.32s", chip, board))}
}

func (a *adapter) read(h *host.Host) {
	dir := path.Join(classDir, a.name)
	a.hasVerbs = !h.Missing(path.Join(dir, "device/infiniband_verbs"))
	h, release := h.Near(dir)
	defer release()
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
	p.linkLayer, _ = h.Text(path.Join(dir, "link_layer"))
	if p.state, p.err = readState(h, path.Join(dir, "state")); p.err != nil {
		return
	}
	if !p.active() {
		p.physical, _ = readState(h, path.Join(dir, "phys_state"))
	}
	if p.hasLink() { // without one, the file holds a made-up rate
		rate, _ := h.Text(path.Join(dir, "rate"))
		p.gbps = parseRate(rate)
		p.singleLane = p.linkLayer == infiniBand && strings.Contains(rate, "(1X")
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

// offBus returns the known adapters that have left the PCI bus. One that is gone and still on the bus
// may only have been given to a pod or a virtual machine.
func offBus(h *host.Host, known []string, adapters []adapter) (ids []string) {
	for _, id := range known {
		present := slices.ContainsFunc(adapters, func(a adapter) bool { return a.id == id })
		if !present && pci.IsAddress(id) && h.Missing(pci.Device{Address: id}.Path("")) {
			ids = append(ids, id)
		}
	}
	return ids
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
