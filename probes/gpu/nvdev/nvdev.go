// Package nvdev lets a child in a container reach the device nodes of NVIDIA's driver.
package nvdev

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Show lets the driver's libraries open its device nodes, which are in hostDev. Those are
// nvidiactl, one for each GPU, and any others that the caller names.
//
// The libraries look only in /dev. A container's /dev is filled when it starts, so it lacks the nodes
// of a driver that came later, and they do not create them under NVreg_ModifyDeviceFiles=0. So this
// mounts hostDev over /dev, in a mount namespace that only this thread has and that ends with it.
func Show(hostDev string, others ...string) error {
	entries, _ := os.ReadDir(hostDev) // if it cannot be read, what is in /dev has to do
	if !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return isMissingFromDev(entry, others) }) {
		return nil
	}
	runtime.LockOSThread()
	err := unix.Unshare(unix.CLONE_NEWNS)
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	}
	if err == nil {
		err = unix.Mount(hostDev, "/dev", "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err != nil {
		return fmt.Errorf("the container's /dev lacks the driver's device nodes, and the host's cannot be mounted: %w", err)
	}
	return nil
}

func isMissingFromDev(entry fs.DirEntry, others []string) bool {
	number, isNVIDIA := strings.CutPrefix(entry.Name(), "nvidia")
	needed := isNVIDIA && (number == "ctl" || strings.Trim(number, "0123456789") == "") || slices.Contains(others, entry.Name())
	if !needed || entry.Type()&fs.ModeCharDevice == 0 {
		return false
	}
	_, err := os.Stat(filepath.Join("/dev", entry.Name()))
	return err != nil
}
