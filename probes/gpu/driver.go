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
	"nodefit.io/nodefit/probes/internal/lazy"
)

const (
	libraryName = "libnvidia-ml.so."
	// operatorRoot is where the GPU Operator mounts its driver container.
	operatorRoot = "/run/nvidia/driver"
	// imageRoot is where some installers put the driver, as NVIDIA's images do. Old copies are
	// often left there, so one counts only if it goes with the loaded module.
	imageRoot = "/usr/local/nvidia"
	// hangsToFail lets a driver be slow twice before it is called hung.
	hangsToFail = 3

	driverSubject = "driver"
	nvmlSource    = "nvml"
)

var deviceDirs = []string{"/dev", operatorRoot + "/dev"}

// libraryDirs lists the places where installers put the driver's libraries.
func libraryDirs() []string {
	var dirs []string
	for _, root := range []string{operatorRoot, "/"} {
		for _, dir := range []string{
			"usr/lib64", "usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib",
			"lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu",
		} {
			dirs = append(dirs, path.Join(root, dir))
		}
	}
	return append(dirs,
		"/home/kubernetes/bin/nvidia/lib64",                                  // GKE
		"/usr/lib/nvidia/tesla",                                              // Bottlerocket
		"/usr/local/glibc/usr/lib", "/usr/local/glibc/lib", "/usr/local/lib", // Talos
		imageRoot+"/lib64", imageRoot+"/lib",
	)
}

// nvidia is what was read of NVIDIA's driver. Reading stops at the first part that is not ready.
type nvidia struct {
	cards         []card
	moduleVersion string
	nodes         deviceNodes
	library       library
	answer        *answer
	err           error // why there is no answer, if one was sought
}

// deviceNodes describes the files through which processes reach the driver.
type deviceNodes struct {
	control string // the path of nvidiactl, if there is one
	gpus    int
	// unrecorded marks a replayed host whose capture holds nothing of the driver.
	unrecorded bool
}

// A library is a copy of one of the driver's libraries. Its version is empty if its name has none.
type library struct{ path, version string }

// gpus are those that NVML has described.
func (n nvidia) gpus() []nvreport.GPU {
	if n.answer == nil {
		return nil
	}
	return n.answer.GPUs
}

func (n nvidia) mismatched() bool {
	return n.moduleVersion != "" && n.library.version != "" && n.moduleVersion != n.library.version
}

func (p *probe) readNVIDIA(ctx context.Context, cards []card, hangs int) nvidia {
	n := nvidia{cards: cards}
	if len(cards) == 0 {
		return n
	}
	n.moduleVersion = readModuleVersion(p.host)
	n.nodes = findDeviceNodes(p.host)
	n.nodes.unrecorded = p.host.Replayed() && n.moduleVersion == ""
	n.library = findLibrary(p.host, libraryName, p.config.NVML.Library, n.moduleVersion)
	if n.mismatched() || n.nodes.control == "" && !n.nodes.unrecorded {
		return n
	}
	a, err := host.Ask(p.host, "gpu/nvml", func() (answer, error) {
		return p.helper.ask(ctx, sessionTarget{n.library.path, n.nodes.control, len(cards)}, hangs)
	})
	n.err = err
	if err == nil {
		n.answer = &a
	}
	return n
}

// readModuleVersion avoids /proc/driver/nvidia/gpus, where a read can block on a faulty GPU.
func readModuleVersion(h *host.Host) string {
	if text, err := h.Text("/sys/module/nvidia/version"); err == nil {
		return parseVersion(text)
	}
	text, _ := h.Text("/proc/driver/nvidia/version")
	return parseVersion(text)
}

var versionText = lazy.Regexp(`^[^\n]*?\b(\d{3,4}\.\d+(?:\.\d+)?)\b`)

// parseVersion finds a driver version, such as 570.211.01, in the first line of text.
func parseVersion(text string) string {
	if m := versionText().FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}

func findDeviceNodes(h *host.Host) (best deviceNodes) {
	for _, dir := range deviceDirs {
		control := dir + "/nvidiactl"
		if !h.Exists(control) {
			continue
		}
		if gpus, _ := h.Numbered(dir, "nvidia"); best.control == "" || len(gpus) > best.gpus {
			best = deviceNodes{control: control, gpus: len(gpus)}
		}
	}
	return best
}

// findLibrary prefers the copy that goes with the loaded module, since a node
// that changed installers may have a stale one too.
func findLibrary(h *host.Host, name, configured, moduleVersion string) (first library) {
	candidates := []string{configured}
	if configured == "" {
		candidates = nil
		for _, dir := range libraryDirs() {
			candidates = append(candidates, dir+"/"+name+"1")
		}
	}
	for _, candidate := range candidates {
		resolved, err := h.Resolve(candidate)
		if err != nil {
			continue
		}
		lib := library{resolved, parseVersion(strings.TrimPrefix(path.Base(resolved), name))}
		if lib.version == moduleVersion {
			return lib
		}
		if configured != "" || !strings.HasPrefix(candidate, imageRoot) {
			first = cmp.Or(first, lib)
		}
	}
	return first
}

// judgeDriver says whether a GPU process could start. An error means that nobody can tell.
func judgeDriver(res *probes.Result, n nvidia, name func(string) string) error {
	if len(n.cards) == 0 {
		return nil
	}
	switch {
	case n.nodes.unrecorded:
	case n.nodes.control == "":
		res.Add(deviceNodesMissing.On(driverSubject, "/dev/nvidiactl is missing"))
	case n.nodes.gpus < len(n.cards):
		res.Add(deviceNodesMissing.On(driverSubject, "%d of %d GPUs have a /dev/nvidiaN", n.nodes.gpus, len(n.cards)))
	}
	if n.mismatched() {
		res.Add(n.mismatch())
	}
	switch a := n.answer; {
	case errors.Is(n.err, host.ErrNotRecorded):
	case n.err != nil:
		return n.err
	case a == nil:
	case a.Skipped != "":
		res.Unread(nvmlSource, errors.New(a.Skipped))
	case a.Hangs >= hangsToFail:
		res.Add(driverHung.On(driverSubject, "NVML has not answered %d times in a row", hangsToFail))
	case a.Hangs > 0:
		return errors.New("NVML did not answer in time")
	case a.Failure != nil:
		return judgeFailure(res, n, *a.Failure)
	default:
		for _, c := range n.cards {
			if !slices.ContainsFunc(a.GPUs, func(g nvreport.GPU) bool { return g.Address == c.Address }) {
				res.Add(confined(gpuUnreachable.On(c.Address, "NVML does not list %s: it has %d GPUs, and the PCI bus %d",
					name(c.Address), len(a.GPUs), len(n.cards))))
			}
		}
	}
	return nil
}

func judgeFailure(res *probes.Result, n nvidia, f nvreport.Failure) error {
	switch f.Cause {
	case nvreport.Mismatch:
		res.Add(n.mismatch())
	case nvreport.NotReady:
		res.Add(driverNotReady.On(driverSubject, "NVML does not start: %s", f.Text))
	case nvreport.Denied:
		res.Unread(nvmlSource, fmt.Errorf("the agent may not use the driver: %s", f.Text))
	default:
		return fmt.Errorf("load NVML: %s", f.Text)
	}
	return nil
}

func (n nvidia) mismatch() probes.Finding {
	return driverMismatch.On(driverSubject, "the kernel module is version %s, but %s is version %s",
		cmp.Or(n.moduleVersion, "unknown"), cmp.Or(n.library.path, "the library"), cmp.Or(n.library.version, "unknown"))
}
