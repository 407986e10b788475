package custom

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

const secret = "hunter2"

func listen(t *testing.T, network, address string) net.Listener {
	l, err := net.Listen(network, address)
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func TestEndpoints(t *testing.T) {
	n := probetest.New(t, nil)
	pages := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/sick", http.StatusFound)
		case r.URL.Path == "/hangup":
			panic(http.ErrAbortHandler)
		case r.URL.Path == "/sick":
			http.Error(w, r.URL.String()+r.Header.Get("X-Token"), http.StatusServiceUnavailable)
		case r.URL.Path == "/private" && (r.Header.Get("X-Token") != secret || r.Host != "sensor"):
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	plain, secure := httptest.NewServer(pages), httptest.NewUnstartedServer(pages)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer plain.Close()
	defer secure.Close()
	web := plain.Listener.Addr().String()
	go http.Serve(listen(t, "unix", n.Dir+"/web"), pages) //nolint:errcheck // ends with its listener

	states := health.NewServer()
	states.SetServingStatus("store", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, states)
	defer server.Stop()
	rpc := listen(t, "tcp", "127.0.0.1:0")
	go server.Serve(rpc)                             //nolint:errcheck // ends with Stop
	go server.Serve(listen(t, "unix", n.Dir+"/rpc")) //nolint:errcheck // ends with Stop

	stale := listen(t, "unix", n.Dir+"/stale").(*net.UnixListener)
	stale.SetUnlinkOnClose(false)
	stale.Close()

	withSecrets := func(page string) *httpSettings {
		return &httpSettings{URL: "http://user:" + secret + "@" + web + page + "?key=" + secret, Headers: map[string]string{"x-token": secret, "host": "sensor"}}
	}
	for name, c := range map[string]struct {
		check   Check
		problem string
	}{
		"http":               {Check{HTTP: &httpSettings{URL: plain.URL}}, ""},
		"http with headers":  {Check{HTTP: withSecrets("/private")}, ""},
		"http without":       {Check{HTTP: &httpSettings{URL: plain.URL + "/private"}}, web + ": answers 401 Unauthorized"},
		"http unhealthy":     {Check{HTTP: withSecrets("/sick")}, web + ": answers 503 Service Unavailable"},
		"http redirected":    {Check{HTTP: &httpSettings{URL: plain.URL + "/moved"}}, "503"},
		"http hangs up":      {Check{HTTP: withSecrets("/hangup")}, "closed without an answer"},
		"http on a socket":   {Check{HTTP: &httpSettings{URL: "http://localhost/sick", Socket: "/web"}}, "/web: answers 503"},
		"https self-signed":  {Check{HTTP: &httpSettings{URL: secure.URL}}, ""},
		"https verified":     {Check{HTTP: &httpSettings{URL: secure.URL, Verify: true}}, "certificate"},
		"tcp":                {Check{TCP: &tcpSettings{Address: web}}, ""},
		"tcp on a socket":    {Check{TCP: &tcpSettings{Address: "/web"}}, ""},
		"tcp stale socket":   {Check{TCP: &tcpSettings{Address: "/stale"}}, "/stale: connection refused"},
		"grpc":               {Check{GRPC: &grpcSettings{Address: rpc.Addr().String()}}, ""},
		"grpc on a socket":   {Check{GRPC: &grpcSettings{Address: "unix:///rpc"}}, ""},
		"grpc not serving":   {Check{GRPC: &grpcSettings{Address: "/rpc", Service: "store"}}, "/rpc store: answers NOT_SERVING"},
		"grpc other service": {Check{GRPC: &grpcSettings{Address: "/rpc", Service: "other"}}, "NotFound"},
		"grpc without TLS":   {Check{GRPC: &grpcSettings{Address: "/rpc", TLS: true}}, "/rpc: "},
	} {
		t.Run(name, func(t *testing.T) {
			o := n.Check(build(t, n, c.check))
			require.NoError(t, o.Err)
			if c.problem == "" {
				assert.Equal(t, probetest.OK, o.Status, messages(o))
				return
			}
			require.Equal(t, probetest.Fail, o.Status)
			assert.Contains(t, o.Findings[0].Text(), c.problem)
			assert.False(t, strings.HasPrefix(o.Findings[0].Message, o.Findings[0].Subject), "the subject is said once: %s", o.Findings[0].Text())
			assert.NotContains(t, fmt.Sprint(o.Findings), secret)
		})
	}
}

// nameServer answers each query as edit leaves the reply, unless it returns false.
func nameServer(t *testing.T, edit func(reply *dnsmessage.Message) bool) string {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		packet := make([]byte, 512)
		for {
			n, from, err := conn.ReadFrom(packet)
			var reply dnsmessage.Message
			if err != nil || reply.Unpack(packet[:n]) != nil {
				return
			}
			reply.Response = true
			reply.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: reply.Questions[0].Name}, Body: &dnsmessage.AResource{}}}
			if edit(&reply) {
				packed, _ := reply.Pack()
				_, _ = conn.WriteTo(packed, from)
			}
		}
	}()
	return conn.LocalAddr().String()
}

func TestDNSOutlastsLostAndStrayReplies(t *testing.T) {
	queries := 0
	server := nameServer(t, func(reply *dnsmessage.Message) bool {
		if queries++; queries == 1 {
			reply.ID, reply.RCode = reply.ID+1, dnsmessage.RCodeRefused
		}
		return true
	})
	n := probetest.New(t, nil)
	assert.Equal(t, probetest.OK, n.Check(build(t, n, Check{DNS: &dnsSettings{Server: server, Name: "svc.test"}})).Status)
}

func TestASilentDNSServerFailsEvenForLocalhost(t *testing.T) {
	server := nameServer(t, func(*dnsmessage.Message) bool { return false })
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	result, err := build(t, probetest.New(t, nil), Check{DNS: &dnsSettings{Server: server, Name: "localhost"}}).Check(ctx, probes.Request{})
	require.NoError(t, err)
	require.Len(t, result.Findings, 1)
	assert.Equal(t, "localhost at "+server, result.Findings[0].Subject)
	assert.Equal(t, "no answer: connection timed out", result.Findings[0].Message)
}
