package plugin

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/internal/agentrequest"
	apiclient "nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

// withBrokenWatches returns a client of the real cluster whose every watch gets some HTTP status.
func withBrokenWatches(t *testing.T, status int) *apiclient.Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
	t.Cleanup(server.Close)
	watches, err := kubernetes.NewForConfig(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	return &apiclient.Client{Interface: cluster.Client, Watches: watches}
}

func TestAWatchThatHasExpiredIsMadeUpForByAList(t *testing.T) {
	t.Parallel()
	add(t, healthy("answered").with(func(f fixture) { f.probe("memory").Ack = "seen" }))
	targets := []*agentrequest.Target{{Node: "answered", Probe: nodeapi.Probe{Name: "memory"}}, {Node: "long-gone"}}
	watcher := agentrequest.NewWatcher(withBrokenWatches(t, http.StatusGone), targets, "1")
	failures := watcher.Await(t.Context(), targets, 30*time.Second, agentrequest.Ack("seen").ConfirmedBy)
	assert.NotContains(t, failures, "answered")
	assert.ErrorContains(t, failures["long-gone"], "deleted")
}

func TestAWatchThatFailsIsNotBlamedOnTheAgents(t *testing.T) {
	t.Parallel()
	for status, is := range map[int]func(error) bool{
		http.StatusForbidden:          apierrors.IsForbidden,
		http.StatusServiceUnavailable: apierrors.IsServiceUnavailable,
	} {
		targets := []*agentrequest.Target{{Node: "unseen"}}
		watcher := agentrequest.NewWatcher(withBrokenWatches(t, status), targets, "1")
		failures := watcher.Await(t.Context(), targets, 2*time.Second, agentrequest.Ack("seen").ConfirmedBy)
		assert.True(t, is(failures["unseen"]), "%d gave %v", status, failures)
	}
}
