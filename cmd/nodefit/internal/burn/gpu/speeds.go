package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/cudatask"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/samples"
	"nodefit.io/nodefit/internal/testreport"
)

// A speed is the best rate at which a task was done.
type speed struct {
	task  cudatask.Task
	route cudatask.Route
	// model is the same for two speeds of one kind only if they should be about equal.
	model string
	rate  float64
	// confirmed says that the task was done twice.
	confirmed bool
}

// speedsOf leaves out the tasks that went wrong, and those that the hardware cannot do.
func speedsOf(m machine, results []result) (speeds []speed) {
	devices := map[string]cudatask.Device{}
	for _, r := range results {
		devices[r.device.Address] = r.device
	}
	measured := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return !r.passed() || len(r.rates) == 0 })
	for _, tries := range samples.GroupBy(measured, func(r result) cudatask.Task { return r.task }) {
		best := slices.MaxFunc(tries, func(a, b result) int { return cmp.Compare(a.rate(), b.rate()) })
		speeds = append(speeds, speed{
			task: best.task, route: *best.route, model: modelOf(m, best, devices[best.task.Peer]),
			rate: best.rate(), confirmed: len(tries) > 1,
		})
	}
	return speeds
}

// rate is what a GPU keeps up, or the best that a link can do. Other traffic only ever slows a link.
func (r result) rate() float64 {
	switch r.task.Kind {
	case cudatask.FromHost, cudatask.ToHost, cudatask.ToPeer:
		return slices.Max(r.rates)
	}
	return samples.Median(r.rates)
}

func ratesOf(speeds []speed) (rates []float64) {
	for _, s := range speeds {
		rates = append(rates, s.rate)
	}
	return rates
}

// modelOf names the GPU, and whatever else sets the speed of its task in a sound machine.
func modelOf(m machine, r result, peer cudatask.Device) string {
	g := m.gpu(r.task.GPU)
	parts := []string{r.device.Name, fmt.Sprintf("%d SMs", r.device.SMs), fmt.Sprintf("%d GiB", (r.device.MemoryBytes+1<<29)>>30)}
	addIf := func(condition bool, part string) {
		if condition && part != "" {
			parts = append(parts, part)
		}
	}
	switch r.task.Kind {
	case cudatask.Memory, cudatask.FMA, cudatask.Tensor:
		addIf(r.task.Kind == cudatask.Memory && r.device.ECC, "ECC")
		addIf(g.nvml.LimitMilliwatts > 0, fmt.Sprintf("%d W", g.nvml.LimitMilliwatts/1000))
	case cudatask.FromHost, cudatask.ToHost:
		parts = append(parts, m.product, g.slot.port)
		addIf(r.route.AnyNUMANode, "any NUMA node")
	case cudatask.ToPeer:
		other := m.gpu(r.task.Peer).slot
		addIf(peer.Name != r.device.Name, "to "+peer.Name)
		parts = append(parts, m.product, fmt.Sprintf("rank %d", r.route.Rank))
		if r.route.NVLink {
			parts = append(parts, "NVLink")
			break
		}
		parts = append(parts, fmt.Sprintf("PCIe distance %d", g.slot.distanceTo(other)), g.slot.port)
		addIf(other.port != g.slot.port, "to "+other.port)
		addIf(!g.slot.sharesNUMANode(other), "between NUMA nodes")
	}
	return nodeapi.Clean(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", "))
}

// figuresOf gives each GPU one figure of each kind. For its copies to other GPUs, that is the
// median of those that take its best route.
func figuresOf(m machine, speeds []speed, warnOnly bool) (figures []testreport.Figure) {
	withoutPeer := func(s speed) cudatask.Task { return cudatask.Task{Kind: s.task.Kind, GPU: s.task.GPU} }
	distance := func(s speed) int {
		if s.route.NVLink {
			return -1
		}
		return m.gpu(s.task.GPU).slot.distanceTo(m.gpu(s.task.Peer).slot)
	}
	for _, group := range samples.GroupBy(speeds, withoutPeer) {
		// The route is not chosen by its rate, or a slow one would change the figure's model.
		best := slices.MinFunc(group, func(a, b speed) int {
			return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a.route.Rank, b.route.Rank), cmp.Compare(a.model, b.model))
		})
		group = slices.DeleteFunc(group, func(s speed) bool { return s.model != best.model })
		kind := kinds[best.task.Kind]
		figures = append(figures, testreport.Figure{
			Name: kind.figure, Subject: best.task.GPU, Part: m.gpu(best.task.GPU).part, Model: best.model,
			Value: kind.unit.of(samples.Median(ratesOf(group))), Unit: kind.unit.name, WarnOnly: warnOnly || !best.predictable(),
		})
	}
	return figures
}

// predictable says that the model has all that sets the speed. Between GPUs on PCIe that is the
// machine's layout, which a virtual machine hides.
func (s speed) predictable() bool {
	return !s.route.AnyNUMANode && (s.task.Kind != cudatask.ToPeer || s.route.NVLink)
}
