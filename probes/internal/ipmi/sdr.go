package ipmi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bougou/go-ipmi/pkg/command/storage"
	"github.com/bougou/go-ipmi/pkg/types"

	"nodefit.io/nodefit/internal/contain"
)

const (
	// firstRecord and lastRecord stand for record ids, in the SDR repository and in the log. The
	// last record gives lastRecord as the next one's.
	firstRecord, lastRecord = 0x0000, 0xffff
	// maxRecords ends a list that leads in a circle.
	maxRecords = 2048
	// pieceSize is what every BMC can send in one answer.
	pieceSize = 16
	// ownAddress is the BMC's. Other controllers' sensors are left out: each that is asleep takes seconds.
	ownAddress = 0x20
	// SupplyEntity is the entity of a power supply.
	SupplyEntity = 10
)

// A sensorRecord says how to read one sensor.
type sensorRecord struct {
	Sensor
	lun uint8
	// readable is false for another controller's sensor, and for one that only logs events.
	readable bool
	// convert is nil unless the sensor measures in the usual unit for its type.
	convert func(raw uint8) float64
}

// A repository is the BMC's SDRs. A slow BMC takes a minute to list them, so an update that runs
// out of time carries on from where it was.
type repository struct {
	version  repositoryVersion
	sensors  []sensorRecord
	supplies []*types.SDRFRUDeviceLocator
	// next is the id of the record to read next, and read counts those before it.
	next uint16
	read int
	// inPieces is set once the BMC has refused to send a whole record.
	inPieces bool
}

type repositoryVersion struct {
	records       uint16
	added, erased int64
}

func (r *repository) update(ctx context.Context, c Conn) error {
	var info storage.GetSDRRepoInfoResponse
	if err := exchange(ctx, c, 0, &storage.GetSDRRepoInfoRequest{}, &info); err != nil {
		return err
	}
	if version := (repositoryVersion{info.RecordCount, info.MostRecentAdditionTime.Unix(), info.MostRecentEraseTime.Unix()}); version != r.version {
		*r = repository{version: version, next: firstRecord}
	}
	for ; info.RecordCount > 0 && r.next != lastRecord && r.read < maxRecords; r.read++ {
		record, next, err := r.readRecord(ctx, c)
		if err != nil {
			return err
		}
		// The library may panic on a record that is cut short. One bad record costs only its own sensor.
		_ = contain.Call(func() {
			if sdr, err := types.ParseSDR(record, next); err == nil {
				r.add(sdr)
			}
		})
		if next == r.next {
			next = lastRecord
		}
		r.next = next
	}
	return nil
}

func (r *repository) readRecord(ctx context.Context, c Conn) (record []byte, next uint16, err error) {
	if !r.inPieces {
		var answer storage.GetSDRResponse
		err := exchange(ctx, c, 0, &storage.GetSDRRequest{RecordID: r.next, ReadBytes: 0xff}, &answer)
		_, refused := errors.AsType[refusal](err)
		if whole := answer.RecordData; !refused && (err != nil || len(whole) >= recordSize(whole)) {
			return whole, answer.NextRecordID, err
		}
	}
	// Another program's reservation cancels ours.
	for range 3 {
		if record, next, err = readInPieces(ctx, c, r.next); !refusedWith(err, types.CodeReservationCanceled) {
			break
		}
	}
	r.inPieces = r.inPieces || err == nil
	return record, next, err
}

// recordSize is that of the header, until the start of a record holds one.
func recordSize(start []byte) int {
	if len(start) < types.SDRRecordHeaderSize {
		return types.SDRRecordHeaderSize
	}
	return min(types.SDRRecordHeaderSize+int(start[4]), 0xff) // an offset is one byte
}

func readInPieces(ctx context.Context, c Conn, id uint16) (record []byte, next uint16, err error) {
	var reservation storage.ReserveSDRRepoResponse
	if err := exchange(ctx, c, 0, &storage.ReserveSDRRepoRequest{}, &reservation); err != nil && !refusedWith(err, types.CodeInvalidCommand) {
		return nil, 0, err
	}
	for len(record) < recordSize(record) {
		request := storage.GetSDRRequest{
			ReservationID: reservation.ReservationID, RecordID: id,
			ReadOffset: uint8(len(record)), ReadBytes: uint8(min(pieceSize, recordSize(record)-len(record))),
		}
		var answer storage.GetSDRResponse
		if err := exchange(ctx, c, 0, &request, &answer); err != nil {
			return nil, 0, err
		}
		if next = answer.NextRecordID; len(answer.RecordData) == 0 {
			break
		}
		record = append(record, answer.RecordData...)
	}
	return record, next, nil
}

var usualUnits = map[types.SensorType]types.SensorUnitType{
	types.SensorTypeTemperature: types.SensorUnitType_DegreesC,
	types.SensorTypeVoltage:     types.SensorUnitType_Volts,
	types.SensorTypeFan:         types.SensorUnitType_RPM,
}

func (r *repository) add(sdr *types.SDR) {
	switch {
	case sdr.Full != nil:
		f := sdr.Full
		s := newRecord(f.GeneratorID, Sensor{
			Name: text(f.IDStringTypeLength, f.IDStringBytes), Number: uint8(f.SensorNumber), Type: f.SensorType,
			Reports: f.SensorEventReadingType, Entity: uint8(f.SensorEntityID), Instance: uint8(f.SensorEntityInstance),
		})
		if unit, ok := usualUnits[f.SensorType]; ok && f.SensorUnit.BaseUnit == unit && f.SensorUnit.IsAnalog() && !f.SensorUnit.Percentage {
			s.convert = f.ConvertReading
		}
		r.addSensor(s)
	case sdr.Compact != nil:
		r.addCompact(sdr.Compact)
	case sdr.EventOnly != nil:
		e := sdr.EventOnly
		r.addSensor(sensorRecord{Sensor: Sensor{
			Name: text(e.IDStringTypeLength, e.IDStringBytes), Number: uint8(e.SensorNumber), Type: e.SensorType, Reports: e.SensorEventReadingType,
		}})
	case sdr.FRUDeviceLocator != nil:
		if l := sdr.FRUDeviceLocator; l.FRUEntityID == SupplyEntity && l.IsLogicalFRUDevice && l.DeviceAccessAddress == ownAddress {
			r.supplies = append(r.supplies, l)
		}
	}
}

// addCompact takes a record that may stand for a row of sensors, each with a suffix to its name.
func (r *repository) addCompact(c *types.SDRCompact) {
	const lettered = 1
	for i := range max(c.ShareCount, 1) {
		s := Sensor{
			Name: text(c.IDStringTypeLength, c.IDStringBytes), Number: uint8(c.SensorNumber) + i, Type: c.SensorType,
			Reports: c.SensorEventReadingType, Entity: uint8(c.SensorEntityID), Instance: uint8(c.SensorEntityInstance),
		}
		if c.EntityInstanceSharing {
			s.Instance += i
		}
		if n := int(c.IDStringInstanceModifierOffset + i); c.ShareCount > 1 && c.IDStringInstanceModifierType == lettered && n < 26 {
			s.Name += string(rune('A' + n))
		} else if c.ShareCount > 1 {
			s.Name += fmt.Sprint(n)
		}
		r.addSensor(newRecord(c.GeneratorID, s))
	}
}

func newRecord(owner types.GeneratorID, s Sensor) sensorRecord {
	return sensorRecord{Sensor: s, lun: owner.LUN(), readable: owner.OwnerID() == ownAddress}
}

func (r *repository) addSensor(s sensorRecord) {
	isRepeat := slices.ContainsFunc(r.sensors, func(other sensorRecord) bool { return other.Sensor == s.Sensor && other.lun == s.lun })
	if !isRepeat && len(r.sensors) < maxRecords {
		r.sensors = append(r.sensors, s)
	}
}

// text decodes a name or a field, which may be packed in six bits to a letter.
func text(format types.TypeLength, raw []byte) string {
	name, _, _ := strings.Cut(types.FRUFieldString(format, raw), "\x00")
	return strings.TrimSpace(strings.ToValidUTF8(name, "?"))
}
