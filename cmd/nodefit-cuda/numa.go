//go:build cgo

package main

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const maxNUMANodes = 1024

// preferNUMANode has this thread's new memory come from one node. It fails if the cgroup may not
// use that node, and under the usual seccomp profiles.
func preferNUMANode(node int) error {
	if node < 0 || node >= maxNUMANodes {
		return unix.EINVAL
	}
	var nodes [maxNUMANodes / 64]uint64
	nodes[node/64] = 1 << (node % 64)
	// The kernel reads one bit fewer than it is told.
	if _, _, errno := unix.Syscall(unix.SYS_SET_MEMPOLICY, unix.MPOL_PREFERRED, uintptr(unsafe.Pointer(&nodes)), maxNUMANodes+1); errno != 0 {
		return errno
	}
	return nil
}

func preferAnyNUMANode() {
	_, _, _ = unix.Syscall(unix.SYS_SET_MEMPOLICY, unix.MPOL_DEFAULT, 0, 0) // fails only where no node could be preferred
}
