package lab

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// A Host is a folder for "nodefit run --replay", which can be edited while an
// agent reads it. Names are relative to the folder.
type Host struct {
	Dir string

	mu       sync.Mutex
	booted   time.Time
	sequence int
}

// CreateHost makes dir a host that has been up for an hour, with an empty
// kernel log and no hardware. Other files that are there are kept.
func CreateHost(dir string) (*Host, error) {
	h := &Host{Dir: dir}
	return h, h.boot(time.Hour)
}

// OpenHost takes dir as it is, such as an unpacked capture. The host stays in
// the same boot, and its uptime and kernel log carry on from where they are.
func OpenHost(dir string) (*Host, error) {
	uptime, err := os.ReadFile(filepath.Join(dir, "proc/uptime"))
	if err != nil {
		return nil, err
	}
	var seconds float64
	if _, err := fmt.Sscan(string(uptime), &seconds); err != nil {
		return nil, fmt.Errorf("proc/uptime of %s: %w", dir, err)
	}
	log, err := os.ReadFile(filepath.Join(dir, "dev/kmsg"))
	if err != nil {
		return nil, err
	}
	h := &Host{Dir: dir, booted: time.Now().Add(-time.Duration(seconds * float64(time.Second)))}
	for record := range strings.Lines(string(log)) {
		var priority, sequence int
		if _, err := fmt.Sscanf(record, "%d,%d,", &priority, &sequence); err == nil {
			h.sequence = sequence + 1
		}
	}
	return h, nil
}

// Write replaces a file in one step, and makes the folders above it.
func (h *Host) Write(name, content string) error {
	path := filepath.Join(h.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return replaceFile(path, content, h.Dir)
}

// WriteAll writes several files, by name.
func (h *Host) WriteAll(files map[string]string) error {
	for name, content := range files {
		if err := h.Write(name, content); err != nil {
			return err
		}
	}
	return nil
}

// Remove removes a file, or a folder and all in it.
func (h *Host) Remove(name string) error { return os.RemoveAll(filepath.Join(h.Dir, name)) }

// Log appends a record from the kernel to the log, dated now. The priority runs
// from 0 (emergency) to 7 (debug).
func (h *Host) Log(priority int, text string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	log, err := os.OpenFile(filepath.Join(h.Dir, "dev/kmsg"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	text = strings.NewReplacer(`\`, `\x5c`, "\n", `\x0a`).Replace(text)
	_, err = fmt.Fprintf(log, "%d,%d,%d,-;%s\n", priority, h.sequence, time.Since(h.booted).Microseconds(), text)
	h.sequence++
	return errors.Join(err, log.Close())
}

// BootID returns the id of the host's present boot.
func (h *Host) BootID() (string, error) {
	id, err := os.ReadFile(filepath.Join(h.Dir, "proc/sys/kernel/random/boot_id"))
	return strings.TrimSpace(string(id)), err
}

// Booted returns when the host's present boot began.
func (h *Host) Booted() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.booted
}

// Reboot gives the host a new boot id, an empty log and half a minute of uptime.
// No agent outlives a real reboot: see Agent.Reboot.
func (h *Host) Reboot() error { return h.boot(30 * time.Second) }

func (h *Host) boot(uptime time.Duration) error {
	h.mu.Lock()
	h.booted, h.sequence = time.Now().Add(-uptime), 0
	h.mu.Unlock()
	var id [16]byte
	rand.Read(id[:])
	return errors.Join(
		h.Write("dev/kmsg", ""),
		h.writeUptime(),
		h.Write("proc/sys/kernel/random/boot_id", fmt.Sprintf("%x-%x-%x-%x-%x\n", id[:4], id[4:6], id[6:8], id[8:10], id[10:])),
	)
}

// writeUptime brings proc/uptime up to date. An agent counts on from there, so
// without this, time would run backwards for one that is restarted.
func (h *Host) writeUptime() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.Write("proc/uptime", fmt.Sprintf("%.2f 0.00\n", time.Since(h.booted).Seconds()))
}
