package agent

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"time"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes/host"
)

const (
	busSocket     = "/run/dbus/system_bus_socket"
	logindName    = "org.freedesktop.login1"
	logindPath    = "/org/freedesktop/login1"
	logindManager = logindName + ".Manager"

	busTimeout = 10 * time.Second
	minRedial  = time.Second
	maxRedial  = 2 * time.Minute
)

// A logindWatcher learns from logind that a shutdown is coming. It holds a delay inhibitor, a
// lock that makes logind wait, so that there is time to taint the Node.
type logindWatcher struct {
	host *host.Host
	// onAnswer is called with whether the host is shutting down. The shutdown waits until it
	// returns.
	onAnswer func(ctx context.Context, down bool)

	inhibitor *os.File
	// lastLogged is the last error that was logged, so that it is not repeated.
	lastLogged string
}

// run keeps reconnecting until ctx ends. Losing the bus does not cancel an announced shutdown,
// because the bus stops in every shutdown.
func (w *logindWatcher) run(ctx context.Context) {
	defer w.release()
	for pause := minRedial; ; pause = min(2*pause, maxRedial) {
		began := time.Now()
		err := w.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		w.logOnce(err)
		if time.Since(began) > maxRedial {
			pause = minRedial
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (w *logindWatcher) logOnce(err error) {
	if err == nil {
		w.lastLogged = ""
	} else if err.Error() != w.lastLogged {
		w.lastLogged = err.Error()
		slog.Info("without logind, a shutdown is gated only if the kubelet tells of it", "err", err)
	}
}

// follow connects to the bus, and returns when that connection ends.
func (w *logindWatcher) follow(ctx context.Context) error {
	connected, disconnect := context.WithCancel(ctx)
	defer disconnect()
	deadline := time.AfterFunc(busTimeout, disconnect)
	conn, signals, err := subscribe(connected, w.host)
	deadline.Stop()
	if err != nil {
		return fmt.Errorf("%s: %w", busSocket, err)
	}
	// Ask logind after each signal, and do not trust its content: any user of the host can send one.
	for open := true; open; _, open = <-signals {
		if err := w.ask(connected, conn.Object(logindName, logindPath)); connected.Err() == nil {
			w.logOnce(err)
		}
	}
	return fmt.Errorf("%s: %w", busSocket, dbus.ErrClosed)
}

// ask passes on what logind says now, and holds the inhibitor unless the host is going down.
func (w *logindWatcher) ask(ctx context.Context, logind dbus.BusObject) error {
	ctx, cancel := context.WithTimeout(ctx, busTimeout)
	defer cancel()
	// The agent starts nothing on the host, logind included.
	const flags = dbus.FlagNoAutoStart
	var down bool
	err := logind.CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", flags, logindManager, "PreparingForShutdown").Store(&down)
	if err != nil {
		return fmt.Errorf("asking logind: %w", err)
	}
	w.onAnswer(ctx, down)
	// Always replace the inhibitor: the old one may belong to a logind that has since restarted.
	old := w.inhibitor
	defer old.Close()
	w.inhibitor = nil
	if down {
		return nil
	}
	var fd dbus.UnixFD
	err = logind.CallWithContext(ctx, logindManager+".Inhibit", flags, "shutdown", "nodefit", "Gating the node, so that it comes back gated", "delay").Store(&fd)
	if err != nil {
		return fmt.Errorf("taking an inhibitor: %w", err)
	}
	w.inhibitor = os.NewFile(uintptr(fd), "inhibitor")
	return nil
}

func (w *logindWatcher) release() { _ = w.inhibitor.Close() } // fails only if there is none

// subscribe returns a connection to the host's system bus, which ends with ctx,
// and the signals of logind, which end with the connection.
func subscribe(ctx context.Context, h *host.Host) (*dbus.Conn, <-chan *dbus.Signal, error) {
	local, err := h.Local(busSocket)
	if err != nil {
		return nil, nil, err
	}
	// godbus receives descriptors only on a socket that it dialled itself, and
	// the host's root can push a path past what a socket address holds.
	socket, err := unix.Open(local, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(socket)
	conn, err := dbus.Connect("unix:path=/proc/self/fd/"+strconv.Itoa(socket),
		dbus.WithContext(ctx), dbus.WithAuth(dbus.AuthExternal(strconv.Itoa(os.Geteuid()))))
	if err != nil {
		return nil, nil, err
	}
	signals := make(chan *dbus.Signal, 16)
	conn.Signal(signals)
	for _, match := range [][]dbus.MatchOption{
		{dbus.WithMatchSender(logindName), dbus.WithMatchMember("PrepareForShutdown")},
		{dbus.WithMatchSender("org.freedesktop.DBus"), dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, logindName)},
	} {
		if err := conn.AddMatchSignalContext(ctx, match...); err != nil {
			return nil, nil, err
		}
	}
	return conn, signals, nil
}
