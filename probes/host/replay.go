package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"nodefit.io/nodefit/internal/jsonerr"
)

const (
	manifestPath = "/capture.json"
	// formatVersion rises only with a change that older releases would misread.
	formatVersion = 1
)

// manifest is the content of capture.json: the facts that plain files cannot hold.
type manifest struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	// LogLag is how long the host had been suspended.
	LogLag time.Duration `json:"logLag,omitempty"`
	// Files holds what Stat returned, by path.
	Files map[string]attributes `json:"files,omitempty"`
	// Errors holds the calls that failed, by call and path: "read /proc/cpuinfo".
	Errors map[string]failure `json:"errors,omitempty"`
}

type attributes struct {
	Mode     fs.FileMode `json:"mode"`
	Size     int64       `json:"size,omitempty"`
	Modified time.Time   `json:"modified"`
}

// replay is what a replayed host has beyond its files. Its clocks run on from their recorded values.
type replay struct {
	manifest
	opened time.Time
	uptime atomic.Int64 // at the time it was opened
	// unpacked says that the root is our own copy of an archive.
	unpacked bool
}

// Replay opens a captured machine: a folder, or the archive that a Capture wrote.
func Replay(path string) (*Host, error) {
	h, err := openReplay(path)
	if err != nil {
		return nil, fmt.Errorf("replay %s: %w", path, err)
	}
	return h, nil
}

func openReplay(root string) (*Host, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the path
	}
	if !info.IsDir() {
		if root, err = unpack(root); err != nil {
			return nil, err
		}
	}
	h, err := open(root)
	if err != nil {
		return nil, err
	}
	h.replay = &replay{opened: time.Now(), unpacked: !info.IsDir()}
	if err := h.loadReplay(); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// loadReplay reads the files that describe and date a replayed host. Each is optional.
func (h *Host) loadReplay() error {
	data, err := h.ReadFile(manifestPath)
	if err == nil {
		h.replay.manifest, err = parseManifest(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if h.bootID, err = h.Text(bootIDPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if text, err := h.Text(uptimePath); err == nil {
		seconds, _, _ := strings.Cut(text, " ")
		uptime, err := time.ParseDuration(seconds + "s")
		if err != nil || uptime < 0 {
			return fmt.Errorf("%s: %.40q is not a number of seconds", uptimePath, seconds)
		}
		h.replay.uptime.Store(int64(uptime))
	}
	return nil
}

func parseManifest(data []byte) (m manifest, err error) {
	// A newer format may not fit our types, so report its version before any parse error.
	err = jsonerr.Reword(json.Unmarshal(data, &m))
	if m.Version > formatVersion {
		return m, fmt.Errorf("the capture has format version %d and this nodefit reads up to %d: use a newer nodefit", m.Version, formatVersion)
	}
	if err != nil {
		return m, fmt.Errorf("%s: %w", manifestPath, err)
	}
	return m, nil
}

// describe returns what Stat gave on the captured host, where that was recorded.
func (r *replay) describe(name string, info fs.FileInfo) fs.FileInfo {
	if r != nil {
		if recorded, ok := r.Files[path.Join("/", name)]; ok {
			return recordedInfo{info, recorded}
		}
	}
	return info
}

type recordedInfo struct {
	fs.FileInfo
	recorded attributes
}

func (i recordedInfo) Mode() fs.FileMode  { return i.recorded.Mode }
func (i recordedInfo) Size() int64        { return i.recorded.Size }
func (i recordedInfo) ModTime() time.Time { return i.recorded.Modified }
