package pods

import (
	"path"

	"nodefit.io/nodefit/probes/host"
)

// volumesMounted reports whether a pod from before the reboot is known to have its volumes again.
// Its log folder is old, and so does not show that. podDir is its folder under the kubelet's root.
//
// It never looks into a volume that a driver or a file server provides, since that may hang. A pod
// with such a volume is not known to have it.
func volumesMounted(h *host.Host, podDir string) (bool, error) {
	if !h.Missing(path.Join(podDir, "volumeDevices")) {
		return false, nil
	}
	kinds, err := h.List(path.Join(podDir, "volumes"))
	if err != nil {
		return false, err
	}
	for _, kind := range kinds {
		switch kind {
		case "kubernetes.io~empty-dir", "kubernetes.io~configmap":
			// These are on the disk, and look the same as before the reboot.
		case "kubernetes.io~projected", "kubernetes.io~secret", "kubernetes.io~downward-api":
			if filled, err := allFilled(h, path.Join(podDir, "volumes", kind)); !filled {
				return false, err
			}
		default:
			return false, nil
		}
	}
	return true, nil
}

// allFilled reports whether the kubelet has written each of the volumes in a folder. They are
// in memory, so a reboot leaves them empty.
func allFilled(h *host.Host, dir string) (bool, error) {
	volumes, err := h.List(dir)
	if err != nil {
		return false, err
	}
	for _, volume := range volumes {
		if _, err := h.Stat(path.Join(dir, volume, "..data")); err != nil {
			return false, err
		}
	}
	return true, nil
}
