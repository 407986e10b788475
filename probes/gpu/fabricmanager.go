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
	// managerProcess is nv-fabricmanager, as the kernel cuts it.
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
		if f.pid != "" && runs(h, f.pid, managerProcess) {
			return true, nil
		}
		f.pid = ""
		if !runs(h, "2", "kthreadd") {
			return false, errors.New("/proc does not show the host's processes")
		}
		proc, err := h.Open("/proc")
		if err != nil {
			return false, err
		}
		defer proc.Close()
		names, err := proc.Readdirnames(0)
		for _, name := range names {
			if strings.Trim(name, "0123456789") == "" && runs(h, name, managerProcess) {
				f.pid = name
				return true, nil
			}
		}
		return false, err
	})
	return m
}

// runs reads by Open, so that a capture does not list the node's processes.
func runs(h *host.Host, pid, name string) bool {
	f, err := h.Open("/proc/" + pid + "/stat")
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 64))
	state, named := strings.CutPrefix(string(start), pid+" ("+name+") ")
	return named && !strings.HasPrefix(state, "Z")
}

// judgeManager fails the node only if Fabric Manager has run here before, and
// CUDA needs it all the time: GPUs that register with it go on without it.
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
	case ranBefore && !slices.ContainsFunc(linked, outlivesManager):
		res.Add(fabricNotReady.On(managerSubject, "Fabric Manager has stopped"))
	default:
		res.Add(fabricDegraded.On(managerSubject, "Fabric Manager is not running"))
	}
}

// outlivesManager is true from Hopper on, even if the query for the fabric has failed.
func outlivesManager(g nvreport.GPU) bool { return g.Fabric != nil || g.ComputeCapability >= 90 }
