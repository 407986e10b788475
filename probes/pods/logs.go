package pods

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"time"

	"nodefit.io/nodefit/probes/host"
)

const defaultPodLogsDir = "/var/log/pods"

// A logFolder is where one pod's logs go. The kubelet makes it just before it first asks the
// runtime for a sandbox, and so after the pod's volumes are mounted and before any image is pulled.
// Each container gets a folder in it, once the pod has a sandbox and the container's image.
type logFolder struct {
	path, namespace, pod string
}

// logFolders returns the pods' log folders by UID. Their names are NAMESPACE_NAME_UID.
func logFolders(h *host.Host, dir string) (map[string]logFolder, error) {
	names, err := h.List(dir)
	folders := map[string]logFolder{}
	for _, name := range names {
		if parts := strings.Split(name, "_"); len(parts) == 3 {
			folders[parts[2]] = logFolder{path: path.Join(dir, name), namespace: parts[0], pod: parts[1]}
		}
	}
	return folders, err
}

// logTimes are the times that a log folder shows.
type logTimes struct {
	// changed is the folder's own. While it has no container, that is when it was made.
	changed time.Time
	// lastContainer is the last sign of a container, or zero if there never was one.
	lastContainer time.Time
}

func (f logFolder) times(h *host.Host) (logTimes, error) {
	// The listing comes first. If a container arrives in between, the pod then only looks newer.
	containers, err := h.List(f.path)
	if err != nil {
		return logTimes{}, err
	}
	info, err := h.Stat(f.path)
	if err != nil {
		return logTimes{}, err
	}
	t := logTimes{changed: info.ModTime()}
	for _, container := range containers {
		written, err := lastWrite(h, path.Join(f.path, container))
		if err != nil {
			return logTimes{}, err
		}
		t.lastContainer = latest(t.lastContainer, latest(t.changed, written))
	}
	return t, nil
}

// lastWrite returns the time of a container's newest log file. That of its folder would not do,
// because it also moves when the kubelet removes an old log.
func lastWrite(h *host.Host, dir string) (last time.Time, err error) {
	names, err := h.List(dir)
	if err != nil && !isGone(err) {
		return last, err
	}
	for _, name := range names {
		info, err := h.Stat(path.Join(dir, name))
		if err == nil {
			last = latest(last, info.ModTime())
		} else if !isGone(err) {
			return last, err
		}
	}
	return last, nil
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// isGone reports whether err only says that there is no such file or folder. The kubelet may
// remove a pod's at any moment.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
