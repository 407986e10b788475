package limits

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/kubelet"
	"nodefit.io/nodefit/probes/internal/procfile"
	"nodefit.io/nodefit/probes/internal/source"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// allServices is the cgroup that holds the system's services.
	allServices = "system.slice"
	// docker is a node's service only where cri-dockerd runs.
	docker, criDockerd = "docker.service", "/run/cri-dockerd.sock"
	// searchEvery is how often to look for cgroups that have been given a limit.
	searchEvery = 10 * time.Minute
)

// serviceSlices are where distributions and installers put the kubelet and the runtime.
var serviceSlices = []string{allServices, "runtime.slice", "podruntime.slice", "kube.slice"}

// nodeServices are the services that run a kubelet or its runtime on any distribution.
var nodeServices = sync.OnceValue(func() (services []string) {
	for _, unit := range kubelet.Units() {
		services = append(services, strings.TrimSuffix(unit, ".service")+".service")
	}
	return slices.Compact(slices.Sorted(slices.Values(services)))
})

// sharedCgroups returns the last names of the cgroups whose PID limit is the node's concern.
func sharedCgroups(h *host.Host) []string {
	groups := slices.Concat(serviceSlices, []string{"kubepods.slice", "kubepods"}, nodeServices())
	if h.Exists(criDockerd) {
		groups = append(groups, docker)
	}
	return groups
}

func cgroupTableName(group string) string { return "pids/" + group }

// cgroupTables finds the shared cgroups that have a limit. Most have none, or do not exist.
type cgroupTables struct {
	shared, limited []string
	at              time.Duration
}

func (c *cgroupTables) tables(h *host.Host, complaints map[string]complaint) (tables []table) {
	if now := h.Uptime(); c.shared == nil || now-c.at >= searchEvery {
		c.shared, c.at = sharedCgroups(h), now
		c.limited = slices.DeleteFunc(slices.Clone(c.shared), func(group string) bool {
			u, err := readCgroupPIDs(h, group)
			return source.Broken(err) == nil && u.limit == 0
		})
	}
	for _, group := range c.shared {
		name := cgroupTableName(group)
		if _, complained := complaints[name]; complained || slices.Contains(c.limited, group) {
			tables = append(tables, table{
				name: name, setting: "pids.max of the cgroup " + group, reason: pidsExhausted, strict: true, inferred: group == allServices,
				read: func() (usage, error) { return readCgroupPIDs(h, group) },
			})
		}
	}
	return tables
}

func readCgroupPIDs(h *host.Host, group string) (u usage, err error) {
	if !strings.HasSuffix(group, ".service") {
		return readPIDsAt(h, group)
	}
	for _, slice := range serviceSlices {
		if u, err = readPIDsAt(h, path.Join(slice, group)); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return u, err
}

func readPIDsAt(h *host.Host, group string) (u usage, err error) {
	dir := path.Join(cgroupRoot, group)
	limit, err := h.Text(path.Join(dir, "pids.max"))
	if errors.Is(err, fs.ErrNotExist) {
		dir = path.Join(cgroupRoot, "pids", group) // cgroup v1
		limit, err = h.Text(path.Join(dir, "pids.max"))
	}
	if err != nil || limit == "max" {
		return u, err
	}
	if u.limit, err = strconv.ParseUint(limit, 10, 64); err != nil {
		return u, err
	}
	u.used, err = h.Uint(path.Join(dir, "pids.current"))
	return u, err
}

func (p *probe) judgeDyingCgroups(res *probes.Result) error {
	n, err := countDying(p.host)
	if err != nil {
		return source.Broken(err)
	}
	res.Measure(dyingMetric, float64(n))
	if n >= p.config.DyingCgroups {
		res.Add(dyingCgroups.On("cgroups", "the kernel holds %d or more", p.config.DyingCgroups))
	}
	return nil
}

func countDying(h *host.Host) (int, error) {
	stat, err := h.Text(path.Join(cgroupRoot, "cgroup.stat"))
	if err == nil {
		_, rest, found := strings.Cut(stat, "nr_dying_descendants ")
		if !found {
			return 0, errors.ErrUnsupported
		}
		number, _, _ := strings.Cut(rest, "\n")
		return strconv.Atoi(number)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	// Cgroup v1 counts the live ones and the dying ones together. A full node has some hundreds alive.
	return procfile.Parse(h, "cgroups", func(proc procfs.FS) (int, error) {
		controllers, err := proc.CgroupSummarys()
		for _, c := range controllers {
			if c.SubsysName == "memory" {
				return c.Cgroups, nil
			}
		}
		return 0, err
	})
}
