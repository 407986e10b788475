package labels

import (
	"slices"
	"strings"
)

// The functions here take a label's key under any prefix.

// ClassOf returns the name of the class that a label stands for, if it stands for one.
func ClassOf(key string) (name string, ok bool) {
	_, feature, _ := strings.Cut(key, "/")
	return strings.CutPrefix(feature, classPrefix)
}

var versions = []string{
	"gpu.cuda", "gpu.driver-major", "kernel.version", "network.firmware",
	"os.cgroup", "os.id", "os.version", "platform.bios", "storage.nvme-firmware",
}

// IsVersion reports whether a label describes the node's software or firmware. An upgrade changes
// such a label, and a fault does not.
func IsVersion(key string) bool {
	_, feature, _ := strings.Cut(key, "/")
	return slices.Contains(versions, feature) || strings.HasPrefix(feature, "kubelet.")
}
