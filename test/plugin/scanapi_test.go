package plugin

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab/proxy"
)

// scanThroughProxy gives a site with one sound node, and its user's way in through a proxy.
func scanThroughProxy(t *testing.T, name string) (*scanSite, *proxy.Proxy, user) {
	s := newScanSite(t, name)
	s.addNode(t, name, passes)
	direct, err := cluster.User("scanner", name)
	require.NoError(t, err)
	p, access := proxy.New(t, direct)
	return s, p, user(access.Kubeconfig)
}

func createsPod(r *http.Request) bool {
	return proxy.Calls(http.MethodPost, "pods")(r) && !r.URL.Query().Has("dryRun")
}

func TestScanGoesOnWithAPodWhoseCreationGotNoAnswer(t *testing.T) {
	t.Parallel()
	s, p, scanner := scanThroughProxy(t, "scan-unanswered")
	p.Inject(proxy.First(1, createsPod), proxy.LoseAnswer)
	assert.Contains(t, scanner.succeeds(t, s.scan()...), "1 node: 1 ok.")
	assert.Len(t, s.created(t, 1), 1)
	assert.Empty(t, s.pods(t))
}

// An API server that has restarted cannot resume a watch from before that.
func TestScanGoesOnAfterItsWatchHasExpired(t *testing.T) {
	t.Parallel()
	s, p, scanner := scanThroughProxy(t, "scan-expired")
	p.Inject(proxy.First(1, proxy.IsWatch), func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", `+
			`"reason": "Expired", "code": 410, "message": "too old resource version"}}`)
	})
	assert.Contains(t, scanner.succeeds(t, s.scan()...), "1 node: 1 ok.")
}

// Some proxies hold a watch's events back.
func TestScanLooksAtAPodAgainBeforeItGivesUp(t *testing.T) {
	t.Parallel()
	s, p, scanner := scanThroughProxy(t, "scan-unwatched")
	s.addNode(t, "scan-unwatched-hung", hangs)
	p.Inject(proxy.IsWatch, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	got, _ := document[scanReport](t, scanner, 3, "", s.scan("--timeout=8s")...)
	assert.Equal(t, map[string]string{
		"scan-unwatched":      "ok",
		"scan-unwatched-hung": "unscanned TimedOut: after 8s, check was still running",
	}, got.outcomes())
}

func TestScanDoesNotBlameANodeForTheAPIServer(t *testing.T) {
	t.Parallel()
	s, p, scanner := scanThroughProxy(t, "scan-outage")
	answer := func(code int) proxy.Fault {
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(code) }
	}
	for name, c := range map[string]struct {
		requests func(*http.Request) bool
		fault    proxy.Fault
	}{
		"down before the pod":          {createsPod, answer(http.StatusServiceUnavailable)},
		"down after it":                {proxy.IsListOrWatch, answer(http.StatusServiceUnavailable)},
		"login expired before the pod": {createsPod, answer(http.StatusUnauthorized)},
		"login expired after it":       {proxy.IsWatch, answer(http.StatusUnauthorized)},
	} {
		p.Inject(c.requests, c.fault)
		got, _ := document[scanReport](t, scanner, 3, "", s.scan("--timeout=3s")...)
		assert.Regexp(t, "^unscanned RequestFailed: ", got.outcomes()["scan-outage"], name)
		assert.Empty(t, s.pods(t), name)
	}
}
