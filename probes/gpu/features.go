package gpu

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/internal/pci"
)

// declare sets the gpu.* features. One that depends on a GPU that is gone, or
// that did not answer, is left unset, so that its label stays as it was.
func declare(res *probes.Result, f facts, known int) {
	if f.identifyErr != nil {
		return
	}
	if len(f.cards) == 0 && known == 0 {
		res.Declare("gpu.*", "")
		return
	}
	res.DeclareInt("gpu.count", max(len(f.cards), known))
	if len(f.cards) < known {
		return
	}
	var makers []string
	toDescribe := 0
	for _, c := range f.cards {
		makers = append(makers, vendors[c.Vendor].name)
		if !c.passedThrough() {
			toDescribe++
		}
	}
	res.DeclareCommon("gpu.vendor", makers)

	var answered []nvreport.GPU
	if slices.Contains(makers, vendors[pci.VendorNVIDIA].name) {
		answered = declareNVIDIA(res, f.nvidia)
	} else {
		for _, key := range []string{"driver-major", "cuda", "compute-capability", "mig", "nvlink"} {
			res.Declare("gpu."+key, "")
		}
	}

	var models []string
	var sizes []int
	for _, g := range answered {
		models, sizes = append(models, modelName(g.Name)), append(sizes, gibibytes(g.MemoryBytes))
	}
	for _, g := range f.amd {
		models, sizes = append(models, modelName(g.model)), append(sizes, gibibytes(g.memoryBytes))
	}
	if len(models) == 0 || len(models) != toDescribe {
		return
	}
	if !slices.Contains(models, "") {
		res.DeclareCommon("gpu.model", models)
	}
	declareLeast(res, "gpu.memory-gib", sizes)
	if len(answered) > 0 {
		declareCapabilities(res, answered, f.hadLinks)
	}
}

// declareNVIDIA sets the driver's features, and returns the GPUs that answered.
func declareNVIDIA(res *probes.Result, n nvidia) []nvreport.GPU {
	major, _, _ := strings.Cut(n.moduleVersion, ".")
	if number, err := strconv.Atoi(major); err == nil {
		res.DeclareInt("gpu.driver-major", number)
	}
	if n.answer == nil {
		return nil
	}
	if v := n.answer.CUDA; v > 0 {
		res.DeclareInt("gpu.cuda", v/1000*100+v%1000/10)
	}
	return slices.DeleteFunc(slices.Clone(n.answer.GPUs), func(g nvreport.GPU) bool { return g.Lost })
}

func declareCapabilities(res *probes.Result, gpus []nvreport.GPU, hadLinks bool) {
	var capabilities []int
	var mig, hasLinks, linked, failed bool
	for _, g := range gpus {
		capabilities = append(capabilities, g.ComputeCapability)
		mig = mig || isMIG(g)
		hasLinks = hasLinks || len(g.Links) > 0
		linked = linked || linksUp(g) != 0
		failed = failed || len(g.Errors) > 0 || g.Recovery != nil && *g.Recovery != nvreport.NoAction
	}
	declareLeast(res, "gpu.compute-capability", capabilities)
	if mig || !failed {
		res.DeclareBool("gpu.mig", mig)
	}
	// Links that are all down may be training, broken or never connected, so the label then stays
	// as it is.
	if linked || !hasLinks && !failed && !hadLinks {
		res.DeclareBool("gpu.nvlink", linked)
	}
}

// declareLeast sets a quantity to the least of several, unless one of them is unknown.
func declareLeast(res *probes.Result, key string, values []int) {
	if least := slices.Min(values); least > 0 {
		res.DeclareInt(key, least)
	}
}

// modelName drops the vendor's name, which has a label of its own: "NVIDIA H100 80GB HBM3" is "h100-80gb-hbm3".
func modelName(name string) string {
	words := strings.Fields(strings.ToLower(name))
	if len(words) > 1 && slices.Contains([]string{"nvidia", "amd", "tesla"}, words[0]) {
		words = words[1:]
	}
	return strings.Join(words, "-")
}

// gibibytes returns a GPU's advertised memory size. Drivers report a little less, and another
// sixteenth less if the GPU keeps its ECC data in ordinary memory.
func gibibytes(bytes uint64) int {
	size := float64(bytes) / (1 << 30)
	whole := size * 16 / 15
	if sold := 8 * math.Round(whole/8); sold > 0 && math.Abs(whole-sold) < 0.1 {
		return int(sold)
	}
	return int(math.Ceil(size))
}
