package dial

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

func newHost(t *testing.T) (*host.Host, string) {
	n := probetest.New(t, probetest.Files{"run/": "", "var/run": "-> /run"})
	h, err := host.Live(n.Dir)
	require.NoError(t, err)
	return h, n.Dir
}

// listen makes a socket at a path of any length.
func listen(t *testing.T, file string) *net.UnixListener {
	short, err := os.MkdirTemp("", "dial")
	require.NoError(t, err)
	defer os.Remove(short)
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: short + "/s"})
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(t, os.Rename(short+"/s", file))
	return l
}

func checkHealth(ctx context.Context, h *host.Host, address, service string) error {
	_, err := GRPCHealth(ctx, h, address, nil, service)
	return err
}

// clients are the ways to make a request of a socket.
var clients = map[string]func(context.Context, *host.Host, string) error{
	"gRPC": func(ctx context.Context, h *host.Host, socket string) error { return checkHealth(ctx, h, socket, "") },
	"HTTP": func(ctx context.Context, h *host.Host, socket string) error {
		_, err := Get(ctx, h, Request{URL: "http://localhost/?token=secret", Socket: socket})
		return err
	},
}

func TestGRPCReachesALongPathThroughTheHostsSymlinks(t *testing.T) {
	h, root := newHost(t)
	socket := strings.Repeat("long/", 30) + "s.sock"
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listen(t, root+"/run/"+socket)) //nolint:errcheck // ends with Stop
	defer server.Stop()

	require.NoError(t, checkHealth(t.Context(), h, "unix:///var/run/"+socket, ""))
	err := checkHealth(t.Context(), h, "/run/"+socket, "other")
	assert.Equal(t, codes.NotFound, status.Code(err))
	assert.EqualError(t, err, "/run/"+socket+": NotFound: unknown service")
}

func TestGRPCHealthGivesTheStatusOfTheNamedService(t *testing.T) {
	h, root := newHost(t)
	server, service := grpc.NewServer(), health.NewServer()
	service.SetServingStatus("sick", healthpb.HealthCheckResponse_NOT_SERVING)
	healthpb.RegisterHealthServer(server, service)
	go server.Serve(listen(t, root+"/run/s")) //nolint:errcheck // ends with Stop
	defer server.Stop()

	for name, want := range map[string]ServingStatus{"": Serving, "sick": "NOT_SERVING"} {
		got, err := GRPCHealth(t.Context(), h, "/run/s", nil, name)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestAcceptsConnectsAndHangsUp(t *testing.T) {
	h, root := newHost(t)
	l := listen(t, root+"/run/s")
	require.NoError(t, Accepts(t.Context(), h, "/run/s"))
	conn, err := l.Accept()
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	sent, err := io.ReadAll(conn)
	assert.NoError(t, err)
	assert.Empty(t, sent)

	l.Close()
	assert.ErrorIs(t, Accepts(t.Context(), h, "/run/s"), syscall.ECONNREFUSED)
}

func TestErrorsNameOnlyTheHostsPathAndTheCause(t *testing.T) {
	for name, ask := range clients {
		t.Run(name, func(t *testing.T) {
			h, root := newHost(t)
			listen(t, root+"/run/stale").Close()
			rude := listen(t, root+"/run/rude")
			go func() {
				for conn, err := rude.Accept(); err == nil; conn, err = rude.Accept() {
					_, _ = conn.Read(make([]byte, 1))
					conn.Close()
				}
			}()
			assert.EqualError(t, ask(t.Context(), h, "/run/none"), "/run/none: no such file or directory")
			assert.EqualError(t, ask(t.Context(), h, "/run/stale"), "/run/stale: connection refused")
			assert.EqualError(t, ask(t.Context(), h, "/run/rude"), "/run/rude: the connection was closed without an answer")
		})
	}
}

func TestAServerThatHangsIsHungUpOn(t *testing.T) {
	for name, ask := range clients {
		t.Run(name, func(t *testing.T) {
			h, root := newHost(t)
			listen(t, root+"/run/hung")
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			require.ErrorIs(t, ask(ctx, h, "/run/hung"), ErrTimeout)

			ctx, cancel = context.WithCancel(t.Context())
			defer cancel()
			l := listen(t, root+"/run/hung2")
			go ask(ctx, h, "/run/hung2") //nolint:errcheck // only its connection matters
			conn, err := l.Accept()
			require.NoError(t, err)
			defer conn.Close()
			cancel()
			require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
			_, err = io.Copy(io.Discard, conn)
			assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the connection was left open")
		})
	}
}

func TestTheAgentsOwnTroubleHidesAServer(t *testing.T) {
	h, _ := newHost(t)
	for _, tt := range []struct {
		address string
		errno   syscall.Errno
		hidden  bool
	}{
		{"/run/s", syscall.EACCES, true},
		{"/run/s", syscall.EMFILE, true},
		{"/run/s", syscall.ENFILE, true},
		{"127.0.0.1:1", syscall.EPERM, true},
		{"127.0.0.1:1", syscall.ENOMEM, true},
		{"127.0.0.1:1", syscall.ENOBUFS, true},
		{"unix:///unmounted/s", syscall.ENOENT, true},
		{"/run/s", syscall.ENOENT, false},
		{"/run/s", syscall.ECONNREFUSED, false},
		{"/run/s", syscall.EAGAIN, false},
	} {
		err := stableError(t.Context(), tt.address, &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", tt.errno)})
		assert.Equal(t, tt.hidden, Hidden(h, tt.address, err), err)
	}
}

func TestGet(t *testing.T) {
	h, _ := newHost(t)
	mux := http.NewServeMux()
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Host+" "+r.Header.Get("Brief"))
	})
	mux.HandleFunc("/big", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 10*maxBody)) })
	mux.Handle("/here", http.RedirectHandler("/big", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	server := httptest.NewTLSServer(mux)
	defer server.Close()
	mux.Handle("/away", http.RedirectHandler(strings.Replace(server.URL, "127.0.0.1", "localhost", 1)+"/big", http.StatusFound))
	get := func(page string, header http.Header) (Response, error) {
		return Get(t.Context(), h, Request{URL: server.URL + page, Header: header, TLS: &tls.Config{InsecureSkipVerify: true}})
	}

	resp, err := get("/echo", http.Header{"host": {"sensor"}, "brief": {"true"}})
	require.NoError(t, err)
	assert.Equal(t, "sensor true", string(resp.Body))

	resp, err = get("/here", nil)
	require.NoError(t, err)
	assert.Len(t, resp.Body, maxBody)

	resp, err = get("/away", nil)
	require.NoError(t, err)
	assert.Equal(t, http.StatusFound, resp.Status, "a redirect to another host is not followed")

	_, err = get("/loop", nil)
	assert.ErrorContains(t, err, "too many redirects")
}

func TestValidate(t *testing.T) {
	for _, address := range []string{"127.0.0.1:80", "[::1]:65535", "localhost:1", "/run/a", "unix:///run/a", "unix:/run/a"} {
		assert.NoError(t, Validate(address))
	}
	for _, address := range []string{"", "localhost", ":80", "a:0", "a:65536", "a:http", "run/a", "unix://run/a", "token@a:1", "http://user:password@a:1"} {
		assert.EqualError(t, Validate(address), "must be host:port, or the absolute path of a unix socket", address)
	}
}
