package reporter

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
)

func pageOf(r probes.Result) *metricsPage {
	return newMetricsPage(func() [][]probes.Reading { return [][]probes.Reading{r.Readings} })
}

func request(page http.Handler, accept expfmt.Format) *httptest.ResponseRecorder {
	r, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	r.Header.Set("Accept", string(accept))
	page.ServeHTTP(response, r)
	return response
}

func TestThePageIsSortedAndHoldsNothingThatPrometheusWouldRefuse(t *testing.T) {
	var r probes.Result
	errs, heat := metric("errors_total", "Errors.", "slot", "kind"), metric("heat", "Heat.", "slot")
	r.Measure(heat, 41.5, "a \"b\"\n\xff")
	r.Measure(errs, 1, "2", "soft")
	r.Measure(errs, 2, "1", "soft")
	r.Measure(errs, 3, "3", "hard")
	r.Measure(errs, 4, "1", "soft\n") // the same series, once it has been cleaned
	r.Measure(errs, 5, "too few")
	r.Measure(metric("errors_total", "Errors.", "slot", "kind"), 6, "4", "soft")
	r.Measure(metric("errors_total", "Errors.", "other", "labels"), 7, "5", "soft")
	r.Measure(metric("twice", "Twice.", "slot", "slot"), 8, "1", "2")
	r.Measure(metric("reserved", "Reserved.", "__name__"), 9, "up")
	r.Measure(metric("unlabelled", "Unlabelled.", "slot"), 10)
	r.Measure(metric("plain", "Plain."), 11)

	var own strings.Builder
	for line := range strings.Lines(request(pageOf(r), "").Body.String()) {
		if strings.Contains(line, "nodefit_") {
			own.WriteString(line)
		}
	}
	assert.Equal(t, `# HELP nodefit_errors_total Errors.
# TYPE nodefit_errors_total counter
nodefit_errors_total{kind="hard",slot="3"} 3
nodefit_errors_total{kind="soft",slot="1"} 2
nodefit_errors_total{kind="soft",slot="2"} 1
nodefit_errors_total{kind="soft",slot="4"} 6
# HELP nodefit_heat Heat.
# TYPE nodefit_heat gauge
nodefit_heat{slot="a \"b\" ?"} 41.5
# HELP nodefit_plain Plain.
# TYPE nodefit_plain gauge
nodefit_plain 11
`, own.String())
}

func TestThePageHasTheUsualMetricsOfAGoProgramInEitherFormat(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	usual, err := registry.Gather()
	require.NoError(t, err)

	page := pageOf(probes.Result{})
	for _, kind := range []expfmt.FormatType{expfmt.TypeTextPlain, expfmt.TypeProtoDelim} {
		response := request(page, expfmt.NewFormat(kind))
		format := expfmt.ResponseFormat(response.Header())
		require.Equal(t, kind, format.FormatType())
		got := map[string]*dto.MetricFamily{}
		for decoder := expfmt.NewDecoder(response.Body, format); ; {
			family := &dto.MetricFamily{}
			if err := decoder.Decode(family); err != nil {
				require.ErrorIs(t, err, io.EOF)
				break
			}
			got[family.GetName()] = family
		}
		require.Len(t, got, len(usual))
		for _, want := range usual {
			name := want.GetName()
			require.Contains(t, got, name)
			assert.Equal(t, want.GetHelp(), got[name].GetHelp(), name)
			assert.Equal(t, want.GetType(), got[name].GetType(), name)
			if strings.HasPrefix(name, "process_") && (strings.Contains(name, "max") || strings.Contains(name, "start")) {
				assert.InDelta(t, want.Metric[0].GetGauge().GetValue(), got[name].Metric[0].GetGauge().GetValue(), 1, name)
			}
		}
	}
}

func TestOnlyAFewScrapesRunAtOnce(t *testing.T) {
	entered, leave := make(chan struct{}, maxScrapes+1), make(chan struct{})
	page := newMetricsPage(func() [][]probes.Reading {
		entered <- struct{}{}
		<-leave
		return nil
	})
	var scrapes sync.WaitGroup
	for range maxScrapes {
		scrapes.Go(func() { request(page, "") })
		<-entered
	}
	assert.Equal(t, http.StatusServiceUnavailable, request(page, "").Code)
	close(leave)
	scrapes.Wait()
	assert.Equal(t, http.StatusOK, request(page, "").Code)
}

func BenchmarkScrapeOf5000Series(b *testing.B) {
	var r probes.Result
	for i := range 25 {
		m := metric(fmt.Sprint("metric_", i), "Help.", "device", "port")
		for device := range 200 {
			r.Measure(m, float64(device), fmt.Sprint("nvme", device), "1")
		}
	}
	page, scrape := pageOf(r), httptest.NewRequest(http.MethodGet, "/metrics", nil)
	b.ReportAllocs()
	for b.Loop() {
		page.ServeHTTP(&httptest.ResponseRecorder{}, scrape) // with no Body, it keeps nothing
	}
}
