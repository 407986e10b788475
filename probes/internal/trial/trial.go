// Package trial tries a filesystem, in a child process that is this same program.
//
// A process that waits for a dead disk or server cannot always be ended, and the agent must stay
// able to exit. The child does its work and exits in this package's init. The package imports only
// syscall, so that init runs before those of the packages that take time and memory to start.
package trial

import (
	"syscall"
	"unsafe"
)

// The child's environment.
const (
	folderVariable = "NODEFIT_TRIAL_FOLDER"
	remoteVariable = "NODEFIT_TRIAL_REMOTE"
	writeVariable  = "NODEFIT_TRIAL_WRITE"
)

// A Request says what to try. Its paths are the child's own.
type Request struct {
	Folder string
	// Remote says that a server stands behind the filesystem.
	Remote bool
	// File is the name of a file to write, or empty. Anything of that name is removed.
	File string
}

// A Report is what the trial found. Both ends are one program, so it is sent as it lies in memory.
type Report struct {
	// Device is the folder's device number.
	Device uint64
	// Bytes is how much the filesystem holds for users other than root, and FreeBytes how much of that is left.
	Bytes, FreeBytes   uint64
	Inodes, FreeInodes uint64
	// LookErr is from opening and measuring the folder, SyncErr from syncing it, and WriteErr from the file.
	LookErr, SyncErr, WriteErr syscall.Errno
}

// Size is the length of a Report as the child prints it.
const Size = int(unsafe.Sizeof(Report{}))

func (r *Report) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(r)), Size) }

// Parse reads what the child printed.
func Parse(output []byte) (r Report, ok bool) { return r, copy(r.bytes(), output) == Size }

// Env returns the environment that makes this program carry out the request and nothing else.
func (r Request) Env() []string {
	env := []string{"GOMAXPROCS=1", folderVariable + "=" + r.Folder, writeVariable + "=" + r.File}
	if r.Remote {
		env = append(env, remoteVariable+"=1")
	}
	return env
}

func init() {
	folder, isChild := syscall.Getenv(folderVariable)
	if !isChild {
		return
	}
	request := Request{Folder: folder}
	request.File, _ = syscall.Getenv(writeVariable)
	_, request.Remote = syscall.Getenv(remoteVariable)
	report := request.Run()
	_, _ = syscall.Write(syscall.Stdout, report.bytes())
	syscall.Exit(0)
}

// Run carries out the request in this process. It may hang.
func (r Request) Run() (report Report) {
	fd, err := syscall.Open(r.Folder, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return Report{LookErr: errno(err)}
	}
	defer syscall.Close(fd)
	writable, err := report.measure(fd)
	if err != nil {
		return Report{LookErr: errno(err)}
	}
	if r.Remote {
		// CephFS answers the rest without its metadata server.
		_ = syscall.Access(r.Folder+"/.nodefit-absent", syscall.F_OK)
	} else {
		report.SyncErr = errno(r.sync(fd, writable))
	}
	if r.File != "" {
		report.WriteErr = errno(write(r.File))
	}
	return report
}

// sync goes through the motions of a write, and changes nothing.
func (r Request) sync(fd int, writable bool) error {
	if writable {
		// Before it finds that there is no such attribute, the kernel waits for a frozen filesystem and
		// starts a transaction. On some kernels nothing else shows that an ext4 journal has been aborted.
		if err := errno(syscall.Removexattr(r.Folder, "user.nodefit-absent")); err == syscall.EROFS || err == syscall.EIO {
			return err
		}
	}
	return syscall.Fsync(fd)
}

// measure fills in the numbers. writable says that the folder's mount is meant for writing.
func (r *Report) measure(fd int) (writable bool, err error) {
	var file syscall.Stat_t
	if err := syscall.Fstat(fd, &file); err != nil {
		return false, err
	}
	var fs syscall.Statfs_t
	if err := syscall.Fstatfs(fd, &fs); err != nil {
		return false, err
	}
	unit := uint64(fs.Frsize)
	r.Device, r.Inodes, r.FreeInodes = file.Dev, fs.Files, fs.Ffree
	r.Bytes, r.FreeBytes = (fs.Blocks-fs.Bfree+fs.Bavail)*unit, fs.Bavail*unit
	return fs.Flags&syscall.MS_RDONLY == 0, nil
}

// write writes and syncs one block of a file that is unlinked as soon as it is open.
func write(name string) error {
	_ = syscall.Unlink(name)
	fd, err := syscall.Open(name, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_EXCL|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	_ = syscall.Unlink(name)
	if _, err := syscall.Write(fd, make([]byte, 4096)); err != nil {
		return err
	}
	return syscall.Fsync(fd)
}

func errno(err error) syscall.Errno {
	number, _ := err.(syscall.Errno) //nolint:errorlint // package syscall returns nothing else, and errors must not be imported
	return number
}
