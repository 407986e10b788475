package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startServer serves a health page, and an endless one for clients that do not read.
func startServer(t *testing.T) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("/healthz", healthPage(func() error { return nil }))
	mux.Handle("/endless", limitReaders(func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 64<<10))
		}
	}))
	var server sync.WaitGroup
	server.Go(func() { serveHTTP(t.Context(), listener, mux) })
	t.Cleanup(server.Wait)
	return listener.Addr().String()
}

func requireHealthy(t *testing.T, address string) {
	// Less than the server's own timeouts, which would also make room.
	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/healthz", nil)
	require.NoError(t, err)
	response, err := new(http.Transport).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
}

func TestHealthzAnswersWhateverOtherClientsDo(t *testing.T) {
	for name, sent := range map[string]string{
		"send nothing":          "",
		"stay after an answer":  "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n",
		"send half a header":    "GET /healthz HTTP/1.1\r\nHo",
		"send half a body":      "GET /healthz HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nx",
		"never read the answer": "GET /endless HTTP/1.1\r\nHost: x\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			address := startServer(t)
			for range 3 * maxConnections {
				conn, err := net.Dial("tcp", address)
				require.NoError(t, err)
				defer conn.Close()
				_, err = io.WriteString(conn, sent)
				require.NoError(t, err)
			}
			requireHealthy(t, address)
		})
	}
}

func TestTheOldestConnectionsMakeRoom(t *testing.T) {
	address := startServer(t)
	var conns []net.Conn
	for range 2 * maxConnections {
		conn, err := net.Dial("tcp", address)
		require.NoError(t, err)
		defer conn.Close()
		conns = append(conns, conn)
	}
	deadline := time.Now().Add(9 * time.Second)
	for _, conn := range conns[:maxConnections] {
		require.NoError(t, conn.SetReadDeadline(deadline))
		_, err := conn.Read(make([]byte, 1))
		require.Error(t, err)
		require.False(t, errors.Is(err, os.ErrDeadlineExceeded), "it is still open")
	}
}

func TestHealthzAnswersWhileEvictedClientsKeepComingBack(t *testing.T) {
	address := startServer(t)
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	var evictions atomic.Int32
	for range 3 * maxConnections {
		clients.Go(func() {
			for ctx.Err() == nil {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
				if err != nil {
					return
				}
				forget := context.AfterFunc(ctx, func() { conn.Close() })
				_, _ = io.Copy(io.Discard, conn)
				forget()
				conn.Close()
				evictions.Add(1)
			}
		})
	}
	assert.Eventually(t, func() bool { return evictions.Load() > maxConnections }, time.Minute, 10*time.Millisecond)
	for range 3 {
		requireHealthy(t, address)
	}
}
