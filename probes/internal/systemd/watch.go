package systemd

import (
	"context"
	"os"
	"strconv"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/dial"
)

const (
	busSocket     = "/run/dbus/system_bus_socket"
	privateSocket = "/run/systemd/private"

	busName     = "org.freedesktop.systemd1"
	managerPath = "/org/freedesktop/systemd1"
	manager     = busName + ".Manager"

	minRedial = time.Second
	maxRedial = 2 * time.Minute
)

// connect returns a connection that lasts until ctx ends.
func connect(ctx context.Context, h *host.Host, socket string) (*dbus.Conn, error) {
	raw, err := dial.Conn(ctx, h, socket)
	if err != nil {
		return nil, err
	}
	conn, err := dbus.NewConn(raw, dbus.WithContext(ctx))
	if err != nil {
		raw.Close()
		return nil, err
	}
	err = conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))})
	if err == nil && socket == busSocket {
		err = conn.Hello()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Watch calls wake whenever one of the units may have changed, until ctx ends.
// It needs the system bus, and redials when that or systemd restarts.
func (c *Client) Watch(ctx context.Context, wake func()) {
	if c.host.Replayed() {
		c.host.WatchFiles(ctx, wake, "/answers/systemd")
		return
	}
	changed := func() {
		c.changes.Add(1)
		wake()
	}
	for pause := minRedial; len(c.names) > 0; pause = min(2*pause, maxRedial) {
		if c.follow(ctx, changed) {
			pause = minRedial
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// follow relays signals for as long as one subscription lasts, and reports whether it had one.
func (c *Client) follow(ctx context.Context, changed func()) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	deadline := time.AfterFunc(readTimeout, cancel)
	signals, err := c.subscribe(ctx)
	if deadline.Stop(); err != nil {
		return false
	}
	changed() // a change before the subscription sent no signal
	c.watching.Store(true)
	defer c.watching.Store(false)
	for signal := range signals { // closed with the connection
		if signal.Name == "org.freedesktop.DBus.NameOwnerChanged" {
			break // a new systemd may not know of our subscription
		}
		changed()
	}
	return true
}

// subscribe asks the bus for the signals of our units alone. go-systemd's own
// subscription takes every unit's, and each pod brings several mounts and scopes.
func (c *Client) subscribe(ctx context.Context) (<-chan *dbus.Signal, error) {
	conn, err := connect(ctx, c.host, busSocket)
	if err != nil {
		return nil, err
	}
	signals := make(chan *dbus.Signal, 16)
	conn.Signal(signals)
	matches := [][]dbus.MatchOption{
		{dbus.WithMatchSender("org.freedesktop.DBus"), dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, busName)},
		{dbus.WithMatchSender(busName), dbus.WithMatchMember("Reloading")},
	}
	for _, name := range c.names {
		// Signals come from a unit's own name, which an alias leads to.
		var id string
		err := conn.Object(busName, unitPath(name)).
			CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, busName+".Unit", "Id").Store(&id)
		if err != nil {
			return nil, err
		}
		matches = append(matches, []dbus.MatchOption{dbus.WithMatchSender(busName), dbus.WithMatchObjectPath(unitPath(id))})
	}
	for _, match := range matches {
		if err := conn.AddMatchSignalContext(ctx, match...); err != nil {
			return nil, err
		}
	}
	return signals, conn.Object(busName, managerPath).CallWithContext(ctx, manager+".Subscribe", 0).Err
}

func unitPath(name string) dbus.ObjectPath {
	return dbus.ObjectPath(managerPath + "/unit/" + sd.PathBusEscape(name))
}
