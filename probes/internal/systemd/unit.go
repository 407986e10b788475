package systemd

import (
	"context"
	"errors"
	"path"
	"strings"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const notFound = "not-found"

// A Unit is the state of one unit, in systemd's own words.
type Unit struct {
	Name string `json:"-"`
	// Load is "loaded", "not-found", "masked" and so on.
	Load string `json:"load"`
	// Active is "active", "activating", "failed" and so on, and Sub refines it.
	Active string `json:"active"`
	Sub    string `json:"sub"`
	// Restarts is NRestarts: how often systemd has restarted a service by
	// itself since it was last started on request.
	Restarts uint32 `json:"restarts,omitempty"`
}

// Found reports whether the unit exists. One whose file was removed exists until it stops.
func (u Unit) Found() bool { return u.Load != notFound || u.Running() }

// Running reports whether "systemctl is-active" would succeed.
func (u Unit) Running() bool {
	return u.Active == "active" || u.Active == "reloading" || u.Active == "refreshing"
}

// Stopped reports whether the unit has no process, even if systemd is about to restart it. One that
// is starting or stopping is neither stopped nor running.
func (u Unit) Stopped() bool {
	return u.Active == "inactive" || u.Active == "failed" || strings.HasPrefix(u.Sub, "auto-restart")
}

// State describes the unit for a message, such as "activating (auto-restart)".
func (u Unit) State() string {
	switch {
	case !u.Found():
		return "not installed"
	case u.Load != "loaded" && !u.Running():
		return u.Load
	case u.Sub == u.Active || u.Sub == "":
		return u.Active
	}
	return u.Active + " (" + u.Sub + ")"
}

func readUnit(ctx context.Context, conn *sd.Conn, name string) (Unit, error) {
	// Single properties, because systemd computes a hundred for GetAll.
	text := func(property string) (string, error) {
		p, err := conn.GetUnitPropertyContext(ctx, name, property)
		if err != nil {
			return "", err
		}
		value, _ := p.Value.Value().(string)
		return value, nil
	}
	var u Unit
	var err error
	if u.Load, err = text("LoadState"); err != nil {
		return u, err
	}
	if u.Active, err = text("ActiveState"); err != nil || !u.Found() {
		return u, err
	}
	if u.Sub, err = text("SubState"); err != nil || path.Ext(name) != ".service" {
		return u, err
	}
	p, err := conn.GetServicePropertyContext(ctx, name, "NRestarts")
	if e, ok := errors.AsType[dbus.Error](err); ok && e.Name == "org.freedesktop.DBus.Error.UnknownProperty" {
		return u, nil // before systemd 235
	}
	if err != nil {
		return u, err
	}
	u.Restarts, _ = p.Value.Value().(uint32)
	return u, nil
}
