// Package proxy stands between one agent and the API server, and misbehaves on demand.
package proxy

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"nodefit.io/nodefit/test/lab"
)

// A Proxy passes every request on until it is given a Fault.
type Proxy struct {
	*httptest.Server
	// Forward reaches the API server.
	Forward http.Handler
	fault   atomic.Pointer[Fault]
}

// A Fault handles a request in its own way. It may pass it on to forward.
type Fault func(w http.ResponseWriter, r *http.Request, forward http.Handler)

// New returns a proxy that acts as the given user, and the way in through it.
func New(t *testing.T, user *lab.Access) (*Proxy, *lab.Access) {
	transport, err := rest.TransportFor(user.Config)
	require.NoError(t, err)
	target, err := url.Parse(user.Config.Host)
	require.NoError(t, err)
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{Forward: &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler:  func(w http.ResponseWriter, r *http.Request, _ error) { Drop(w, r, nil) },
	}}
	p.Mend()
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*p.fault.Load())(w, r, p.Forward) }))
	p.EnableHTTP2, p.Config.ErrorLog = true, quiet
	p.StartTLS()
	t.Cleanup(p.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate().Raw})
	return p, WriteAccess(t, &api.Cluster{Server: p.URL, CertificateAuthorityData: authority}, &api.AuthInfo{})
}

// WriteAccess writes a kubeconfig.
func WriteAccess(t *testing.T, cluster *api.Cluster, credentials *api.AuthInfo) *lab.Access {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"lab": cluster},
		AuthInfos:      map[string]*api.AuthInfo{"lab": credentials},
		Contexts:       map[string]*api.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}, path))
	return &lab.Access{Kubeconfig: path}
}

// Inject applies a fault to the requests that match, in place of any earlier one.
func (p *Proxy) Inject(matches func(*http.Request) bool, f Fault) {
	p.fault.Store(new(Fault(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if matches(r) {
			f(w, r, forward)
		} else {
			forward.ServeHTTP(w, r)
		}
	})))
}

// Mend ends the fault.
func (p *Proxy) Mend() { p.Inject(func(*http.Request) bool { return false }, nil) }

// Anything matches every request.
func Anything(*http.Request) bool { return true }

// IsWatch matches a watch.
func IsWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }

// IsWrite matches a request that may change something.
func IsWrite(r *http.Request) bool { return r.Method != http.MethodGet }

// IsListOrWatch matches the requests with which an agent follows its own objects.
func IsListOrWatch(r *http.Request) bool { return r.URL.Query().Has("fieldSelector") }

// Calls matches a method on a resource.
func Calls(method, resource string) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.Method == method && strings.Contains(r.URL.Path, "/"+resource) }
}

// First matches only the first n requests that match.
func First(n int, matches func(*http.Request) bool) func(*http.Request) bool {
	var seen atomic.Int64
	return func(r *http.Request) bool { return matches(r) && seen.Add(1) <= int64(n) }
}

// Drop ends a request with no answer.
func Drop(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// LoseAnswer lets the API server act, and does not tell the agent.
func LoseAnswer(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	forward.ServeHTTP(httptest.NewRecorder(), r)
	Drop(w, r, nil)
}

// Crash kills an agent once the API server has acted, before the agent hears of it.
func Crash(agent *lab.Process) Fault {
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		defer agent.Kill()
		LoseAnswer(w, r, forward)
	}
}

// Forbid answers as RBAC does.
func Forbid(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	http.Error(w, "forbidden", http.StatusForbidden)
}

// Throttle answers as API Priority and Fairness does.
func Throttle(seconds int) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	}
}
