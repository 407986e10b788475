package host

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"sync"
)

// unopenedTarget is for a name that was listed but never opened. A capture stores
// it as a dangling symlink with this target.
const unopenedTarget = "not/recorded"

// A Capture collects what is read through a Host. Its unexported methods do
// nothing on a nil Capture, which is what a Host usually has.
type Capture struct {
	host *Host

	mu      sync.Mutex
	entries map[string]entry // by path, with no symlink in it
	files   map[string]attributes
	errors  map[string]failure
	log     []byte
	logOpen bool
	err     error // the first answer that could not be stored
}

// An entry is a folder, a symlink or else a regular file.
type entry struct {
	folder  bool
	target  string
	content []byte
}

// Capture starts recording. Call it before the Host is shared.
func (h *Host) Capture() *Capture {
	h.capture = &Capture{host: h, entries: map[string]entry{}, files: map[string]attributes{}, errors: map[string]failure{}}
	return h.capture
}

// Save writes what has been read so far as an archive for Replay.
func (c *Capture) Save(w io.Writer) error {
	h := c.host
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return c.err
	}
	described, err := json.MarshalIndent(manifest{
		Version: formatVersion, Time: h.Now().UTC(), LogLag: h.logLag(), Files: c.files, Errors: c.errors,
	}, "", "  ")
	if err != nil {
		return err
	}
	entries := maps.Clone(c.entries)
	entries[uptimePath] = entry{content: fmt.Appendf(nil, "%.6f 0\n", h.Uptime().Seconds())}
	entries[bootIDPath] = entry{content: []byte(h.bootID + "\n")}
	if delete(entries, logPath); c.logOpen {
		entries[logPath] = entry{content: c.log}
	}
	delete(entries, manifestPath)
	return pack(w, append(described, '\n'), entries)
}

// A fileOp is an operation on a path, as capture.json names it.
type fileOp string

const (
	opRead     fileOp = "read"
	opList     fileOp = "list"
	opStat     fileOp = "stat"
	opReadlink fileOp = "readlink"
	opResolve  fileOp = "resolve"
)

// access runs a file operation. Under replay it returns the recorded error
// instead, if there is one. Under capture it records the path and any error.
func access[T any](h *Host, op fileOp, name string, do func() (T, error)) (value T, err error) {
	if h.capture == nil && (h.replay == nil || len(h.replay.Errors) == 0) {
		return do()
	}
	key := string(op) + " " + path.Join("/", name)
	h.capture.recordError(key, unanswered)
	if h.replay != nil && h.replay.Errors[key].Text != "" {
		err = h.replay.Errors[key]
	} else {
		value, err = do()
	}
	h.capture.recordPath(name)
	h.capture.recordError(key, err)
	return value, err
}

// locked runs f under the lock, or does nothing on a nil Capture. f must not
// touch the host, which may hang.
func (c *Capture) locked(f func()) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		f()
	}
}

// recordPath records the folders and symlinks on the way to name, and that it
// exists. It returns where name leads, if anywhere.
func (c *Capture) recordPath(name string) (resolved string) {
	if c == nil {
		return ""
	}
	resolved, _ = c.host.resolve(name, func(step, target string) {
		info, err := os.Lstat(filepath.Join(c.host.root, step))
		c.locked(func() {
			if old, ok := c.entries[step]; err == nil && (!ok || old.target == unopenedTarget) {
				c.entries[step] = entry{folder: info.IsDir(), target: target}
			}
		})
	})
	return resolved
}

// recordContent keeps the longest of several reads of a file. Scans may stop at
// different lines, and the longest includes the others.
func (c *Capture) recordContent(name string, data []byte) {
	if resolved := c.recordPath(name); resolved != "" {
		data = scrub(data)
		c.locked(func() {
			if len(data) >= len(c.entries[resolved].content) {
				c.entries[resolved] = entry{content: data}
			}
		})
	}
}

func (c *Capture) recordListing(dir string, names []string) {
	if resolved := c.recordPath(dir); resolved != "" {
		c.locked(func() {
			for _, name := range names {
				name = path.Join(resolved, name)
				if _, ok := c.entries[name]; !ok {
					c.entries[name] = entry{target: unopenedTarget}
				}
			}
		})
	}
}

func (c *Capture) recordInfo(name string, info fs.FileInfo) {
	c.locked(func() {
		c.files[path.Join("/", name)] = attributes{Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime().UTC()}
	})
}

// recordError stores an operation's error, or clears it. "No such file" is not
// stored, because the file is missing from the capture too.
func (c *Capture) recordError(key string, err error) {
	c.locked(func() {
		failed, _ := errors.AsType[*fs.PathError](err)
		if delete(c.errors, key); err != nil && (failed == nil || failed.Op == "read" || !errors.Is(err, fs.ErrNotExist)) {
			c.errors[key] = failureOf(err)
		}
	})
}

func recordAnswer[T any](c *Capture, name string, value T, err error) {
	c.locked(func() {
		data, err := json.MarshalIndent(answer[T]{value, failureOf(err)}, "", "  ")
		if err != nil && c.err == nil {
			c.err = fmt.Errorf("record %s: %w", answerPath(name), err)
		}
		c.entries[answerPath(name)] = entry{content: scrub(append(data, '\n'))}
	})
}

// recordDevice puts a device's answer in the device's place.
func (c *Capture) recordDevice(device string, data []byte) {
	resolved := c.recordPath(device)
	c.locked(func() {
		if resolved == "" {
			resolved = path.Join("/", device)
		}
		delete(c.entries, answerPath(device))
		c.entries[resolved] = entry{content: bytes.Clone(data)}
	})
}

// recordLog notes that there is a log, and keeps the longest of several readings of it.
func (c *Capture) recordLog(records []byte) {
	c.locked(func() {
		c.logOpen = true
		if len(records) > len(c.log) {
			c.log = records
		}
	})
}
