package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/version"
)

const (
	// stuckAfter is how long the loop may go without a step before the agent should be
	// restarted.
	stuckAfter = 4 * idleStepInterval
	// maxStatusReaders bounds the copies of a page that slow clients can hold in memory.
	maxStatusReaders = 8
)

func (a *agent) serve(ctx context.Context, listener net.Listener) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", a.metrics.Handler())
	mux.Handle("GET /healthz", healthPage(a.alive))
	mux.Handle("GET /readyz", healthPage(a.ready))
	mux.Handle("GET /status", limitReaders(a.serveStatus))
	mux.Handle("GET /history", limitReaders(a.serveHistory))
	serveHTTP(ctx, listener, mux)
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   30 * time.Second,
		MaxHeaderBytes: 16 << 10,
	}
	// With one request for each connection, no client holds one while it is idle, and none can
	// send requests faster than the listener accepts connections.
	server.SetKeepAlivesEnabled(false)
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(&evictingListener{Listener: listener}); !errors.Is(err, http.ErrServerClosed) {
		slog.Error("the HTTP server has stopped", "err", err)
	}
}

func limitReaders(page http.HandlerFunc) http.HandlerFunc {
	readers := make(chan struct{}, maxStatusReaders)
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case readers <- struct{}{}:
			defer func() { <-readers }()
			page(w, r)
		default:
			http.Error(w, "too many clients are reading this page; try again", http.StatusServiceUnavailable)
		}
	}
}

func healthPage(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, nodeapi.Clean(err.Error()), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// alive is /healthz. It does not depend on any probe: restarting the agent does not repair a
// node, and would hide the fault.
func (a *agent) alive() error {
	if idle := time.Since(a.lastStep.Load().at); idle > stuckAfter {
		return fmt.Errorf("the loop has not turned for %v", idle.Round(time.Second))
	}
	return nil
}

// ready is /readyz. It fails unless the agent is measuring and publishing, so that a rollout
// stops at an agent that cannot.
func (a *agent) ready() error {
	if t := a.lastStep.Load(); t.plan != nil && t.plan.Summary == nil {
		return t.configErr
	}
	return errors.Join(a.alive(), a.Reporter.Status().Err)
}

// status is the body of /status.
type status struct {
	nodeapi.Summary
	Labels map[string]string `json:"labels"`
	// SyncError says why the Node may not show all this.
	SyncError string `json:"syncError,omitempty"`
	// Unwritten are the entries that are denied, contested, or someone else's.
	Unwritten []string `json:"unwritten,omitempty"`
}

func (a *agent) serveStatus(w http.ResponseWriter, _ *http.Request) {
	t, written := a.lastStep.Load(), a.Reporter.Status()
	page := status{Unwritten: slices.Concat(written.Denied, written.Contested, written.Conflicts)}
	if t.plan != nil && t.plan.Summary != nil {
		page.Summary, page.Labels = *t.plan.Summary, t.plan.Labels
		page.At, page.Gates = nodeapi.SecondsOf(t.plan.Uptime), slices.Clone(page.Gates)
	}
	page.Version, page.Agent, page.RateLimited = nodeapi.SummaryVersion, version.String(), written.RateLimited
	for i, g := range page.Gates {
		page.Gates[i].Withheld, page.Gates[i].Limit = written.Withheld[g.Name], written.Limits[g.Name]
		if g.Devices != nil {
			page.Gates[i].Devices = cmp.Or(written.Devices[g.Name], g.Devices)
		}
	}
	if t.configErr != nil {
		page.ConfigError = nodeapi.Clean(t.configErr.Error())
	}
	if written.Err != nil {
		page.SyncError = nodeapi.Clean(written.Err.Error())
	}
	writeJSON(w, page)
}

func writeJSON[T any](w http.ResponseWriter, page T) {
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(page) // fails only if the client has gone
}
