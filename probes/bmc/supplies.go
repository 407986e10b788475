package bmc

import (
	"cmp"
	"slices"

	"github.com/bougou/go-ipmi/pkg/types"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/ipmi"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/smbios"
)

// The bits of a power supply's own sensor.
const (
	isPresent = iota
	hasFailed
	predictsFailure
	inputLost
	inputLostOrWrong
	inputWrong
	misconfigured
)

const suppliesKind = "supplies"

// bayLabel finds "PS1" in "PS1 Status", and its number.
var bayLabel = lazy.Regexp(`(?i)(?:^|[^a-z])((?:PSU?|PWS|Power[ _]?Supply)[ _]?(\d+))`)

func bayIn(name string) (label, number string) {
	if m := bayLabel().FindStringSubmatch(name); m != nil {
		return m[1], m[2]
	}
	return "", ""
}

// A supply is one bay, with the sensors that tell its state.
type supply struct {
	subject string
	// number is the one in its label, if any.
	number   string
	instance uint8
	part     probes.Part
	sensors  []sensor
	// ignored says that it raises nothing. It is still listed and counted.
	ignored bool
}

type supplies []supply

func (s supply) has(bits ...int) bool {
	return slices.ContainsFunc(s.sensors, func(sensor sensor) bool {
		return sensor.Reports == types.EventReadingTypeSensorSpecific && sensor.Has(bits...)
	})
}

// isThere goes by the serial number too, since some healthy supplies set no bit at all.
func (s supply) isThere() bool { return s.has(isPresent) || s.part.Serial != "" }

// isIn prefers the number in a name, since some BMCs give every supply the same instance.
func (s supply) isIn(name string, entity, instance uint8) bool {
	if _, number := bayIn(name); number != "" && s.number != "" {
		return number == s.number
	}
	return entity == ipmi.SupplyEntity && instance == s.instance
}

// of returns the supply that a sensor is in.
func (all supplies) of(s sensor) (supply, bool) {
	matching := slices.DeleteFunc(slices.Clone(all), func(supply supply) bool { return !supply.isIn(s.Name, s.Entity, s.Instance) })
	if len(matching) != 1 {
		return supply{}, false
	}
	return matching[0], true
}

func findSupplies(sensors []sensor, nameplates []ipmi.Supply, isIgnored func(sensor) bool) (all supplies) {
	for _, s := range sensors {
		if s.Type != types.SensorTypePowerSupply || s.Reports != types.EventReadingTypeSensorSpecific && faultBits[s.Reports] == nil {
			continue
		}
		i := slices.IndexFunc(all, func(supply supply) bool { return supply.isIn(s.Name, s.Entity, s.Instance) })
		if i < 0 {
			label, number := bayIn(s.Name)
			i, all = len(all), append(all, supply{subject: cmp.Or(label, s.subject), number: number, instance: s.Instance})
			all[i].part = probes.Part{Kind: probes.PartPowerSupply, Location: label}
		}
		all[i].sensors, all[i].ignored = append(all[i].sensors, s), all[i].ignored || isIgnored(s)
	}
	for i, s := range all {
		matching := slices.DeleteFunc(slices.Clone(nameplates), func(n ipmi.Supply) bool { return !s.isIn(n.Name, ipmi.SupplyEntity, n.Instance) })
		if len(matching) == 1 {
			label, _ := bayIn(matching[0].Name)
			part := &all[i].part
			part.Location, part.Model, part.Serial = cmp.Or(part.Location, label), smbios.Filled(matching[0].Model), smbios.Serial(matching[0].Serial)
		}
	}
	return all
}

// judge puts a lost input first: a supply with none often says that it has failed, too.
func (all supplies) judge(res *probes.Result) {
	for _, s := range all {
		switch {
		case s.ignored:
		case s.has(inputLost, inputLostOrWrong):
			res.Add(supplyInputLost.On(s.subject, "it has lost its input").About(s.part))
		case s.has(inputWrong):
			res.Add(supplyInputLost.On(s.subject, "its input is out of range").About(s.part))
		case s.has(hasFailed):
			res.Add(supplyFailed.On(s.subject, "it has failed").About(s.part))
		case s.has(predictsFailure):
			res.Add(supplyFailed.On(s.subject, "it predicts that it will fail").About(s.part))
		case s.has(misconfigured):
			res.Add(supplyInputLost.On(s.subject, "it does not match the other supplies, or the node's needs").About(s.part))
		case slices.ContainsFunc(s.sensors, sensor.showsFault):
			res.Add(supplyFailed.On(s.subject, "it reports a fault").About(s.part))
		}
	}
}

// count lists the supplies, and finds those that have gone. An empty bay looks just like one
// whose supply was pulled, so only a supply that has said that it is present can be missed.
func (all supplies) count(res *probes.Result, req probes.Request, expected int) {
	var present []string
	var parts []probes.Installed
	for _, s := range all {
		if s.has(isPresent) {
			present = append(present, s.subject)
		}
		if s.isThere() {
			parts = append(parts, probes.Installed{Part: s.part, ID: s.subject})
		}
	}
	res.ListParts(probes.PartPowerSupply, parts...)
	if len(all) > 0 {
		res.Measure(suppliesMetric, float64(len(parts)))
	}
	gone, missed := res.Track(req.Known, suppliesKind, present), 0
	for _, s := range all { // not one whose sensor has no reading
		if slices.Contains(gone, s.subject) && !s.ignored && !s.has(hasFailed, inputLost, inputLostOrWrong) {
			res.Add(supplyMissing.On(s.subject, "it was there, and is gone").About(s.part))
			missed++
		}
	}
	if len(parts)+missed < expected {
		res.Add(supplyMissing.On(suppliesKind, "%d of %d expected power supplies are present", len(parts), expected))
	}
}
