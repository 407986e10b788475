package infiniband

import (
	"maps"
	"slices"

	"nodefit.io/nodefit/probes"
)

// A difference is a way in which a port is unlike its siblings.
type difference string

const (
	isInactive difference = "inactive"
	isSlow     difference = "slow"
)

// A comparison needs no past, so its finding would come straight back after an acknowledgement. To
// prevent that, each is stored twice. An acknowledgement removes one copy, and so a difference that
// is only in the other has been accepted. It stays so until the port has been like its siblings.
var (
	allDifferences      = probes.Memory[[]string]{Key: "differences", Lifetime: probes.Always}
	reportedDifferences = probes.Memory[[]string]{Key: "reported", Lifetime: probes.UntilAcknowledged}
)

// differences holds those of the ports that have not been like their siblings since. The value says
// whether it has been accepted.
type differences map[string]bool

func differenceKey(id string, d difference) string { return id + " " + string(d) }

func recallDifferences(req probes.Request) differences {
	all := differences{}
	reported := reportedDifferences.Recall(req)
	for _, key := range allDifferences.Recall(req) {
		all[key] = !slices.Contains(reported, key)
	}
	return all
}

// report notes a difference, and returns whether it needs a finding. While the ports are settling,
// only one that was reported before does.
func (all differences) report(id string, d difference, settling bool) bool {
	key := differenceKey(id, d)
	accepted, known := all[key]
	if accepted || settling && !known {
		return false
	}
	all[key] = false
	return true
}

func (all differences) forgetMended(c comparison, f family) {
	for _, s := range f.ports {
		if s.active() {
			delete(all, differenceKey(s.id, isInactive))
		}
	}
	// The first port to come up is as fast as the only active one, itself. That mends nothing.
	if 2*len(c.good) > len(f.withoutSpares()) {
		for _, s := range c.good {
			delete(all, differenceKey(s.id, isSlow))
		}
	}
}

func (all differences) store(res *probes.Result) {
	keys := slices.Sorted(maps.Keys(all))
	allDifferences.Store(res, keys)
	reportedDifferences.Store(res, slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return all[key] }))
}
