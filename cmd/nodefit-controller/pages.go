package main

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/metrics"
	"nodefit.io/nodefit/internal/version"
)

// pageTimeout bounds each step of a request, so that a slow client cannot hold a connection.
const pageTimeout = 10 * time.Second

// servePages serves the HTTP pages for as long as the manager runs, leader or not.
func servePages(mgr manager.Manager, address string, caches *cacheSignal) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	registerOwnMetrics(mgr)
	pages := http.NewServeMux()
	pages.Handle("GET /metrics", promhttp.HandlerFor(metrics.Gatherer(), promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	pages.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	// A replica that waits for the Lease is ready too, or a rolling update could never finish.
	pages.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !caches.filled.Load() {
			http.Error(w, "the Nodes and the agents' pods have not been read yet", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mgr.Add(&manager.Server{
		Name: "pages", Listener: listener, ShutdownTimeout: new(time.Second),
		Server: &http.Server{Handler: pages, ReadTimeout: pageTimeout, WriteTimeout: pageTimeout, IdleTimeout: pageTimeout},
	})
}

func registerOwnMetrics(mgr manager.Manager) {
	metrics.New.NewGauge(prometheus.GaugeOpts{
		Name: "build_info", Help: "1, with the controller's version.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	metrics.New.NewGaugeFunc(prometheus.GaugeOpts{Name: "leader", Help: "1 in the replica that leads, and 0 in the others."}, func() float64 {
		select {
		case <-mgr.Elected():
			return 1
		default:
			return 0
		}
	})
}
