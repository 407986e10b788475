package nvme

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
)

// page lays s out as a drive does. Its unsafe shutdowns and error-log entries
// are huge, since they must never matter.
func (s smart) page() []byte {
	page, le := make([]byte, pageSize), binary.LittleEndian
	page[0], page[3], page[4], page[5] = s.warnings, s.spare, s.spareThreshold, s.used
	le.PutUint16(page[1:], s.kelvin)
	for offset, n := range map[int]uint64{
		32: s.unitsRead, 48: s.unitsWritten, 128: s.powerOnHours, 144: 900, 160: s.mediaErrors, 176: 50_000,
	} {
		le.PutUint64(page[offset:], n)
	}
	return page
}

var pages = map[string]struct {
	smart smart
	want  []string
}{
	"healthy":                     {smart{kelvin: 310, spare: 100, spareThreshold: 10, used: 99}, nil},
	"all zeros":                   {smart{}, nil},
	"spare at its threshold":      {smart{spare: 10, spareThreshold: 10}, nil},
	"filler for a threshold":      {smart{spare: 98, spareThreshold: 99}, nil},
	"old media errors":            {smart{spare: 100, mediaErrors: 12}, nil},
	"spare bit":                   {smart{warnings: 0x01}, []string{"SpareExhausted"}},
	"spare low without the bit":   {smart{spare: 3, spareThreshold: 10}, []string{"SpareExhausted"}},
	"hot":                         {smart{warnings: 0x02, kelvin: 358}, []string{"DriveTemperature"}},
	"unreliable while young":      {smart{warnings: 0x04, spare: 100, used: 99}, []string{"ReliabilityDegraded"}},
	"unreliable only by age":      {smart{warnings: 0x04, spare: 100, spareThreshold: 10, used: 100}, []string{"DriveWorn"}},
	"worn without a bit":          {smart{spare: 100, used: 255}, []string{"DriveWorn"}},
	"worn, with no spare":         {smart{warnings: 0x05, used: 140}, []string{"SpareExhausted", "ReliabilityDegraded", "DriveWorn"}},
	"read-only":                   {smart{warnings: 0x08}, []string{"DriveReadOnly"}},
	"capacitors":                  {smart{warnings: 0x10}, []string{"PowerLossProtectionFailed"}},
	"persistent memory":           {smart{warnings: 0x20}, []string{"MemoryRegionFailed"}},
	"bits of a later NVMe spec":   {smart{warnings: 0xc0}, nil},
	"read-only as well as by age": {smart{warnings: 0x0c, spare: 100, used: 120}, []string{"DriveReadOnly", "DriveWorn"}},
}

func TestSMARTVerdicts(t *testing.T) {
	for name, tc := range pages {
		t.Run(name, func(t *testing.T) {
			s, err := parseSMART(tc.smart.page())
			require.NoError(t, err)
			assert.Equal(t, tc.smart, s)
			assert.Equal(t, tc.want, reasonsOf(liveDrive("nvme0"), health{page: &s}))
		})
	}
}

func TestReadingsAreInBaseUnits(t *testing.T) {
	var res probes.Result
	s := smart{warnings: 2, kelvin: 313, spare: 90, spareThreshold: 10, used: 150, unitsRead: 2, unitsWritten: 4, powerOnHours: 3, mediaErrors: 7}
	s.measure(&res, "nvme0")
	got := map[string]float64{}
	for _, r := range res.Readings {
		got[r.Metric.Name] = r.Value
	}
	assert.Equal(t, map[string]float64{
		"nvme_critical_warning": 2, "nvme_temperature_celsius": 40, "nvme_available_spare_ratio": 0.9,
		"nvme_available_spare_threshold_ratio": 0.1, "nvme_endurance_used_ratio": 1.5, "nvme_media_errors_total": 7,
		"nvme_read_bytes_total": 1_024_000, "nvme_written_bytes_total": 2_048_000, "nvme_power_on_seconds_total": 10_800,
	}, got)
}

func FuzzSMART(f *testing.F) {
	for _, tc := range pages {
		f.Add(tc.smart.page())
	}
	f.Add([]byte{0x08})
	f.Fuzz(func(t *testing.T, page []byte) {
		s, err := parseSMART(page)
		require.Equal(t, len(page) == pageSize, err == nil)
		if err != nil {
			return
		}
		findings := s.wear().findings(liveDrive("nvme0"), 100)
		if page[0]&0x3f != 0 {
			require.NotEmpty(t, findings, "no warning bit goes unreported")
		}
		for _, finding := range findings {
			require.Contains(t, Reasons, finding.Reason)
		}
	})
}
