package gpu

import (
	"errors"
	"io"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/host"
)

const (
	managerSubject = "fabricmanager"
	// managerProcess is nv-fabricmanager, cut to the 15 bytes that the kernel keeps of a process
	// name.
	managerProcess = "nv-fabricmanage"
)

// daemonsSeen holds managerSubject once Fabric Manager has been seen running.
var daemonsSeen = probes.Memory[[]string]{Key: "daemons", Lifetime: probes.UntilAcknowledged}

// A manager is what is known of Fabric Manager. It is not running if both fields are zero.
type manager struct {
	running bool
	err     error
}

// A managerFinder looks for Fabric Manager's process, since NVML goes on calling
// the fabric ready after it has died, and it may run in a container or under
// any init system. While the process lives, a check reads one file.
type managerFinder struct{ pid string }

func (f *managerFinder) find(h *host.Host) (m manager) {
	m.running, m.err = host.Ask(h, "gpu/fabricmanager", func() (bool, error) {
		if f.pid != "" && processRuns(h, f.pid, managerProcess) {
			return true, nil
		}
		f.pid = ""
		if !processRuns(h, "2", "kthreadd") {
			return false, errors.New("/proc does not show the host's processes")
		}
		proc, err := h.Open("/proc")
		if err != nil {
			return false, err
		}
		defer proc.Close()
		names, err := proc.Readdirnames(0)
		for _, name := range names {
			if strings.Trim(name, "0123456789") == "" && processRuns(h, name, managerProcess) {
				f.pid = name
				return true, nil
			}
		}
		return false, err
	})
	return m
}

// processRuns reports whether pid is a live process with that name. It uses Open, which a capture
// does not record, so that a capture does not list the node's processes.
func processRuns(h *host.Host, pid, name string) bool {
	f, err := h.Open("/proc/" + pid + "/stat")
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 64))
	state, named := strings.CutPrefix(string(start), pid+" ("+name+") ")
	return named && !strings.HasPrefix(state, "Z")
}

// judgeManager reports a Fabric Manager that is not running. That fails the node only if it has run
// here before, and the GPUs need it all the time for CUDA. Newer GPUs register with it once, and
// then keep working without it.
func judgeManager(res *probes.Result, m manager, gpus []nvreport.GPU, req probes.Request, booting bool) {
	if m.running {
		daemonsSeen.Store(res, []string{managerSubject})
	}
	ranBefore := slices.Contains(daemonsSeen.Recall(req), managerSubject)
	linked := slices.DeleteFunc(slices.Clone(gpus), func(g nvreport.GPU) bool { return linksUp(g) == 0 })
	switch {
	case m.err != nil:
		res.Unread(managerSubject, m.err)
	case m.running || booting || len(linked) == 0:
	case ranBefore && !slices.ContainsFunc(linked, worksWithoutManager):
		res.Add(fabricNotReady.On(managerSubject, "Fabric Manager has stopped"))
	default:
		res.Add(fabricDegraded.On(managerSubject, "Fabric Manager is not running"))
	}
}

// worksWithoutManager reports whether the GPU keeps working after Fabric Manager stops. That is so
// from Hopper (compute capability 9.0) on, even if the query for the fabric has failed.
func worksWithoutManager(g nvreport.GPU) bool { return g.Fabric != nil || g.ComputeCapability >= 90 }
