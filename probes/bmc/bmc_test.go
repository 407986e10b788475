package bmc

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/bougou/go-ipmi/pkg/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/internal/ipmi"
	"nodefit.io/nodefit/probes/probetest"
	"nodefit.io/nodefit/test/hosts"
)

const (
	answerFile  = "answers/bmc.json"
	smbiosTable = "sys/firmware/dmi/tables/DMI"

	threshold = types.EventReadingTypeThreshold
	specific  = types.EventReadingTypeSensorSpecific
)

// A machine is an agent, and the BMC that it asks.
type machine struct {
	*probetest.Agent
	t   *testing.T
	bmc ipmi.Reading
}

// slots takes pairs of a locator and a serial number.
func slots(pairs ...string) probetest.Files {
	table := ""
	for pair := range slices.Chunk(pairs, 2) {
		table += hosts.DIMM(uint16(len(table)), pair[0], "Not Specified", pair[1])
	}
	return probetest.Files{smbiosTable: table}
}

func start(t *testing.T, settings string, files probetest.Files, sensors ...ipmi.Sensor) *machine {
	return &machine{probetest.Start(t, Definition, settings, files), t, ipmi.Reading{Maker: dell, Sensors: sensors, Log: &ipmi.Log{Now: 1_800_000_000}}}
}

func (m *machine) check() probetest.Outcome {
	m.t.Helper()
	answer, err := json.Marshal(map[string]ipmi.Reading{"value": m.bmc})
	require.NoError(m.t, err)
	m.Write(probetest.Files{answerFile: string(answer)})
	return m.Check()
}

func (m *machine) pass(d time.Duration) {
	m.Advance(d)
	m.bmc.Log.Now += ipmi.Time(d / time.Second)
}

// reboot takes as long as the test kit says.
func (m *machine) reboot() {
	m.Reboot()
	m.bmc.Log.Now += 120
}

func (m *machine) log(ago time.Duration, sensorType types.SensorType, eventType types.EventReadingType, data ...byte) {
	log := m.bmc.Log
	e := ipmi.Entry{2: 0x02, 7: 0x20, 9: 4, 10: byte(sensorType), 11: 2, 12: byte(eventType)}
	binary.LittleEndian.PutUint16(e[:], uint16(len(log.Entries)+1))
	binary.LittleEndian.PutUint32(e[3:], uint32(log.Now)-uint32(ago/time.Second))
	copy(e[13:], data)
	log.Entries = append(log.Entries, e)
}

func (m *machine) logErrorInA1() { m.log(0, types.SensorTypeMemory, specific, 0xa1, 0x90, 0x01) }

func reading(name string, kind types.SensorType, reports types.EventReadingType, bits ...int) ipmi.Sensor {
	var state uint16
	for _, bit := range bits {
		state |= 1 << bit
	}
	return ipmi.Sensor{Name: name, Type: kind, Reports: reports, State: &state}
}

func TestSensors(t *testing.T) {
	const fan, heat, volts, psu = types.SensorTypeFan, types.SensorTypeTemperature, types.SensorTypeVoltage, types.SensorTypePowerSupply
	for name, tc := range map[string]struct {
		sensor ipmi.Sensor
		want   string
	}{
		"a stopped fan":              {reading("FAN1", fan, threshold, 0, 1), "FanFailed FAN1"},
		"a slow fan":                 {reading("FAN1", fan, threshold, 0), ""},
		"a fast fan":                 {reading("FAN1", fan, threshold, 3, 4, 5), ""},
		"an absent fan":              {ipmi.Sensor{Name: "FAN1", Type: fan, Reports: threshold}, ""},
		"a running fan with no RPM":  {reading("Fan 1", fan, types.EventReadingTypeTransitionAvailability, 0), ""},
		"a degraded fan with no RPM": {reading("Fan 1", fan, types.EventReadingTypeTransitionAvailability, 6), "FanFailed Fan 1"},
		"a fan that is present":      {reading("Fan 1", fan, types.EventReadingTypeDevicePresent, 1), ""},
		"a warm inlet":               {reading("Inlet", heat, threshold, 3), ""},
		"a cold inlet":               {reading("Inlet", heat, threshold, 0, 1, 2), ""},
		"a hot inlet":                {reading("Inlet", heat, threshold, 3, 4), "TemperatureCritical Inlet"},
		"one that was never normal":  {reading("Riser", heat, threshold, 3, 4, 5), "TemperatureCritical Riser"},
		"a flat battery":             {reading("VBAT", volts, threshold, 0, 1), "VoltageCritical VBAT"},
		"a power-good signal":        {reading("VCORE PG", volts, types.EventReadingTypeState, 1), ""},
		"a healthy supply":           {reading("PS1 Status", psu, specific, isPresent), ""},
		"an empty bay":               {reading("PS2 Status", psu, specific), ""},
		"a supply with no input":     {reading("PS1 Status", psu, specific, isPresent, hasFailed, inputLost), "PowerSupplyInputLost PS1"},
		"a supply that will fail":    {reading("Power Supply 2", psu, specific, isPresent, predictsFailure), "PowerSupplyFailed Power Supply 2"},
		"full redundancy":            {reading("PS Redundancy", psu, types.EventReadingTypeRedundancy, 0), ""},
		"no redundancy policy":       {reading("PS Redundancy", psu, types.EventReadingTypeRedundancy), ""},
		"lost redundancy":            {reading("PS Redundancy", psu, types.EventReadingTypeRedundancy, 1), "RedundancyLost PS Redundancy"},
	} {
		t.Run(name, func(t *testing.T) {
			outcome := start(t, "", nil, tc.sensor).check()
			if tc.want == "" {
				assert.Equal(t, probetest.OK, outcome.Status, outcome.Findings)
				return
			}
			assert.Equal(t, []string{tc.want}, outcome.Problems())
			assert.Equal(t, probetest.Warn, outcome.Status)
			assert.Empty(t, start(t, "ignore: ['"+tc.sensor.Name+"']", nil, tc.sensor).check().Problems())
		})
	}
}

func TestSuppliesOfOneNameAreToldApartByTheirEntities(t *testing.T) {
	bay := func(instance uint8, bits ...int) ipmi.Sensor {
		s := reading("Status", types.SensorTypePowerSupply, specific, bits...)
		s.Number, s.Entity, s.Instance = 0x60+instance, ipmi.SupplyEntity, instance
		return s
	}
	m := start(t, "expect: {powerSupplies: 2}", nil, bay(1, isPresent), bay(2, isPresent, hasFailed))
	m.bmc.Supplies = []ipmi.Supply{{Name: "PS1", Instance: 1, Serial: "S1"}, {Name: "PS2", Instance: 2, Serial: "S2"}}
	assert.Equal(t, "psu, PS2, serial S2", m.check().Findings[0].Part.String())

	m.bmc.Sensors[1], m.bmc.Supplies[1].Serial = bay(2), ""
	outcome := m.check()
	assert.Equal(t, []string{"PowerSupplyMissing Status (sensor 0x62)"}, outcome.Problems())
	assert.Equal(t, "S2", outcome.Findings[0].Part.Serial, "the agent remembers it")
	m.Ack()
	assert.Equal(t, []string{"PowerSupplyMissing supplies"}, m.check().Problems())
}

func TestABMCThatDoesNotWorkIsUnknown(t *testing.T) {
	m := start(t, "", nil, reading("FAN1", types.SensorTypeFan, threshold))
	assert.Equal(t, probetest.Absent, m.Check().Status)
	assert.Equal(t, probetest.OK, m.check().Status)
	m.bmc.Sensors[0].State = nil
	assert.Equal(t, probetest.Unknown, m.check().Status, "its sensors have stopped")
	m.Write(probetest.Files{answerFile: `{"error": "the BMC does not answer"}`})
	assert.Equal(t, probetest.Unknown, m.Check().Status)
	m.Remove(answerFile)
	m.Reboot()
	assert.Equal(t, probetest.Unknown, m.Check().Status, "it was dead at boot")
	m.Ack()
	assert.Equal(t, probetest.Absent, m.Check().Status)
}

func TestSlotsInEntries(t *testing.T) {
	dells := slots("DIMM_A1", "S1", "DIMM_A2", "", "DIMM_B2", "S3")
	for name, tc := range map[string]struct {
		maker uint32
		files probetest.Files
		data  []byte
		want  string
	}{
		"Dell, six to a processor":     {dell, dells, []byte{0xa1, 0x90, 0x01}, "DIMM_A1"},
		"Dell, twelve to a processor":  {dell, dells, []byte{0xa1, 0xc1, 0x20}, "DIMM_B2"},
		"Dell, with no SMBIOS":         {dell, nil, []byte{0xa1, 0xc1, 0x20}, "B2"},
		"Dell, a slot that is empty":   {dell, dells, []byte{0xa1, 0x90, 0x02}, ""},
		"Dell, two slots":              {dell, dells, []byte{0xa1, 0x90, 0x03}, ""},
		"Dell, no bytes of its own":    {dell, dells, []byte{0x01, 0x90, 0x01}, ""},
		"Supermicro, from A":           {supermicro, slots("P2-DIMMA1", "", "P2-DIMMB1", "S"), []byte{0xa1, 0x2a, 0x81}, "P2-DIMMB1"},
		"Supermicro, from E":           {supermicro, slots("P1-DIMMB1", "T", "P1-DIMMD1", "", "P2-DIMME1", "", "P2-DIMMF1", "S"), []byte{0xa1, 0x2a, 0x81}, "P2-DIMMF1"},
		"Supermicro, no empty slots":   {supermicro, slots("P1-DIMMB1", "S", "P1-DIMMC1", "T"), []byte{0xa1, 0x2a, 0x80}, "P1-DIMMB1"},
		"Supermicro, from who knows":   {supermicro, slots("P1-DIMMB1", "R", "P2-DIMMB1", "S", "P2-DIMMC1", "T"), []byte{0xa1, 0x2a, 0x81}, ""},
		"Supermicro, with no SMBIOS":   {supermicro, nil, []byte{0xa1, 0x2a, 0x81}, ""},
		"a maker whose codes are open": {11, dells, []byte{0xa1, 0x90, 0x01}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := start(t, "", tc.files)
			m.bmc.Maker = tc.maker
			m.log(0, types.SensorTypeMemory, specific, tc.data...)
			outcome := m.check()
			require.Equal(t, probetest.Fail, outcome.Status)
			assert.Equal(t, tc.want, outcome.Findings[0].Part.Location)
			assert.Contains(t, outcome.Findings[0].Message, m.bmc.Log.Entries[0].String())
		})
	}
}

func TestOnlyNewEntriesCount(t *testing.T) {
	m := start(t, "", slots("A1", "S1").With(probetest.Files{"proc/uptime": "3600 0"}))
	m.log(2*time.Hour, types.SensorTypeMemory, specific, 0xa1, 0x90, 0x01)
	m.log(time.Duration(m.bmc.Log.Now-30)*time.Second, types.SensorTypeProcessor, specific, 0x00) // before its clock was set
	m.log(0, 0x05, specific, 0x00)                                                                // the lid was opened
	m.log(0, types.SensorTypeMemory, specific|0x80, 0xa1, 0x90, 0x01)                             // an error has ended
	assert.Empty(t, m.check().Findings)

	m.logErrorInA1()
	assert.Equal(t, []string{"UncorrectedMemoryEvent A1"}, m.check().Problems())
	m.Ack()
	m.Restart()
	assert.Empty(t, m.check().Findings, "an entry counts once")

	m.pass(time.Hour)
	m.bmc.Log.Entries = nil // cleared, so the ids start again
	m.log(0, types.SensorTypeDriveSlot, specific, 0x02)
	m.log(0, types.SensorTypePowerSupply, specific, inputLost)
	outcome := m.check()
	assert.Equal(t, []string{"HardwareEvent drive slot / bay sensor 0x02"}, outcome.Problems())
	assert.Equal(t, []string{"SensorEvent power supply sensor 0x02"}, outcome.Notes())
}

func TestALogThatOverwritesTheCursorDoesNotBringOldEntriesBack(t *testing.T) {
	m := start(t, "", slots("A1", "S1"))
	m.check()
	m.logErrorInA1()
	m.pass(time.Hour)
	m.log(0, 0x05, specific, 0x00)
	m.check()
	m.Ack()
	m.bmc.Log.Entries = m.bmc.Log.Entries[:1]
	assert.Empty(t, m.check().Findings)
}

func TestALongLogIsReadOverSeveralChecks(t *testing.T) {
	m := start(t, "", slots("A1", "S1"))
	const old = 48 * time.Hour
	m.log(old, 0x05, specific, 0x00)
	m.bmc.Log.More = true
	assert.Equal(t, probetest.Unknown, m.check().Status)
	m.log(old, types.SensorTypeMemory, specific, 0xa1, 0x90, 0x01)
	m.log(0, types.SensorTypeProcessor, specific, 0x01)
	m.bmc.Log.More = false
	assert.Equal(t, []string{"HardwareEvent processor sensor 0x02"}, m.check().Problems())
}

func TestCorrectedErrors(t *testing.T) {
	m := start(t, "", slots("A1", "S1"))
	for range 2 {
		m.log(0, types.SensorTypeMemory, specific, 0xa0, 0x90, 0x01)
	}
	assert.Empty(t, m.check().Findings)
	m.log(0, types.SensorTypeMemory, specific, 0xa0, 0x90, 0x01)
	assert.Equal(t, []string{"CorrectedMemoryEvents A1"}, m.check().Problems())
	m.pass(25 * time.Hour)
	assert.Empty(t, m.check().Findings)
	m.log(0, types.SensorTypeMemory, types.EventReadingTypeTransitionSeverity, 0xa1, 0x90, 0x01)
	assert.Equal(t, []string{"CorrectedMemoryEvents A1"}, m.check().Problems(), "Dell's own warning needs no others")
}

func TestErrorsThatCrashTheNode(t *testing.T) {
	crash := func(m *machine, serial string) probetest.Outcome {
		m.pass(time.Hour)
		m.logErrorInA1()
		m.Write(slots("A1", serial))
		m.reboot()
		return m.check()
	}
	m := start(t, "", slots("A1", "BAD"))
	m.check()
	assert.Equal(t, []string{"MemoryErrorBeforeBoot A1"}, crash(m, "BAD").Problems())
	second := crash(m, "BAD")
	assert.Equal(t, probetest.Fail, second.Status)
	assert.Equal(t, "replace", second.Findings[0].Action)

	m = start(t, "", slots("A1", "BAD"))
	m.check()
	assert.Empty(t, crash(m, "NEW").Findings, "the module was replaced before the node came back")
	m.logErrorInA1()
	assert.Equal(t, "reboot", m.check().Findings[0].Action)
}

func TestAnEmptyLogDoesNotMakeOldEntriesNew(t *testing.T) {
	for name, seenBefore := range map[string]bool{"a BMC that restarts": true, "another board": false} {
		m := start(t, "", slots("A1", "S1"))
		m.log(72*time.Hour, types.SensorTypeMemory, specific, 0xa1, 0x90, 0x01)
		m.log(48*time.Hour, types.SensorTypeMemory, specific, 0xa1, 0x90, 0x01)
		old := m.bmc.Log.Entries
		if seenBefore {
			m.check()
		}
		m.bmc.Log.Entries = nil
		m.check()
		m.pass(time.Minute)
		m.bmc.Log.Entries = old
		assert.Empty(t, m.check().Findings, name)
		m.logErrorInA1()
		assert.Equal(t, "reboot", m.check().Findings[0].Action, name)
	}
}

func TestAnIgnoredSupplyStillCounts(t *testing.T) {
	supply := func(name string) ipmi.Sensor { return reading(name, types.SensorTypePowerSupply, specific, isPresent) }
	assert.Empty(t, start(t, "{ignore: [PS2*], expect: {powerSupplies: 2}}", nil, supply("PS1 Status"), supply("PS2 Status")).check().Findings)
}
