package pcie

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
)

// A kind is a type of PCIe error. The first three are the severities of Advanced Error Reporting
// (AER), as sysfs names them.
type kind string

const (
	correctable kind = "correctable"
	nonFatal    kind = "nonfatal"
	fatal       kind = "fatal"
	contained   kind = "contained"
	unrecovered kind = "unrecovered"
)

// A report is one error on one device. Its finding reads the same whether it
// comes from the log or from a counter.
type report struct {
	kind    kind
	address string
}

func (r report) finding(cfg Config) probes.Finding {
	switch r.kind {
	case correctable:
		return correctedErrors.On(r.address, "%s keeps reporting corrected errors", r.address).Over(cfg.CorrectedErrors)
	case nonFatal:
		return nonFatalError.On(r.address, "%s reported an uncorrected, non-fatal error", r.address)
	case contained:
		return linkContained.On(r.address, "port %s took its link down to contain an error", r.address)
	case unrecovered:
		return recoveryFailed.On(r.address, "a device at or below %s did not recover from an error", r.address)
	default:
		return fatalError.On(r.address, "%s, or a device below it, reported a fatal error", r.address)
	}
}

// A counter is one of a device's AER totals since boot.
type counter struct {
	report
	// received marks a root port's count of the errors that were sent to it.
	received bool
	value    uint64
}

// judge holds against a root port only the errors that it did not attribute to another device.
func (c counter) judge(res *probes.Result, cfg Config, uptime time.Duration, attributed map[string]uint64) {
	key, metric, value := "own", errorsMetric, c.value
	if c.received {
		key, metric = "received", receivedMetric
		value -= min(value, attributed[c.address])
	}
	res.Count(probes.Counter{Finding: c.finding(cfg), Key: key, Value: value, Age: uptime})
	// Hundreds of series that stay at zero would be most of the agent's metrics.
	if c.value > 0 {
		res.Measure(metric, float64(c.value), c.address, string(c.kind))
	}
}

// readCounters returns what it could read, and the first error.
func readCounters(h *host.Host, devices []pci.Device) (counters []counter, first error) {
	counters = make([]counter, 0, 4*len(devices))
	for _, d := range devices {
		var err error
		counters, err = appendCounters(counters, h, d)
		first = cmp.Or(first, err)
	}
	return counters, first
}

func appendCounters(counters []counter, h *host.Host, d pci.Device) (_ []counter, first error) {
	dir := d.Path("")
	h, release := h.Near(dir)
	defer release()
	for _, k := range []kind{correctable, nonFatal, fatal} {
		value, err := readTotal(h, dir+"/aer_dev_"+string(k))
		if err == nil {
			counters = append(counters, counter{report: report{k, d.Address}, value: value})
		} else if !errors.Is(err, fs.ErrNotExist) {
			first = cmp.Or(first, err)
		}
	}
	// After a fatal error the device cannot be asked, so only its root port counts it.
	if value, err := h.Uint(dir + "/aer_rootport_total_err_fatal"); err == nil {
		counters = append(counters, counter{report: report{fatal, d.Address}, received: true, value: value})
	} else if !errors.Is(err, fs.ErrNotExist) {
		first = cmp.Or(first, err)
	}
	return counters, first
}

func readTotal(h *host.Host, name string) (uint64, error) {
	text, err := h.Text(name)
	if err != nil {
		return 0, err
	}
	total, ok := parseTotal(text)
	if !ok {
		return 0, fmt.Errorf("%s has no total", name)
	}
	return total, nil
}

// parseTotal reads a list of counts that ends in a line such as "TOTAL_ERR_COR 2".
func parseTotal(text string) (uint64, bool) {
	_, line, _ := strings.Cut(text, "TOTAL_ERR_")
	line, _, _ = strings.Cut(line, "\n")
	_, number, _ := strings.Cut(line, " ")
	total, err := strconv.ParseUint(number, 10, 64)
	return total, err == nil
}
