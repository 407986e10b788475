// Package host is a probe's only view of the machine: its files, its clocks,
// its kernel log and its events. A Host is live or replayed, and a probe that
// reads only through it works the same on both. It never writes to the host.
//
// A live host is the running machine. A capture is a recording of everything that
// probes read from one, and a replayed host answers from such a recording, or from
// a folder laid out like one.
//
// Paths are the host's own, such as "/sys/class/net". Symlinks, absolute ones
// too, resolve inside the host's root.
//
// Use [Ask] for anything that is not a file, so that a capture records it. Use a
// [Call] for anything that may hang in the kernel, and a [Child] to run a process.
package host

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	bootIDPath = "/proc/sys/kernel/random/boot_id"
	uptimePath = "/proc/uptime"
)

// A Host is one boot of one machine. It is safe for concurrent use.
type Host struct {
	root string
	// rootDir is a live host's root, held open so that no read pays to look it up. A replayed
	// host has none, since a drill may put another folder in its place. The garbage collector
	// closes it, because a check that hangs may go on reading after Close.
	rootDir *os.File
	held    heldFolder // zero unless the Host comes from Near
	bootID  string
	replay  *replay  // nil on a live host
	capture *Capture // nil unless reads are being recorded
}

// Live opens the running machine, whose root folder is mounted at root.
func Live(root string) (*Host, error) {
	h, err := open(root)
	if err != nil {
		return nil, err
	}
	if h.rootDir, err = os.OpenFile(h.root, unix.O_PATH, 0); err != nil {
		return nil, err
	}
	if h.bootID, err = h.Text(bootIDPath); err != nil {
		return nil, fmt.Errorf("host root %s does not hold the host's /proc: %w", root, err)
	}
	return h, nil
}

func open(root string) (*Host, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", root)
	}
	return &Host{root: root}, nil
}

// Close releases what the Host holds.
func (h *Host) Close() error {
	if h.replay != nil && h.replay.unpacked {
		return os.RemoveAll(h.root)
	}
	return nil
}

// Replayed reports whether the host is a capture, in which case nothing live
// may be consulted unless the config names an address.
func (h *Host) Replayed() bool { return h.replay != nil }

// Root is where this process sees the host's root folder, for libraries that
// open paths themselves. What they read is not captured.
func (h *Host) Root() string { return h.root }

// BootID identifies this boot.
func (h *Host) BootID() string { return h.bootID }

// Rebooted reports whether the boot id has changed since the Host was opened,
// which only happens when someone edits a replayed host.
func (h *Host) Rebooted() bool {
	id, err := h.Text(bootIDPath)
	return err == nil && id != "" && id != h.bootID
}

// Uptime is the time since boot, suspend included. Unlike the wall clock, it never jumps.
func (h *Host) Uptime() time.Duration {
	if r := h.replay; r != nil {
		return time.Duration(r.uptime.Load()) + time.Since(r.opened)
	}
	return readClock(unix.CLOCK_BOOTTIME)
}

// Resume moves a replayed host's uptime forward to at least the given one, so
// that it does not run backwards when the agent restarts.
func (h *Host) Resume(uptime time.Duration) {
	if behind := uptime - h.Uptime(); h.replay != nil && behind > 0 {
		h.replay.uptime.Add(int64(behind))
	}
}

// Now is the host's wall clock.
func (h *Host) Now() time.Time {
	if r := h.replay; r != nil && !r.Time.IsZero() {
		return r.Time.Add(time.Since(r.opened))
	}
	return time.Now()
}

// logLag is how far the kernel log's clock, which stops in suspend, is behind Uptime.
func (h *Host) logLag() time.Duration {
	if h.replay != nil {
		return h.replay.LogLag
	}
	return max(0, h.Uptime()-readClock(unix.CLOCK_MONOTONIC))
}

func readClock(id int32) time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(id, &ts) // fails only for a clock that does not exist
	return time.Duration(ts.Nano())
}
