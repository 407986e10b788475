package nvme

import (
	"encoding/binary"
	"fmt"

	"nodefit.io/nodefit/probes"
)

const (
	pageSize     = 512
	dataUnit     = 512_000 // bytes
	absoluteZero = -273    // as drives and their tools round it
)

// The bits of the critical warning byte.
const (
	spareLow = 1 << iota
	temperatureOutOfRange
	reliabilityLow
	mediaReadOnly
	backupFailed
	memoryRegionReadOnly
)

// smart is the SMART / Health Information log page.
type smart struct {
	warnings uint8
	// kelvin is 0 where there is no sensor.
	kelvin uint16
	// These three are percentages.
	spare, spareThreshold, used uint8

	unitsRead, unitsWritten uint64
	powerOnHours            uint64
	mediaErrors             uint64
}

// parseSMART reads only the low 64 bits of each 128-bit counter. No drive counts higher.
func parseSMART(page []byte) (smart, error) {
	if len(page) != pageSize {
		return smart{}, fmt.Errorf("the SMART page has %d bytes, not %d", len(page), pageSize)
	}
	le := binary.LittleEndian
	return smart{
		warnings:       page[0],
		kelvin:         le.Uint16(page[1:]),
		spare:          page[3],
		spareThreshold: page[4],
		used:           page[5],
		unitsRead:      le.Uint64(page[32:]),
		unitsWritten:   le.Uint64(page[48:]),
		powerOnHours:   le.Uint64(page[128:]),
		mediaErrors:    le.Uint64(page[160:]),
	}, nil
}

func (s *smart) measure(res *probes.Result, name string) {
	res.Measure(warningsMetric, float64(s.warnings), name)
	if s.kelvin != 0 {
		res.Measure(temperatureMetric, float64(s.kelvin)+absoluteZero, name)
	}
	res.Measure(spareMetric, float64(s.spare)/100, name)
	res.Measure(spareThresholdMetric, float64(s.spareThreshold)/100, name)
	res.Measure(usedMetric, float64(s.used)/100, name)
	res.Measure(mediaErrorsMetric, float64(s.mediaErrors), name)
	res.Measure(readMetric, float64(s.unitsRead)*dataUnit, name)
	res.Measure(writtenMetric, float64(s.unitsWritten)*dataUnit, name)
	res.Measure(powerOnMetric, float64(s.powerOnHours)*3600, name)
}
