package devices

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
)

// forgetTime is how long a resource that is no longer offered may stay in the Node's capacity: the
// kubelet keeps it for five minutes, and then has to write the Node.
const forgetTime = 6 * time.Minute

var (
	// expected holds the families that have been offered, and whether that was by a DRA driver.
	expected = probes.Memory[map[family]bool]{Key: "expected", Lifetime: probes.UntilAcknowledged}
	// noticed holds the families that have ever been expected. The kubelet leaves a plugin's resource
	// on the Node for ever, at zero. That tells a new agent of the plugin, and must not undo an acknowledgement.
	noticed = probes.Memory[[]family]{Key: "noticed", Lifetime: probes.Always}
	// started holds the families that have been offered in this boot.
	started = probes.Memory[[]family]{Key: "started", Lifetime: probes.ThisBoot}
	// emptySince holds, for each family or resource of which nothing is offered, the uptime at which that was first seen.
	emptySince = probes.Memory[map[string]time.Duration]{Key: "emptySince", Lifetime: probes.ThisBoot}
	// wholeIDs holds each resource's IDs from when none was withdrawn.
	wholeIDs = probes.Memory[map[string][]string]{Key: "ids", Lifetime: probes.ThisBoot}
	// listed holds the most physical devices that each DRA driver has listed.
	listed = probes.Memory[map[string][]string]{Key: "listed", Lifetime: probes.UntilAcknowledged}
)

// An offer is what the kubelet and the DRA drivers say of one family.
type offer struct {
	// known counts the devices, and offered those of them that pods can have.
	known, offered int64
	byDRA          bool
}

// A judgement holds what the steps of one check share.
type judgement struct {
	facts
	res    *probes.Result
	req    probes.Request
	config Config
	offers map[family]offer
	// wasEmpty is emptySince as the last check left it, and empty as this one will.
	wasEmpty, empty map[string]time.Duration
}

func judge(res *probes.Result, f facts, config Config, req probes.Request) error {
	j := judgement{facts: f, res: res, req: req, config: config, wasEmpty: emptySince.Recall(req), empty: map[string]time.Duration{}}
	j.countOffers()
	families := j.updateExpected()
	for kind := range f.onBus {
		if _, isExpected := families[kind]; !isExpected && f.draErr == nil {
			res.Add(neverOffered.On(kind.subject(), "no device plugin or DRA driver offers the %s", kind))
		}
	}
	var err error
	for kind, byDRA := range families {
		if byDRA && f.draErr != nil {
			err = fmt.Errorf("read the node's ResourceSlices: %w", f.draErr)
		} else {
			j.judgeFamily(kind)
		}
	}
	if f.draErr != nil && err == nil && len(families)+len(f.onBus) > 0 {
		res.Unread("ResourceSlices", f.draErr)
	}
	j.judgeResources()
	j.judgeDRA()
	emptySince.Store(res, j.empty)
	res.Absent = len(families) == 0
	return err
}

func (j *judgement) countOffers() {
	j.offers = map[family]offer{}
	measure := func(kind family, name string, r probes.Resource, byDRA bool) {
		o := j.offers[kind]
		j.offers[kind] = offer{known: o.known + r.Capacity, offered: o.offered + r.Allocatable, byDRA: o.byDRA || byDRA}
		j.res.Measure(knownMetric, float64(r.Capacity), name)
		j.res.Measure(offeredMetric, float64(r.Allocatable), name)
	}
	for name, r := range j.resources {
		measure(familyOfResource(name), name, r, false)
	}
	drivers := map[string]probes.Resource{}
	for _, d := range j.dra {
		r := drivers[d.Driver]
		r.Capacity++
		if d.Taint == "" {
			r.Allocatable++
		}
		drivers[d.Driver] = r
	}
	for name, r := range drivers {
		measure(familyOfDriver(name), name, r, true)
	}
}

// updateExpected returns the families that should be offered.
func (j *judgement) updateExpected() map[family]bool {
	families, seen, inThisBoot := map[family]bool{}, noticed.Recall(j.req), started.Recall(j.req)
	maps.Copy(families, expected.Recall(j.req))
	for kind, o := range j.offers {
		_, isExpected := families[kind]
		switch {
		case o.offered > 0 || o.byDRA:
			families[kind], inThisBoot = o.byDRA, append(inThisBoot, kind)
		case !isExpected && !slices.Contains(seen, kind) && (o.known > 0 || j.onBus[kind]):
			families[kind] = false
		default:
			continue
		}
		seen = append(seen, kind)
	}
	expected.Store(j.res, families)
	noticed.Store(j.res, sortedSet(seen))
	started.Store(j.res, sortedSet(inThisBoot))
	return families
}

// emptyFor notes that nothing is offered under a name, and returns for how long that has been so.
func (j *judgement) emptyFor(name string) time.Duration {
	j.empty[name] = max(cmp.Or(j.wasEmpty[name], j.uptime), j.req.WorkEnded)
	return j.uptime - j.empty[name]
}

// judgeFamily reports a family of which nothing is offered. One that has not been offered in this boot
// only warns: its plugin may be waiting for this very gate to open.
func (j *judgement) judgeFamily(kind family) {
	o := j.offers[kind]
	if o.offered > 0 || o.byDRA {
		return
	}
	reason, what := noneOffered, "has gone"
	if o.known > 0 {
		what = "has gone, or has withdrawn them all"
	}
	switch {
	case j.emptyFor(string(kind)) < j.config.Grace, j.uptime-j.req.WorkEnded < j.config.StartGrace:
		reason, what = away, "is away"
	case !slices.Contains(started.Recall(j.req), kind) && o.known == 0:
		reason, what = notStarted, "has not been seen to offer them in this boot"
	}
	j.res.Add(reason.On(kind.subject(), "the plugin or DRA driver for the %s %s", kind, what))
}

// judgeResources reports the devices that a plugin has withdrawn while it offers others.
func (j *judgement) judgeResources() {
	whole := map[string][]string{}
	before := wholeIDs.Recall(j.req)
	for name, r := range j.resources {
		kind := familyOfResource(name)
		healthy, named := j.healthy[name]
		if r.Capacity > 0 && len(before[name]) > 0 {
			whole[name] = before[name]
		}
		switch {
		case r.Allocatable >= r.Capacity:
			if len(healthy) > 0 {
				whole[name] = healthy
			}
			continue
		case j.offers[kind].offered == 0:
			continue // judgeFamily has it
		case r.Allocatable == 0 && j.emptyFor(name) < forgetTime:
			continue // the devices may have another name now
		}
		gone := slices.DeleteFunc(slices.Clone(whole[name]), func(id string) bool { return !named || slices.Contains(healthy, id) })
		for _, id := range gone {
			j.res.Add(withdrawn.On(id, "its plugin has withdrawn it from %s", name).About(kind.part()))
		}
		if len(gone) == 0 {
			j.res.Add(withdrawn.On(name, "the kubelet offers %d of the %d that it knows of", r.Allocatable, r.Capacity))
		}
	}
	wholeIDs.Store(j.res, whole)
}

// judgeDRA reports the devices that a driver has tainted, or no longer lists.
func (j *judgement) judgeDRA() {
	now, most := map[string][]string{}, map[string][]string{}
	maps.Copy(most, listed.Recall(j.req))
	for _, d := range j.dra {
		kind, id := familyOfDriver(d.Driver), cmp.Or(d.Address, d.UUID, d.Name)
		if !slices.Contains(now[d.Driver], id) {
			now[d.Driver] = append(now[d.Driver], id)
		}
		if d.Taint != "" {
			f := withdrawn.On(id, "%s has given it the taint %s", d.Driver, d.Taint).About(kind.part())
			f.Confined = true
			j.res.Add(f)
		}
	}
	for driver, ids := range now {
		if len(ids) >= len(most[driver]) {
			most[driver] = slices.Sorted(slices.Values(ids[:min(len(ids), maxIDs)]))
			continue
		}
		gone := slices.DeleteFunc(slices.Clone(most[driver]), func(id string) bool { return slices.Contains(ids, id) })
		if len(gone) > len(most[driver])-len(ids) { // their names have changed too
			j.res.Add(unlisted.On(driver, "it lists %d of the %d devices that it used to", len(ids), len(most[driver])))
			continue
		}
		for _, id := range gone {
			j.res.Add(unlisted.On(id, "%s no longer lists it", driver).About(familyOfDriver(driver).part()))
		}
	}
	listed.Store(j.res, most)
}
