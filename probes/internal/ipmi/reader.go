package ipmi

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bougou/go-ipmi/pkg/command/sensor"
	"github.com/bougou/go-ipmi/pkg/types"
)

// supplyMaxAge bounds how long a power supply that was swapped without a trace goes unseen.
const supplyMaxAge = time.Hour

// A Reading is what a BMC said at one time. A capture stores it, so a field may be added but never changed.
type Reading struct {
	// Maker is its IANA enterprise number.
	Maker    uint32 `json:"maker,omitempty"`
	Firmware string `json:"firmware,omitempty"`
	// Log is nil if the BMC keeps none, or it could not be read.
	Log      *Log     `json:"log,omitempty"`
	Sensors  []Sensor `json:"sensors,omitempty"`
	Supplies []Supply `json:"supplies,omitempty"`
}

// A Sensor is one that the BMC lists. Only those of power, cooling and voltage are read.
type Sensor struct {
	Name   string           `json:"name"`
	Number uint8            `json:"number"`
	Type   types.SensorType `json:"type"`
	// Reports says what the bits of State mean.
	Reports types.EventReadingType `json:"reports"`
	// Entity and Instance say which part it watches: 10 and 2 are the second power supply.
	Entity   uint8 `json:"entity,omitempty"`
	Instance uint8 `json:"instance,omitempty"`
	// State is nil if the sensor was not read, or is absent or switched off.
	State *uint16 `json:"state,omitempty"`
	// Value is set if the sensor measures in degrees Celsius, volts or revolutions a minute.
	Value *float64 `json:"value,omitempty"`
}

// Has reports whether any of some bits of the state is set.
func (s Sensor) Has(bits ...int) bool {
	return s.State != nil && slices.ContainsFunc(bits, func(bit int) bool { return *s.State&(1<<bit) != 0 })
}

// watchedTypes are read at each check. Each request takes from milliseconds to a tenth of a second.
var watchedTypes = []types.SensorType{
	types.SensorTypeTemperature, types.SensorTypeVoltage, types.SensorTypeFan, types.SensorTypePowerSupply, types.SensorTypePowerUnit,
}

// A Reader keeps what is slow to read and seldom changes. The zero value is ready for use.
type Reader struct {
	repository repository
	supplies   []Supply
	// suppliesKey stands for all that may show a swap. suppliesAt is when they were read.
	suppliesKey string
	suppliesAt  time.Time
}

// Read asks the BMC. If it fails, it returns what it has by then. The log comes before the
// sensors, since it alone tells of damage.
func (r *Reader) Read(ctx context.Context, c Conn, query LogQuery) (reading Reading, err error) {
	id, err := askIdentity(ctx, c)
	if err != nil {
		return reading, err
	}
	reading.Maker, reading.Firmware = id.ManufacturerID, fmt.Sprintf("%d.%02d", id.MajorFirmwareRevision, id.MinorFirmwareRevision)
	var repositoryErr, logErr error
	if id.SupportSDRRepo {
		repositoryErr = r.repository.update(ctx, c)
	}
	if errors.Is(repositoryErr, errNoAnswer) {
		return reading, fmt.Errorf("its list of sensors is not yet read: %w", repositoryErr)
	}
	for _, record := range r.repository.sensors {
		reading.Sensors = append(reading.Sensors, record.Sensor)
	}
	if id.SupportSEL {
		reading.Log, logErr = readLog(ctx, c, query)
	}
	if repositoryErr != nil || errors.Is(logErr, errNoAnswer) {
		return reading, errors.Join(repositoryErr, logErr)
	}
	if err := r.readSensors(ctx, c, reading.Sensors); err != nil {
		return reading, err
	}
	reading.Supplies, err = r.readSupplies(ctx, c, reading)
	return reading, errors.Join(logErr, err)
}

// readSensors takes any refusal for an absent sensor, since BMCs say that in a dozen ways. A BMC
// that has stopped gives some of the same codes, so it must then show that it still works.
func (r *Reader) readSensors(ctx context.Context, c Conn, sensors []Sensor) error {
	unproven := false
	for i, record := range r.repository.sensors {
		if !slices.Contains(watchedTypes, record.Type) || !record.readable {
			continue
		}
		var answer sensor.GetSensorReadingResponse
		err := exchange(ctx, c, record.lun, &sensor.GetSensorReadingRequest{SensorNumber: record.Number}, &answer)
		_, refused := errors.AsType[refusal](err)
		switch {
		case refusedWith(err, types.CodeProcessTimeout, types.CodeCannotProvideResponseBMCInitialize):
			// At once, or every sensor would take its seconds to time out.
			if _, err := askIdentity(ctx, c); err != nil {
				return err
			}
		case refused, errors.Is(err, errMalformed):
			unproven = true
		case err != nil:
			return err
		case !answer.ReadingUnavailable && !answer.SensorScanningDisabled:
			sensors[i].State = new(uint16(answer.OptionalData2&0x7f)<<8 | uint16(answer.OptionalData1))
			if record.convert != nil {
				if value := record.convert(answer.Reading); !math.IsNaN(value) && !math.IsInf(value, 0) {
					sensors[i].Value = &value
				}
			}
		}
	}
	if !unproven {
		return nil
	}
	_, err := askIdentity(ctx, c)
	return err
}

func (r *Reader) readSupplies(ctx context.Context, c Conn, reading Reading) ([]Supply, error) {
	key := fmt.Sprint(r.repository.version)
	for _, s := range reading.Sensors {
		if s.Type == types.SensorTypePowerSupply && s.State != nil {
			key += fmt.Sprint(" ", s.Number, *s.State)
		}
	}
	if log := reading.Log; log != nil && len(log.Entries) > 0 {
		key += log.Entries[len(log.Entries)-1].String()
	}
	if key == r.suppliesKey && time.Since(r.suppliesAt) < supplyMaxAge {
		return r.supplies, nil
	}
	var supplies []Supply
	for _, locator := range r.repository.supplies {
		supply, err := readSupply(ctx, c, locator)
		if err != nil {
			return nil, err
		}
		supplies = append(supplies, supply)
	}
	r.supplies, r.suppliesKey, r.suppliesAt = supplies, key, time.Now()
	return supplies, nil
}
