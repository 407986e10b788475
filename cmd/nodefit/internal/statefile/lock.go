package statefile

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Lock waits until no other agent is using the folder, so that two agents on
// one node, as in an upgrade, take turns. The lock is on the folder itself,
// which works on a read-only disk too, and ends with the process or unlock.
func Lock(ctx context.Context, dir string) (unlock func(), err error) {
	_ = os.MkdirAll(dir, 0o700) // if this fails, Open below reports it
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for waited := false; ; waited = true {
		err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return func() { folder.Close() }, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			folder.Close()
			return nil, &os.PathError{Op: "lock", Path: dir, Err: err}
		}
		if !waited {
			slog.Info("another agent is using the state folder; waiting for it to stop", "dir", dir)
		}
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			folder.Close()
			return nil, ctx.Err()
		}
	}
}
