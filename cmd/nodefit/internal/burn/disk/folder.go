package disk

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/internal/bounded"
)

// keepFree is the share of a filesystem that the test leaves free. By default the kubelet evicts
// pods at 10%, and at 15% on the filesystem that holds images. It removes unused images only until
// 20% is free, so a node that has worked for a while stays between 15% and 20%.
const keepFree = 0.16

// A filesystem is what a folder is on.
type filesystem struct {
	magic       uint32
	device      uint64
	total, free size.Bytes
}

func statFolder(dir string) (filesystem, error) {
	var stat unix.Stat_t
	var statfs unix.Statfs_t
	err := unix.Stat(dir, &stat)
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		err = unix.ENOTDIR
	}
	if err == nil {
		err = unix.Statfs(dir, &statfs)
	}
	if err != nil {
		return filesystem{}, &os.PathError{Op: "stat", Path: dir, Err: err}
	}
	unit := size.Bytes(statfs.Frsize)
	return filesystem{magic: uint32(statfs.Type), device: stat.Dev, total: size.Bytes(statfs.Blocks) * unit, free: size.Bytes(statfs.Bavail) * unit}, nil
}

// room is how much may be written before too little is free.
func (f filesystem) room() size.Bytes { return max(0, f.free-size.Bytes(keepFree*float64(f.total))) }

// fileSize takes no more than half of the room, since others may be writing too.
func (f filesystem) fileSize(wanted size.Bytes) (size.Bytes, error) {
	length := min(wanted, f.room()/2).RoundDown(blockSize)
	if length == 0 {
		return 0, fmt.Errorf("only %s of %s is free, and the test leaves %.0f%% free", f.free, f.total, 100*keepFree)
	}
	return length, nil
}

// checkIsDisk refuses a filesystem whose errors and speed say nothing of the node's drives.
func (f filesystem) checkIsDisk() error {
	const lustre, gpfs = 0x0bd00bd0, 0x47504653
	switch f.magic {
	case unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.HUGETLBFS_MAGIC:
		return errInMemory
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.V9FS_MAGIC, unix.FUSE_SUPER_MAGIC, lustre, gpfs:
		return errRemote
	}
	if f.total == 0 { // such as /proc
		return errInMemory
	}
	return nil
}

// readFromDrives returns how much the process has read from block devices, if the kernel counts that.
func readFromDrives() (_ size.Bytes, counted bool) {
	text, _ := bounded.ReadFile("/proc/self/io", 4096)
	_, rest, _ := strings.Cut(string(text), "\nread_bytes: ")
	number, _, _ := strings.Cut(rest, "\n")
	n, err := strconv.ParseInt(number, 10, 64)
	return size.Bytes(n), err == nil
}
