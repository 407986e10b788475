//go:build cgo

package main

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

// showHostDevices lets NVML open the driver's device nodes, which are in hostDev.
//
// NVML looks only in /dev. A container's /dev is filled when it starts, so it lacks the nodes of a
// driver that came later, and NVML does not create them under NVreg_ModifyDeviceFiles=0. So this
// mounts hostDev over /dev, in a mount namespace that only this thread has and that ends with it.
func showHostDevices(hostDev string) error {
	entries, _ := os.ReadDir(hostDev) // if it cannot be read, NVML has to do with what is in /dev
	if !slices.ContainsFunc(entries, isMissingFromDev) {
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

func isMissingFromDev(entry fs.DirEntry) bool {
	number, isNVIDIA := strings.CutPrefix(entry.Name(), "nvidia")
	if !isNVIDIA || entry.Type()&fs.ModeCharDevice == 0 || number != "ctl" && strings.Trim(number, "0123456789") != "" {
		return false
	}
	_, err := os.Stat(filepath.Join("/dev", entry.Name()))
	return err != nil
}
