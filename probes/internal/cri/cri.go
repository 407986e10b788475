// Package cri finds the container runtime and asks how it is. It only ever
// calls Version, Status, ListPodSandbox and PodSandboxStatus, which change nothing.
package cri

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/dial"
	"nodefit.io/nodefit/probes/internal/kubelet"
)

const timeout = 5 * time.Second

// Reach says how far asking the runtime got.
type Reach string

const (
	Answered Reach = "answered"
	// Down means that the runtime is at fault for not answering.
	Down Reach = "down"
	// Hidden means that the agent cannot reach the runtime: a mount or privilege is
	// missing, or the socket is in an unusual place.
	Hidden Reach = "hidden"
)

// Status is what the runtime says about itself, as a capture records it.
type Status struct {
	Reach Reach `json:"reach"`
	// Socket is the one that was asked. If there was none to ask, it is the one that the kubelet names, if any.
	Socket string `json:"socket,omitempty"`
	// Problem says why there was no answer.
	Problem string `json:"problem,omitempty"`
	// Runtime and Network are RuntimeReady and NetworkReady; nil if not reported.
	Runtime *Condition `json:"runtime,omitempty"`
	Network *Condition `json:"network,omitempty"`
	// Setup is from the last answer, even if there was none now.
	Setup Setup `json:"setup,omitzero"`
}

// A Condition is one of the runtime's conditions.
type Condition struct {
	Ready   bool   `json:"ready"`
	Message string `json:"message,omitempty"`
}

// A Client remembers from one check to the next where the runtime is. It holds
// no connection, and its calls must not overlap.
type Client struct {
	host       *host.Host
	configured string // the socket from the config, if any

	socket     string    // that last answered
	socketMade time.Time // changes when the runtime restarts
	setup      Setup
}

// New returns a client for the given socket, or if that is empty for the one it finds.
func New(h *host.Host, socket string) *Client {
	socket, _ = dial.SocketPath(socket)
	return &Client{host: h, configured: socket}
}

// Sockets lists where the runtime usually is, for watching.
func (c *Client) Sockets(layout kubelet.Layout) []string {
	if c.configured != "" {
		return []string{c.configured}
	}
	return layout.Runtime.Sockets
}

// Status asks the runtime. known is the socket that last answered, if any. A
// missing socket counts as Down only if it is that one, or the configured one.
// The error is only ever about a capture, as from host.Ask.
func (c *Client) Status(ctx context.Context, layout kubelet.Layout, known string) (Status, error) {
	return host.Ask(c.host, "cri", func() (Status, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		s := c.find(ctx, layout, known)
		s.Setup = c.setup
		return s, nil
	})
}

func (c *Client) find(ctx context.Context, layout kubelet.Layout, known string) Status {
	if c.configured != "" {
		return c.try(ctx, c.configured, true)
	}
	best := Status{Reach: Hidden, Problem: "no container runtime's socket is in any of the usual places"}
	var tried []string
	answers := func(socket string, expected bool) bool {
		if socket == "" || slices.Contains(tried, socket) || !expected && !c.host.Exists(socket) {
			return false
		}
		tried = append(tried, socket)
		// Of several that do not answer, the first is the likeliest to be the kubelet's.
		if s := c.try(ctx, socket, expected); s.Reach == Answered || len(tried) == 1 {
			best = s
		}
		return best.Reach == Answered
	}
	if answers(c.socket, true) {
		return best
	}
	settings, _, err := layout.Settings(c.host)
	named := settings.RuntimeSocket()
	candidates := slices.Concat([]string{named}, layout.Runtime.Sockets)
	// A known socket that is no candidate was some other runtime's, unless the kubelet's settings
	// would have named it.
	if (slices.Contains(candidates, known) || err != nil) && answers(known, true) {
		return best
	}
	best.Socket = cmp.Or(best.Socket, named)
	for _, socket := range candidates {
		if answers(socket, false) {
			break
		}
	}
	return best
}

func (c *Client) try(ctx context.Context, socket string, expected bool) Status {
	var made time.Time
	if info, err := c.host.Stat(socket); err == nil {
		made = info.ModTime()
	}
	restarted := socket != c.socket || !made.Equal(c.socketMade)
	s, err := ask(ctx, c.host, socket, restarted)
	if err == nil {
		if restarted {
			c.socket, c.socketMade, c.setup = socket, made, s.Setup
		}
		s.Reach, s.Socket = Answered, socket
		return s
	}
	s = Status{Reach: Down, Socket: socket, Problem: err.Error()}
	// Docker's containerd has CRI switched off.
	withoutCRI := status.Code(err) == codes.Unimplemented && !expected
	if dial.Hidden(c.host, socket, err) || withoutCRI {
		s.Reach = Hidden
	}
	return s
}

// ValidateSocket checks the setting that names the runtime's socket.
func ValidateSocket(socket string) error {
	if _, ok := dial.SocketPath(socket); !ok && socket != "" {
		return fmt.Errorf("%q is not the absolute path of a socket", socket)
	}
	return nil
}
