// This program is nodefit with one more probe, which fails a node while a
// software RAID array lacks members.
package main

import (
	"context"
	"errors"
	"io/fs"

	"nodefit.io/nodefit/cmd/nodefit/app"
	"nodefit.io/nodefit/probes"
)

func main() { app.Main(raid) }

var raid = probes.Definition{
	Name: "raid", Condition: "RAIDReady", Gate: "hardware",
	Reasons: []*probes.Reason{degraded},
	Metrics: []*probes.Metric{missing},
	New:     probes.Using(func(env probes.Env, s settings) probes.Probe { return probe{env, s} }),
}

var degraded = &probes.Reason{
	Name: "ArrayDegraded", Severity: probes.Fail, Action: probes.ActionReplace,
	Meaning: "A RAID array has lost members.",
	Remedy:  "Replace the failed drive and add it to the array.",
}

var missing = &probes.Metric{Name: "raid_missing_members", Help: "Members that an array lacks.", Labels: []string{"array"}}

type settings struct {
	Tolerate uint64 `yaml:"tolerate"` // how many members an array may lack
}

type probe struct {
	probes.Env
	settings
}

func (p probe) Check(context.Context, probes.Request) (res probes.Result, unread error) {
	arrays, err := p.Host.Numbered("/sys/block", "md")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return res, err
	}
	res.Absent = len(arrays) == 0
	for _, array := range arrays {
		lost, err := p.Host.Uint("/sys/block/" + array + "/md/degraded")
		if err == nil {
			res.Measure(missing, float64(lost), array)
		} else if !errors.Is(err, fs.ErrNotExist) { // a stripe has no such file
			unread = err // unknown, unless another array fails
		}
		if lost > p.Tolerate {
			res.Add(degraded.On(array, "%s lacks %d of its members", array, lost))
		}
	}
	return res, unread
}
