package probes

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"nodefit.io/nodefit/probes/host"
)

// A Result is what one check measured. The zero value means healthy.
type Result struct {
	// Absent says that the node has no such thing and none is expected.
	// Evidence from the kernel log still counts.
	Absent   bool
	Findings []Finding
	Counters []Counter
	Repairs  []Repair
	// Inventory replaces the kinds that it names, and leaves the others.
	Inventory Inventory
	// Parts replaces the kinds that it names too. Set one with [Result.ListParts].
	Parts map[string][]Installed
	// Memories replaces the values that it names, and leaves the others. Set one with [Memory.Store].
	Memories Memories
	Features Features
	Readings []Reading
}

// Add records findings.
func (r *Result) Add(findings ...Finding) { r.Findings = append(r.Findings, findings...) }

// Unread names a source that could not be read. One that a capture did not
// record is left out silently. The probe can still read as healthy, so use it only
// for a source that healthy nodes may lack. For any other, return an error.
func (r *Result) Unread(source string, err error) {
	if !errors.Is(err, host.ErrNotRecorded) {
		r.Add(SourceUnreadable.On(source, "%v", err))
	}
}

// A Counter is an error count kept by the host. Each rise is an event that
// raises Finding, subject to its Threshold; a fall is taken for a reset.
type Counter struct {
	Finding Finding
	// Key tells apart counters that share a reason and subject, and a
	// replacement part from its predecessor. Counters are never added together.
	Key   string
	Value uint64
	// Age is how long the host has been counting, and makes the first value
	// seen count as events spread over that time. Leave it zero for a count
	// with a past that does not matter: then only growth counts.
	Age time.Duration
}

// Count records a counter.
func (r *Result) Count(c Counter) { r.Counters = appendDoubling(r.Counters, c) }

// A Repair says that the host shows latched damage to be mended. It clears
// only evidence from before the check began.
type Repair struct {
	Reason  *Reason
	Subject string
}

// An Inventory lists the node's parts by kind, such as "drives". It outlives
// reboots, so names must too. Anything that is not a part belongs in a [Memory].
type Inventory map[string][]string

// Remember stores the parts of one kind.
func (r *Result) Remember(kind string, parts []string) {
	if r.Inventory == nil {
		r.Inventory = Inventory{}
	}
	r.Inventory[kind] = slices.Compact(slices.Sorted(slices.Values(parts)))
}

// Track adds the parts now present to the known ones of their kind, and
// returns those that are gone. They stay known until acknowledged.
func (r *Result) Track(known Inventory, kind string, present []string) (gone []string) {
	for _, part := range known[kind] {
		if !slices.Contains(present, part) {
			gone = append(gone, part)
		}
	}
	r.Remember(kind, slices.Concat(present, gone))
	return gone
}

// Features are label values by key, such as "gpu.count". A key that is left
// out is unknown and keeps its last value. Only an empty value, which confirms
// absence, removes a label. A key that ends in "*" with an empty value confirms
// the absence of every other key that starts that way.
type Features map[string]string

// Declare sets a feature. The agent turns any text into a valid label value.
func (r *Result) Declare(key, value string) {
	if r.Features == nil {
		r.Features = Features{}
	}
	r.Features[key] = value
}

// DeclareInt sets a feature that is a quantity. Zero confirms absence.
func (r *Result) DeclareInt(key string, n int) {
	if n == 0 {
		r.Declare(key, "")
		return
	}
	r.Declare(key, strconv.Itoa(n))
}

// DeclareBool sets a feature that is present as "true" or missing.
func (r *Result) DeclareBool(key string, present bool) {
	if !present {
		r.Declare(key, "")
		return
	}
	r.Declare(key, "true")
}

// DeclareCommon sets a feature to the value that several devices share, or to
// "mixed". No values confirm absence.
func (r *Result) DeclareCommon(key string, values []string) {
	switch distinct := slices.Compact(slices.Clone(values)); len(distinct) {
	case 0:
		r.Declare(key, "")
	case 1:
		r.Declare(key, distinct[0])
	default:
		r.Declare(key, "mixed")
	}
}

// A Metric is one series of readings, declared once.
type Metric struct {
	// Name follows Prometheus conventions, without the "nodefit_" prefix:
	// it starts with the probe's name and ends in a base unit. One that ends in
	// "_total" is a counter, any other a gauge.
	Name   string
	Help   string
	Labels []string
}

// A Reading is one value of a Metric.
type Reading struct {
	Metric *Metric
	Labels []string
	Value  float64
}

// Measure records a reading, with one value for each of the metric's labels.
func (r *Result) Measure(m *Metric, value float64, labels ...string) {
	r.Readings = appendDoubling(r.Readings, Reading{Metric: m, Labels: labels, Value: value})
}

// MeasureBool records a reading of 1 or 0.
func (r *Result) MeasureBool(m *Metric, value bool, labels ...string) {
	if value {
		r.Measure(m, 1, labels...)
		return
	}
	r.Measure(m, 0, labels...)
}

// appendDoubling is append for the lists that hold thousands of entries on a large host. Past a few
// hundred, append grows a list by a quarter at a time, which leaves four times its size in garbage.
func appendDoubling[T any](list []T, entry T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, entry)
}
