package statefile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Two agents on one node, as in an upgrade, take turns. Each takes two locks, which end when
// they are closed or the process does.

// ErrInUse says that another agent holds a lock.
var ErrInUse = errors.New("another agent is using the state folder")

// lockFolder takes the lock that every release takes. It is on the folder itself, which works on
// a read-only disk too.
func lockFolder(dir string) (io.Closer, error) {
	_ = os.MkdirAll(dir, 0o700) // if this fails, Open below reports it
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		folder.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, ErrInUse
		}
		return nil, &os.PathError{Op: "lock", Path: dir, Err: err}
	}
	return folder, nil
}

// lockName takes a lock that needs no disk, and so works while the folder hangs: the name of an
// abstract socket. It reaches the agents that share a network namespace.
func lockName(dir, node string) (io.Closer, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	socket, err := net.ListenPacket("unixgram", fmt.Sprintf("@nodefit-%x", sha256.Sum256([]byte(node+" "+dir))))
	if errors.Is(err, unix.EADDRINUSE) {
		return nil, ErrInUse
	}
	return socket, err
}
