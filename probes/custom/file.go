package custom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"regexp"
	"syscall"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/setting"
)

// fileSettings describe a check that passes when a path on the host exists, and meets the other settings.
type fileSettings struct {
	Path string `yaml:"path"`
	// Matches is a regular expression that some part of the content must match.
	Matches string `yaml:"matches,omitempty"`
	// MaxAge is how long ago the file may last have been modified.
	MaxAge time.Duration `yaml:"maxAge,omitempty"`
	// Absent reverses the check: the path must not exist.
	Absent bool `yaml:"absent,omitempty"`
}

// Validate checks the settings.
func (f *fileSettings) Validate() error {
	if f.MaxAge < 0 {
		return probes.Invalid("maxAge", "must be longer than 0s")
	}
	if f.Absent && (f.Matches != "" || f.MaxAge > 0) {
		return probes.Invalid("absent", "cannot go with matches or maxAge")
	}
	return cmp.Or(setting.Paths("path", f.Path), validPattern("matches", f.Matches))
}

func (*fileSettings) reasons() []probes.Reason { return []probes.Reason{*fileCheckFailed} }

func (f *fileSettings) build(env probes.Env, reasons []*probes.Reason) probes.Probe {
	return &fileCheck{*f, env.Host, reasons[0], regexp.MustCompile(f.Matches)}
}

type fileCheck struct {
	fileSettings
	host    *host.Host
	reason  *probes.Reason
	pattern *regexp.Regexp
}

// fileFacts is all that a capture records of the file, which may hold a secret.
type fileFacts struct {
	Exists   bool      `json:"exists"`
	Matches  bool      `json:"matches"`
	Modified time.Time `json:"modified,omitzero"`
}

func (c *fileCheck) Check(ctx context.Context, _ probes.Request) (probes.Result, error) {
	answer := fmt.Sprintf("custom/file-%08x", crc32.ChecksumIEEE([]byte(c.Path+"\x00"+c.Matches)))
	read := func() (fileFacts, error) { return c.read(ctx) }
	facts, err := host.Ask(c.host, answer, read)
	if errors.Is(err, host.ErrNotRecorded) {
		facts, err = read()
	}
	if err != nil {
		return probes.Result{}, err
	}
	if problem := c.judge(facts, c.host.Now()); problem != "" {
		return found(c.reason.On(c.Path, "%s", problem)), nil
	}
	return probes.Result{}, nil
}

func (c *fileCheck) read(ctx context.Context) (fileFacts, error) {
	info, err := c.host.Stat(c.Path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return fileFacts{}, nil
	}
	if err != nil {
		return fileFacts{}, err
	}
	facts := fileFacts{Exists: true, Matches: true, Modified: info.ModTime()}
	if c.Matches == "" {
		return facts, nil
	}
	file, err := openRegular(c.host, c.Path)
	if err != nil {
		return facts, err
	}
	defer file.Close()
	facts.Matches, err = matchContent(ctx, c.pattern, c.Path, file)
	return facts, err
}

func (f *fileSettings) judge(facts fileFacts, now time.Time) (problem string) {
	switch {
	case f.Absent && facts.Exists:
		return "exists"
	case f.Absent:
		return ""
	case !facts.Exists:
		return "does not exist"
	case !facts.Matches:
		return fmt.Sprintf("does not match %#q", f.Matches)
	case f.MaxAge > 0 && now.Sub(facts.Modified) > f.MaxAge:
		return fmt.Sprintf("has not been modified for more than %v", f.MaxAge)
	}
	return ""
}

// openRegular opens nothing but a regular file, because opening a device can have an effect. For
// example, opening /dev/watchdog starts its timer.
func openRegular(h *host.Host, name string) (*os.File, error) {
	info, err := h.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return h.Open(name)
}
