package bmc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/types"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/ipmi"
	"nodefit.io/nodefit/probes/internal/smbios"
)

var (
	// caughtUp is set once the log has been read to its end. Later entries are of this boot,
	// whatever the BMC's clock says.
	caughtUp = probes.Memory[bool]{Key: "caughtUp", Lifetime: probes.ThisBoot}
	// earlierModules holds the serial number in each slot as of that reading. An entry from before
	// this boot is about that module, and not about one that has replaced it since.
	earlierModules = probes.Memory[map[string]string]{Key: "modules", Lifetime: probes.Always}
)

// The offsets of a memory sensor's events.
const (
	eccCorrected    = 0
	eccUncorrected  = 1
	eccLimitReached = 5
)

// faultOffsets are the events of other kinds that warn, by the type of their sensor.
var faultOffsets = map[types.SensorType][]uint8{
	types.SensorTypeProcessor:         {0, 1, 2, 3, 4, 5, 8, 11}, // internal error, thermal trip, failed start, disabled, machine check
	types.SensorTypeMemory:            {2, 3, 4, 7, 10},          // parity, failed scrub, disabled, misconfigured, too hot
	types.SensorTypeDriveSlot:         {1, 2, 5, 6},              // fault, predicted failure, array critical or failed
	types.SensorTypeCriticalInterrupt: {4, 5, 8, 9, 10},          // PCI parity or system error, fatal bus error or NMI
}

// An event is an entry that asserts something.
type event struct {
	*types.SELStandard
	entry  ipmi.Entry
	offset uint8
	// sensor is the subject of the sensor that logged it, and sensorName its name if it has one.
	sensor, sensorName string
	age                time.Duration
	beforeBoot         bool
}

func (p *probe) judgeLog(res *probes.Result, req probes.Request, reading ipmi.Reading, sensors []sensor) {
	log, uptime := *reading.Log, p.host.Uptime()
	if log.Full {
		res.Add(logFull.On("event log", "it is full"))
	}
	fresh, next := logCursor.Recall(req).advance(log, uptime)
	logCursor.Store(res, next)
	wasCaughtUp, standing := caughtUp.Recall(req), slices.Clone(res.Findings)
	for _, entry := range fresh {
		e, ok := newEvent(entry, sensors)
		if !ok || p.ignores(e.sensorName, e.sensor) {
			continue
		}
		age, known := log.Now.Since(entry.Time())
		e.beforeBoot = !wasCaughtUp && (!known || age > uptime)
		if e.age = max(time.Millisecond, min(age, uptime-time.Second)); e.beforeBoot {
			e.age = max(age, uptime+time.Second)
		}
		for _, f := range p.judgeEvent(e, reading.Maker, req, standing) {
			// The bytes let a person check the decoding, and give the maker all that there is.
			f.Message, f.Age = fmt.Sprintf("%s (entry %s)", f.Message, entry), e.age
			res.Add(f)
		}
	}
	if !log.More {
		caughtUp.Store(res, true)
		if len(p.dimms) > 0 {
			earlierModules.Store(res, serialsBySlot(p.dimms))
		}
	}
}

func serialsBySlot(dimms smbios.DIMMs) map[string]string {
	serials := map[string]string{}
	for _, d := range dimms {
		if d.Serial != "" {
			serials[d.ID] = d.Serial
		}
	}
	return serials
}

func newEvent(entry ipmi.Entry, sensors []sensor) (_ event, ok bool) {
	standard := entry.Event()
	if standard == nil || standard.EventDir == types.EventDirDeassertion {
		return event{}, false
	}
	e := event{SELStandard: standard, entry: entry, offset: standard.EventData.EventData1 & 0x0f}
	e.sensor = fmt.Sprintf("%s sensor %#02x", strings.ToLower(e.SensorType.String()), uint8(e.SensorNumber))
	// The BIOS numbers its sensors for itself, so the type must match too.
	if i := slices.IndexFunc(sensors, func(s sensor) bool { return s.Number == uint8(e.SensorNumber) && s.Type == e.SensorType }); i >= 0 {
		e.sensor, e.sensorName = sensors[i].subject, sensors[i].Name
	}
	return e, true
}

func (e event) is(sensorType types.SensorType, offsets ...uint8) bool {
	return e.SensorType == sensorType && e.EventReadingType == types.EventReadingTypeSensorSpecific && slices.Contains(offsets, e.offset)
}

func (e event) text() string { return cmp.Or(e.EventString(), "a fault") }

// judgeEvent is given the findings that the sensors raise now.
func (p *probe) judgeEvent(e event, maker uint32, req probes.Request, standing []probes.Finding) []probes.Finding {
	// Dell says that corrected errors have passed its limits by a change of severity.
	worsened := e.SensorType == types.SensorTypeMemory && e.EventReadingType == types.EventReadingTypeTransitionSeverity && e.offset >= 1 && e.offset <= 3
	limitReached := worsened && maker == dell || e.is(types.SensorTypeMemory, eccLimitReached) || e.is(types.SensorTypeEventLoggingDisabled, 0)
	isFault := e.is(e.SensorType, faultOffsets[e.SensorType]...)

	if e.SensorType != types.SensorTypeMemory && !limitReached {
		switch {
		case isFault && e.SensorType == types.SensorTypeDriveSlot:
			return []probes.Finding{hardwareEvent.On(e.sensor, "the BMC logged: %s", e.text()).About(probes.Part{Kind: probes.PartDrive})}
		case isFault:
			return []probes.Finding{hardwareEvent.On(e.sensor, "the BMC logged: %s", e.text())}
		case e.isOfPowerOrCooling() && !slices.ContainsFunc(standing, func(f probes.Finding) bool { return strings.Contains(e.sensor, f.Subject) }):
			return []probes.Finding{sensorEvent.On(e.sensor, "the BMC logged: %s", e.text())}
		}
		return nil
	}

	at, stillHere := p.placeOf(e, maker, req)
	var findings []probes.Finding
	switch {
	case !stillHere:
	case limitReached:
		findings = append(findings, correctedMemory.On(at.subject, "its corrected errors have passed the BMC's limit"))
	case e.is(types.SensorTypeMemory, eccCorrected):
		findings = append(findings, correctedMemory.On(at.subject, "the BMC keeps logging corrected errors in it").Over(p.config.CorrectedErrors))
	case e.is(types.SensorTypeMemory, eccUncorrected):
		f := uncorrectedMemory.On(at.subject, "the BMC logged an uncorrected error in it")
		f.NoEscalation = !at.single
		if findings = append(findings, f); e.beforeBoot {
			findings = append(findings, memoryErrorBeforeBoot.On(at.subject, "the BMC logged an uncorrected error in it before this boot"))
		}
	case isFault:
		findings = append(findings, hardwareEvent.On(at.subject, "the BMC logged: %s", e.text()))
	}
	for i := range findings {
		findings[i].Part = at.part
	}
	return findings
}

// isOfPowerOrCooling reports whether the event is one that a sensor's reading would warn of.
func (e event) isOfPowerOrCooling() bool {
	// Each threshold has two offsets, one for each direction in which it is crossed.
	state := uint16(1) << e.offset
	if e.EventReadingType == types.EventReadingTypeThreshold {
		state = 1 << (e.offset / 2)
	}
	s := sensor{Sensor: ipmi.Sensor{Type: e.SensorType, Reports: e.EventReadingType, State: &state}}
	return s.judge(false).Reason != nil || e.is(types.SensorTypePowerSupply, hasFailed, predictsFailure, inputLost, inputLostOrWrong, inputWrong)
}

// placeOf finds the module that an event is about. It may have been moved or taken out since.
func (p *probe) placeOf(e event, maker uint32, req probes.Request) (_ place, stillHere bool) {
	at := locate(e, maker, p.dimms)
	serial := earlierModules.Recall(req)[at.part.Location]
	if !e.beforeBoot || serial == "" || at.part.Serial == "" || serial == at.part.Serial {
		return at, true
	}
	moved, stillHere := p.dimms.Only(func(d smbios.DIMM) bool { return d.Serial == serial })
	return placeIn(moved), stillHere
}
