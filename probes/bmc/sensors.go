package bmc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bougou/go-ipmi/pkg/types"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/ipmi"
)

// The bits of a sensor that has thresholds. The two non-critical ones are left out: many healthy
// machines are past them.
const (
	belowCritical       = 1
	belowNonRecoverable = 2
	aboveCritical       = 4
	aboveNonRecoverable = 5
)

// faultBits are the states that mean a fault, for the sensors that report states of a general kind.
var faultBits = map[types.EventReadingType][]int{
	types.EventReadingTypePredictiveFailure:      {1},
	types.EventReadingTypeLimit:                  {1},
	types.EventReadingTypePerformance:            {1},
	types.EventReadingTypeTransitionSeverity:     {2, 3, 5, 6}, // critical or non-recoverable
	types.EventReadingTypeTransitionAvailability: {6, 8},       // degraded, or wrongly installed
}

const fullyRedundant = 0

// wereNormal lists the temperature sensors that have been within their limits. One that never was
// is more likely broken or unconnected than on fire.
var wereNormal = probes.Memory[[]string]{Key: "wereNormal", Lifetime: probes.UntilAcknowledged}

// A sensor has a subject that no other has.
type sensor struct {
	ipmi.Sensor
	subject string
}

// nameSensors tells apart the sensors of one name, such as each processor's "Temp".
func nameSensors(all []ipmi.Sensor) []sensor {
	uses := map[string]int{"": 1}
	for _, s := range all {
		uses[s.Name]++
	}
	named := make([]sensor, len(all))
	for i, s := range all {
		named[i] = sensor{s, s.Name}
		if uses[s.Name] > 1 {
			named[i].subject = strings.TrimSpace(fmt.Sprintf("%s (sensor %#02x)", s.Name, s.Number))
		}
	}
	return named
}

func (s sensor) isPast(bits ...int) bool {
	return s.Reports == types.EventReadingTypeThreshold && s.Has(bits...)
}

func (s sensor) showsFault() bool { return s.Has(faultBits[s.Reports]...) }

func judgeSensors(res *probes.Result, req probes.Request, sensors []sensor, supplies supplies) {
	normal := wereNormal.Recall(req)
	measured := map[string]bool{}
	for _, s := range sensors {
		if metric := metricOfType[s.Type]; metric != nil && s.Value != nil && !measured[s.subject] {
			measured[s.subject] = true
			res.Measure(metric, *s.Value, s.subject)
		}
		wasNormal := slices.Contains(normal, s.subject)
		if finding := s.judge(wasNormal); finding.Reason != nil {
			if supply, ok := supplies.of(s); ok && finding.Reason != redundancyLost {
				finding.Part = supply.part
			}
			res.Add(finding)
		} else if s.Type == types.SensorTypeTemperature && !wasNormal {
			normal = append(normal, s.subject)
		}
	}
	wereNormal.Store(res, normal)
}

// judge leaves the state of a power supply to [supplies.judge].
func (s sensor) judge(wasNormal bool) probes.Finding {
	switch {
	case s.Reports == types.EventReadingTypeRedundancy:
		if s.Has(1, 2, 3, 4, 5, 6, 7) && !s.Has(fullyRedundant) {
			return redundancyLost.On(s.subject, "it reports that redundancy is lost or degraded")
		}
	case s.Type == types.SensorTypeFan && s.isPast(belowCritical, belowNonRecoverable):
		return fanFailed.On(s.subject, "it has stopped, or is below its critical speed").About(probes.Part{Location: s.Name})
	case s.Type == types.SensorTypeFan && s.showsFault():
		return fanFailed.On(s.subject, "it reports a fault").About(probes.Part{Location: s.Name})
	case s.Type == types.SensorTypeTemperature && s.isPast(aboveNonRecoverable) && wasNormal && !s.isPast(belowCritical, belowNonRecoverable):
		return overheating.On(s.subject, "it is past its non-recoverable limit")
	case s.Type == types.SensorTypeTemperature && (s.isPast(aboveCritical, aboveNonRecoverable) || s.showsFault()):
		return temperatureCritical.On(s.subject, "it is past its critical limit")
	case s.Type == types.SensorTypeVoltage && s.isPast(belowCritical, belowNonRecoverable):
		return voltageCritical.On(s.subject, "it is below its critical limit")
	case s.Type == types.SensorTypeVoltage && s.isPast(aboveCritical, aboveNonRecoverable):
		return voltageCritical.On(s.subject, "it is above its critical limit")
	}
	return probes.Finding{}
}
