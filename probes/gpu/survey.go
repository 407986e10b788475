package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
)

// This file lets the active GPU test find GPUs and their driver just as the probe does.

const cudaLibraryName = "libcuda.so."

// compilerLibraries are those that libcuda may load by name to compile a kernel. Each comes after
// those that it needs.
var compilerLibraries = []string{"libnvidia-gpucomp.so.", "libnvidia-nvvm.so.", "libnvidia-ptxjitcompiler.so."}

// A Card is a GPU that is meant for work.
type Card struct {
	// Address is in the kernel's form: "0000:3b:00.0".
	Address string
	// Vendor is "nvidia", "amd" or "intel". Driver is the one that is bound, if any.
	Vendor, Driver string
	Part           probes.Part
	// NVML is empty unless [Driver.Describe] has filled it in.
	NVML nvreport.GPU
}

// ListCards lists the GPUs that the probe would count. It may return some along with an error.
func ListCards(h *host.Host) ([]Card, error) {
	devices, err := new(pci.Bus).Devices(h)
	if err != nil {
		return nil, err
	}
	scan := scanBus(h, devices, nil, 0)
	var cards []Card
	for i, installed := range describeCards(h, scan.cards) {
		c := scan.cards[i]
		installed.Kind = probes.PartGPU
		cards = append(cards, Card{Address: c.Address, Vendor: vendors[c.Vendor].name, Driver: c.driver, Part: installed.Part})
	}
	return cards, scan.identifyErr
}

// A Driver is an installation of NVIDIA's driver. Its paths are those at which this process finds them.
type Driver struct {
	// CUDA is libcuda, and Compilers are the libraries to load before it.
	CUDA      string
	Compilers []string
	// DeviceDir has the device nodes, of which DeviceNodes are GPUs.
	DeviceDir   string
	DeviceNodes int

	host *host.Host
	nvml sessionTarget
}

// FindDriver finds the installation that goes with the loaded kernel module.
func FindDriver(h *host.Host) (Driver, error) {
	version := readModuleVersion(h)
	cuda, nodes := findLibrary(h, cudaLibraryName, "", version), findDeviceNodes(h)
	switch {
	case cuda.path == "":
		return Driver{}, errors.New(cudaLibraryName + "1 is not installed in any known place")
	case nvidia{moduleVersion: version, library: cuda}.mismatched():
		return Driver{}, fmt.Errorf("the kernel module is version %s, but %s is version %s", version, cuda.path, cuda.version)
	case nodes.control == "":
		return Driver{}, errors.New("/dev/nvidiactl is missing")
	}
	d := Driver{
		DeviceNodes: nodes.gpus, host: h,
		nvml: sessionTarget{library: findLibrary(h, libraryName, "", version).path, control: nodes.control},
	}
	dir, file := path.Split(cuda.path)
	for _, name := range compilerLibraries {
		// No version of the driver has them all.
		if local, err := h.Local(dir + name + strings.TrimPrefix(file, cudaLibraryName)); err == nil {
			d.Compilers = append(d.Compilers, local)
		}
	}
	var libraryErr, dirErr error
	d.CUDA, libraryErr = h.Local(cuda.path)
	d.DeviceDir, dirErr = h.Local(path.Dir(nodes.control))
	return d, cmp.Or(libraryErr, dirErr)
}

// Describe adds what NVML says of each card, with its workload. It changes nothing if NVML does
// not answer, which the probe reports.
func (d Driver) Describe(ctx context.Context, cards []Card) {
	session := helper{host: d.host, flags: []string{"--workload"}}
	session.config.SetDefaults()
	a, err := session.ask(ctx, d.nvml, 0)
	if err != nil {
		return
	}
	for _, g := range a.GPUs {
		if i := slices.IndexFunc(cards, func(c Card) bool { return c.Address == g.Address }); i >= 0 {
			c := &cards[i]
			c.NVML, c.Part.Serial, c.Part.Model, c.Part.Firmware = g, serialOf(g, a.GPUs), g.Name, g.VBIOS
		}
	}
}
