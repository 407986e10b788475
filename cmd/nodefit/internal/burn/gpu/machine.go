package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	gpuprobe "nodefit.io/nodefit/probes/gpu"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/host"
)

const (
	childName = "nodefit-cuda"
	// hostBytesPerGPU is a generous guess at what a child takes, with the driver's compiler and a buffer for copies.
	hostBytesPerGPU = 384 << 20
	// maxIdleBytes allows for a display server, which takes a little of every GPU.
	maxIdleBytes = 256 << 20
)

// A machine is what the test knows before it starts a child.
type machine struct {
	// product is the maker's name for the machine.
	product string
	program string
	driver  gpuprobe.Driver
	// gpus are those to test.
	gpus []target
	// withheld is how many of the machine's GPUs this container was not given.
	withheld int
}

// A target is a GPU to test.
type target struct {
	address string
	part    nodeapi.Part
	// nvml is empty if NVML did not describe the GPU.
	nvml nvreport.GPU
	slot slot
}

func (m machine) addresses() (all []string) {
	for _, g := range m.gpus {
		all = append(all, g.address)
	}
	return all
}

func (m machine) gpu(address string) target {
	if i := slices.IndexFunc(m.gpus, func(g target) bool { return g.address == address }); i >= 0 {
		return m.gpus[i]
	}
	return target{}
}

// on returns a finding about one of the machine's GPUs.
func (m machine) on(reason testreport.Reason, address, format string, args ...any) testreport.Finding {
	return reason.On(address, format, args...).About(m.gpu(address).part)
}

// withModels returns the machine with CUDA's name for each GPU that NVML did not name.
func (m machine) withModels(results []result) machine {
	m.gpus = slices.Clone(m.gpus)
	for i, g := range m.gpus {
		for _, r := range results {
			if r.device.Address == g.address {
				m.gpus[i].part = g.part.Or(nodeapi.Part{Model: nodeapi.Clean(r.device.Name)})
			}
		}
	}
	return m
}

// survey chooses the GPUs to test, and has a finding for each of the others.
func survey(ctx context.Context, h *host.Host, o Options) (m machine, findings []testreport.Finding) {
	skip := func(c gpuprobe.Card, why error) {
		findings = append(findings, testreport.CouldNotTest.On(c.Address, "%v", why).About(nodeapi.Part(c.Part)))
	}
	all, err := gpuprobe.ListCards(h)
	if err != nil {
		findings = append(findings, testreport.CouldNotTest.On("gpus", "list the GPUs: %v", err))
	}
	var cards []gpuprobe.Card
	for _, c := range all {
		if err := checkDriver(c); err != nil {
			skip(c, err)
		} else {
			cards = append(cards, c)
		}
	}
	if len(cards) == 0 {
		return m, findings
	}

	m, err = prepare(h, o, len(cards))
	if err == nil {
		m.driver.Describe(ctx, cards)
	}
	for _, c := range cards {
		if err := cmp.Or(err, checkIdle(c.NVML)); err != nil {
			skip(c, err)
		} else {
			m.gpus = append(m.gpus, target{address: c.Address, part: nodeapi.Part(c.Part), nvml: c.NVML, slot: readSlot(h, c.Address)})
		}
	}
	return m, findings
}

func checkDriver(c gpuprobe.Card) error {
	switch {
	case c.Vendor != "nvidia":
		return fmt.Errorf("only NVIDIA's GPUs can be tested, and this one's vendor is %s", c.Vendor)
	case c.Driver == "":
		return errors.New("the GPU has no driver")
	case c.Driver != "nvidia":
		return fmt.Errorf("the GPU is bound to %s, and not to nvidia", c.Driver)
	}
	return nil
}

// checkIdle comes before the child, since even opening a GPU takes memory from its workload.
func checkIdle(g nvreport.GPU) error {
	switch w := g.Workload; {
	case g.MIG != nil && *g.MIG:
		return errors.New("the GPU is in MIG mode")
	case w.Processes > 0 || w.MemoryBytes > maxIdleBytes:
		return fmt.Errorf("the GPU is in use (processes: %d, memory: %d MiB)", w.Processes, w.MemoryBytes>>20)
	}
	return nil
}

// prepare finds what is needed to test so many GPUs.
func prepare(h *host.Host, o Options, gpus int) (m machine, err error) {
	if h.Replayed() {
		return m, errors.New("a replayed host cannot be tested")
	}
	m.product, _ = h.Text("/sys/class/dmi/id/product_name") // some machines have none

	// A driver in this process's own root is the bare host's, or was put there by NVIDIA's container runtime.
	own, err := host.Live(cmp.Or(o.ownRoot, "/"))
	if err == nil {
		m.driver, err = gpuprobe.FindDriver(own)
	}
	if err != nil {
		if m.driver, err = gpuprobe.FindDriver(h); err != nil {
			return m, err
		}
	} else if inContainer() && m.driver.DeviceNodes > 0 {
		m.withheld = max(0, gpus-m.driver.DeviceNodes)
	}

	if need := uint64(gpus-m.withheld) * hostBytesPerGPU; o.MemoryBytes > 0 && o.MemoryBytes < need {
		return m, fmt.Errorf("the test needs %d MiB of the host's memory, and may use only %d MiB", need>>20, o.MemoryBytes>>20)
	}
	m.program, err = gpuprobe.FindProgram(childName)
	return m, err
}

// inContainer goes by what the kubelet and NVIDIA's container runtime set.
func inContainer() bool {
	return os.Getenv("KUBERNETES_SERVICE_HOST") != "" || os.Getenv("NVIDIA_VISIBLE_DEVICES") != ""
}
