package reporter

import (
	"bufio"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

const (
	// maxScrapes bounds the memory that slow clients can hold.
	maxScrapes = 4
	// pageBuffer makes a few large writes of many small ones, each of which would wake the client.
	pageBuffer = 32 << 10
)

// A metricsPage serves readings to Prometheus. It gives them to the encoder one metric at a time,
// in memory that it reuses. A registry would build the whole page anew, with a dozen allocations
// for each series, and a large host has thousands.
//
// It never compresses: that would cost each node a megabyte of memory to save a few kilobytes.
type metricsPage struct {
	readings func() [][]probes.Reading
	runtime  *prometheus.Registry
	process  processMeter
	scrapes  chan struct{}
}

func newMetricsPage(readings func() [][]probes.Reading) *metricsPage {
	p := &metricsPage{readings: readings, runtime: prometheus.NewRegistry(), scrapes: make(chan struct{}, maxScrapes)}
	p.runtime.MustRegister(collectors.NewGoCollector())
	return p
}

func (p *metricsPage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case p.scrapes <- struct{}{}:
		defer func() { <-p.scrapes }()
	default:
		http.Error(w, "too many clients are reading this page; try again", http.StatusServiceUnavailable)
		return
	}
	format := expfmt.NegotiateAccept(r.Header, expfmt.DefaultAcceptedFormats()...)
	w.Header().Set("Content-Type", string(format))
	w.Header().Set("Vary", "Accept")

	// Writing fails only if the client has gone, and the buffer then drops the rest.
	out := bufio.NewWriterSize(w, pageBuffer)
	defer out.Flush()
	encoder := familyEncoder{encoder: expfmt.NewEncoder(out, format)}
	families, _ := p.runtime.Gather()
	for _, family := range families {
		_ = encoder.encoder.Encode(family)
	}
	encoder.encodeAll("nodefit_", p.readings()...)
	encoder.encodeAll("process_", p.process.measure())
}

// A familyEncoder encodes readings. A family is Prometheus's word for the series of one metric.
type familyEncoder struct {
	encoder expfmt.Encoder
	// series has room for the largest family so far.
	series []*series
}

// A series holds a dto.Metric, and all that it points to.
type series struct {
	metric  dto.Metric
	gauge   dto.Gauge
	counter dto.Counter
	value   float64
	labels  []*label
}

type label struct {
	pair  dto.LabelPair
	value string
}

// encodeAll encodes readings in the order of their names.
func (e *familyEncoder) encodeAll(prefix string, lists ...[]probes.Reading) {
	families := map[string][]*probes.Reading{}
	for _, list := range lists {
		for i, r := range list {
			families[r.Metric.Name] = append(families[r.Metric.Name], &list[i])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(families)) {
		e.encode(prefix+name, families[name])
	}
}

// encode leaves out what would make Prometheus refuse the page: labels that are invalid or are not
// those of the first reading's metric, and a series that is there already.
func (e *familyEncoder) encode(name string, readings []*probes.Reading) {
	declared := readings[0].Metric
	order, valid := labelOrder(declared.Labels)
	if !valid || !model.UTF8Validation.IsValidMetricName(name) {
		return
	}
	kind := dto.MetricType_GAUGE
	if strings.HasSuffix(name, "_total") {
		kind = dto.MetricType_COUNTER
	}
	metrics := make([]*dto.Metric, 0, len(readings))
	for _, r := range readings {
		if len(r.Labels) != len(order) || r.Metric != declared && !slices.Equal(r.Metric.Labels, declared.Labels) {
			continue
		}
		if len(metrics) == len(e.series) {
			e.series = append(e.series, &series{})
		}
		metrics = append(metrics, e.series[len(metrics)].set(r, kind, order))
	}
	slices.SortStableFunc(metrics, compareLabels)
	metrics = slices.CompactFunc(metrics, func(a, b *dto.Metric) bool { return compareLabels(a, b) == 0 })
	if len(metrics) > 0 {
		_ = e.encoder.Encode(&dto.MetricFamily{Name: &name, Help: &declared.Help, Type: &kind, Metric: metrics})
	}
}

// labelOrder returns the indexes of labels in the order of their names.
func labelOrder(names []string) (order []int, valid bool) {
	for i, name := range names {
		if !model.UTF8Validation.IsValidLabelName(name) || strings.HasPrefix(name, model.ReservedLabelPrefix) || slices.Contains(names[:i], name) {
			return nil, false
		}
		order = append(order, i)
	}
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(names[a], names[b]) })
	return order, true
}

func (s *series) set(r *probes.Reading, kind dto.MetricType, order []int) *dto.Metric {
	m := &s.metric
	s.value, s.gauge.Value, s.counter.Value = r.Value, &s.value, &s.value
	m.Gauge, m.Counter, m.Label = &s.gauge, nil, m.Label[:0]
	if kind == dto.MetricType_COUNTER {
		m.Gauge, m.Counter = nil, &s.counter
	}
	for n, i := range order {
		if n == len(s.labels) {
			s.labels = append(s.labels, &label{})
		}
		l := s.labels[n]
		l.value, l.pair.Name, l.pair.Value = nodeapi.Clean(r.Labels[i]), &r.Metric.Labels[i], &l.value
		m.Label = append(m.Label, &l.pair)
	}
	return m
}

func compareLabels(a, b *dto.Metric) int {
	return slices.CompareFunc(a.Label, b.Label, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetValue(), b.GetValue()) })
}
