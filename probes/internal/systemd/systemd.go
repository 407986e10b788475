// Package systemd reads the state of the host's units, and tells when it changes.
package systemd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"nodefit.io/nodefit/probes/host"
)

const (
	// bootedDir exists when systemd is the init system: see sd_booted(3).
	bootedDir = "/run/systemd/system"
	// maxAge is how long a reading is reused while no signal reports a change.
	maxAge      = 5 * time.Minute
	readTimeout = 5 * time.Second
)

// ErrNotRunning says that the host's init system is not systemd, or that its
// /run is not mounted.
var ErrNotRunning = errors.New("systemd does not run on this host, or " + bootedDir + " is not mounted")

// A Client follows a fixed set of units. It holds a connection only while Watch runs.
type Client struct {
	host  *host.Host
	names []string

	// watching is true while signals arrive, and changes counts them. Together
	// they say whether the last reading still holds.
	watching atomic.Bool
	changes  atomic.Uint64

	mu   sync.Mutex
	last reading
}

type reading struct {
	units   []Unit
	changes uint64
	at      time.Time
}

// New returns a client for the named units. A name without a type is a service's.
func New(h *host.Host, names ...string) *Client {
	c := &Client{host: h}
	for _, name := range names {
		c.names = append(c.names, FullName(name))
	}
	return c
}

// Units returns the units, in the order of their names. One that does not
// exist is no error: see Unit.Found. A capture records each as
// answers/systemd/NAME.json; where it holds only some, the others do not exist.
func (c *Client) Units(ctx context.Context) ([]Unit, error) {
	read := sync.OnceValues(func() ([]Unit, error) { return c.current(ctx) })
	units := make([]Unit, len(c.names))
	var recorded bool
	var failure error
	for i, name := range c.names {
		unit, err := host.Ask(c.host, path.Join("systemd", name), func() (Unit, error) {
			all, err := read()
			if err != nil {
				return Unit{}, err
			}
			return all[i], nil
		})
		if errors.Is(err, host.ErrNotRecorded) {
			unit.Load = notFound
		} else {
			recorded = true
			if failure == nil {
				failure = err
			}
		}
		unit.Name = name
		units[i] = unit
	}
	switch {
	case errors.Is(failure, fs.ErrNotExist):
		return nil, ErrNotRunning
	case failure != nil:
		return nil, failure
	case !recorded && len(units) > 0:
		return nil, fmt.Errorf("systemd: %w", host.ErrNotRecorded)
	}
	return units, nil
}

// current asks systemd, unless Watch is running and has seen no change since the
// last answer.
func (c *Client) current(ctx context.Context) ([]Unit, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes := c.changes.Load()
	if c.watching.Load() && changes == c.last.changes && time.Since(c.last.at) < maxAge {
		return c.last.units, nil
	}
	if _, err := c.host.Stat(bootedDir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	units, err := c.read(ctx, busSocket)
	if err != nil && ctx.Err() == nil {
		// systemd's own socket works without dbus, for root.
		if direct, directErr := c.read(ctx, privateSocket); directErr == nil {
			units, err = direct, nil
		}
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("systemd does not answer: %w", os.ErrDeadlineExceeded)
		}
		// Not wrapped: a missing socket must not read as a host without systemd.
		return nil, errors.New("cannot ask systemd: " + err.Error())
	}
	c.last = reading{units, changes, time.Now()}
	return units, nil
}

func (c *Client) read(ctx context.Context, socket string) ([]Unit, error) {
	conn, err := sd.NewConnection(func() (*dbus.Conn, error) { return connect(ctx, c.host, socket) })
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	units := make([]Unit, len(c.names))
	for i, name := range c.names {
		if units[i], err = readUnit(ctx, conn, name); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return units, nil
}

var unitTypes = []string{
	".service", ".socket", ".target", ".device", ".mount", ".automount", ".swap", ".timer", ".path", ".slice", ".scope",
}

// FullName adds ".service" to a name without a type, as systemctl does.
func FullName(name string) string {
	if slices.Contains(unitTypes, path.Ext(name)) {
		return name
	}
	return name + ".service"
}

// ValidateName checks a unit's name from the config.
func ValidateName(name string) error {
	const allowed = `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.\@`
	full := FullName(name)
	stem := strings.TrimSuffix(full, path.Ext(full))
	switch {
	case stem == "" || stem[0] == '@' || len(full) > 255 || strings.Trim(full, allowed) != "":
		return fmt.Errorf("%q is not the name of a systemd unit", name)
	case strings.HasSuffix(stem, "@"):
		return fmt.Errorf("%q is a template: name one of its instances", name)
	}
	return nil
}
