// Package metrics holds the controller's metrics, and gives them their prefix.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Registerer puts "nodefit_controller_" before the name of each metric that it is given.
var Registerer = prometheus.WrapRegistererWithPrefix("nodefit_controller_", runtimemetrics.Registry)

// New makes a metric and registers it with Registerer.
var New = promauto.With(Registerer)

// Gatherer has our metrics, and controller-runtime's under their usual names.
func Gatherer() prometheus.Gatherer { return runtimemetrics.Registry }
