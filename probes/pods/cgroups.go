package pods

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"nodefit.io/nodefit/probes/host"
)

// hierarchies are that of cgroup v2, and one of v1 that every kubelet uses.
var hierarchies = []string{"/sys/fs/cgroup", "/sys/fs/cgroup/memory"}

var errNoCgroup = errors.New("the kubelet's cgroup for pods was not found")

// activePods returns the cgroup of each active pod, by the pod's UID.
//
// The kubelet makes a pod's cgroup when it begins to start the pod, and removes it when the pod has
// ended. Unlike the pod's folders, it does not outlast a finished Job or a reboot.
func activePods(h *host.Host, cgroupRoot string) (map[string]string, error) {
	pods := map[string]string{}
	found := false
	for _, top := range podsCgroups(cgroupRoot) {
		err := addPods(h, top, pods)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		found = found || err == nil
	}
	if !found {
		return nil, fmt.Errorf("%w under %s; if it is elsewhere, set cgroupRoot", errNoCgroup, cgroupRoot)
	}
	return pods, nil
}

// podsCgroups returns each place where the cgroup that holds all pods may be. Under the root /a,
// the cgroupfs driver calls it a/kubepods, and the systemd driver a.slice/a-kubepods.slice.
func podsCgroups(cgroupRoot string) (folders []string) {
	plain := path.Join("/", cgroupRoot, "kubepods")
	var sliced, parents string
	for name := range strings.SplitSeq(plain[1:], "/") {
		unit := parents + strings.ReplaceAll(name, "-", "_")
		sliced, parents = sliced+"/"+unit+".slice", unit+"-"
	}
	for _, hierarchy := range hierarchies {
		folders = append(folders, hierarchy+plain, hierarchy+sliced)
	}
	return folders
}

// addPods adds the guaranteed pods, which are at the top, and those of the two other QoS classes.
func addPods(h *host.Host, top string, pods map[string]string) error {
	classes, err := addChildren(h, top, pods)
	if err != nil {
		return err
	}
	for _, class := range classes {
		if _, err := addChildren(h, class, pods); err != nil {
			return err
		}
	}
	return nil
}

func addChildren(h *host.Host, cgroup string, pods map[string]string) (classes []string, err error) {
	names, err := h.List(cgroup)
	for _, name := range names {
		own := ownName(name)
		if uid, ok := strings.CutPrefix(own, "pod"); ok {
			pods[uid] = cgroup + "/" + name
		} else if own == "burstable" || own == "besteffort" {
			classes = append(classes, cgroup+"/"+name)
		}
	}
	return classes, err
}

// ownName turns the systemd driver's "kubepods-burstable-pod12_34.slice" into "pod12-34".
func ownName(cgroup string) string {
	unit, ok := strings.CutSuffix(cgroup, ".slice")
	if !ok {
		return cgroup
	}
	return strings.ReplaceAll(unit[strings.LastIndex(unit, "-")+1:], "_", "-")
}

// cgroupMade returns a time at which a cgroup already existed. The kernel keeps no time of
// creation: the folder's time may move with each child, and a file's is that of its first use.
func cgroupMade(h *host.Host, cgroup string) (time.Time, error) {
	folder, err := h.Stat(cgroup)
	if err != nil {
		return time.Time{}, err
	}
	if file, err := h.Stat(cgroup + "/cgroup.procs"); err == nil && file.ModTime().Before(folder.ModTime()) {
		return file.ModTime(), nil
	}
	return folder.ModTime(), nil
}
