//go:build vm

package vm

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
)

// The numbers of the simulated BMC's sensors.
const (
	fanSensor        = 0x41
	absentFanSensor  = 0x42
	heatSensor       = 0x31
	voltageSensor    = 0x32
	firstSupply      = 0x51
	secondSupply     = 0x52
	redundancySensor = 0x53
)

// A simulatedBMC is OpenIPMI's ipmi_sim, as a Dell with a log of 48 entries. It outlasts the guest's boots.
type simulatedBMC struct {
	process *lab.Process
	port    int
	console net.Conn
	answers *bufio.Reader
	// chassisLog has a line for each chassis command, since the LED cannot be read back.
	chassisLog string
}

func startBMC(t *testing.T) *simulatedBMC {
	t.Helper()
	dir, consolePort := t.TempDir(), freePort(t)
	b := &simulatedBMC{port: freePort(t), chassisLog: filepath.Join(dir, "chassis.log")}
	write := func(name, text string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
		return filepath.Join(dir, name)
	}
	write("chassis.log", "")
	script := write("chassis", fmt.Sprintf("#!/bin/sh\necho \"$@\" >>%s\n", b.chassisLog))
	config := write("lan.conf", fmt.Sprintf(
		"name \"lab\"\nconsole 127.0.0.1 %d\nset_working_mc 0x20\nserial 15 127.0.0.1 %d codec VM\nchassis_control %q\nstartnow false\n", consolePort, b.port, script))

	commands := "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x2a2 0x100\nsel_enable 0x20 48 0x0a\n" +
		thresholdSensor(t, fanSensor, "Fan1", 4, 18, 100) + threshold(fanSensor, 70, "000010", "0 0 0 0 5 0") +
		thresholdSensor(t, heatSensor, "Inlet Temp", 1, 1, 1) + threshold(heatSensor, 24, "110000", "60 45 0 0 0 0") +
		thresholdSensor(t, voltageSensor, "Battery", 2, 4, 1) + threshold(voltageSensor, 3, "000010", "0 0 0 0 2 0") +
		describe(t, 1, absentFanSensor, "Fan2", 29, 2, 4, 1, "") +
		stateSensor(t, firstSupply, "Psu1 Status", 10, 1, 8, 0x6f) + stateSensor(t, secondSupply, "Psu2 Status", 10, 2, 8, 0x6f) +
		stateSensor(t, redundancySensor, "Psu Redundancy", 7, 1, 8, 0x0b) +
		supplyRecord(1, "PSU-SERIAL-1") + supplyRecord(2, "PSU-SERIAL-2") +
		"mc_enable 0x20\n"
	cmd := exec.Command(need.Program(t, "ipmi_sim", "openipmi"), "-c", config, "-f", write("bmc.emu", commands), "-s", dir, "-n", "-p")
	var err error
	b.process, err = lab.StartProcess(cmd, filepath.Join(dir, "log"))
	require.NoError(t, err)
	t.Cleanup(func() {
		b.process.Kill()
		if t.Failed() {
			t.Logf("ipmi_sim:\n%s", b.process.Log())
		}
	})
	// One connection for the whole test: the simulator dies if one is closed while it writes.
	require.NoError(t, b.process.Await(t.Context(), func(context.Context) error {
		b.console, err = net.DialTimeout("tcp", fmt.Sprintf("127.0.0.1:%d", consolePort), patience)
		return err
	}))
	t.Cleanup(func() { b.console.Close() })
	b.answers = bufio.NewReader(b.console)
	b.awaitPrompt(t)
	return b
}

func freePort(t *testing.T) int {
	port, err := lab.FreePort()
	require.NoError(t, err)
	return port
}

// describe has sdrcomp make a sensor's record, so that it does not come from the library that reads it.
func describe(t *testing.T, recordType, number int, name string, entity, instance, sensorType, reports int, more string) string {
	source := filepath.Join(t.TempDir(), "sensor")
	require.NoError(t, os.WriteFile(source, fmt.Appendf(nil, "sdr type %d\nsensor_owner_id 0x20\nsensor_owner_lun 0\nchannel_number 0\nsensor_number %d\n"+
		"entity_id %d\nentity_instance %d\nsensor_type %d\nevent_reading_type_code %d\n%sid_string %q\nendsdr\n",
		recordType, number, entity, instance, sensorType, reports, more, name), 0o644))
	record, err := exec.Command(need.Program(t, "sdrcomp", "openipmi"), "-r", source).CombinedOutput()
	require.NoError(t, err, "%s", record)
	return fmt.Sprintf("main_sdr_add 0x20 % #x\n", record)
}

func thresholdSensor(t *testing.T, number int, name string, sensorType, unit, factor int) string {
	return describe(t, 1, number, name, 7, 1, sensorType, 1, fmt.Sprintf("base_unit %d\nm %d\n", unit, factor)) +
		fmt.Sprintf("sensor_add 0x20 0 %d %d 1\n", number, sensorType)
}

// threshold takes the limits from the upper non-recoverable down, and then the lower ones in the same order.
func threshold(number, value int, inUse, limits string) string {
	return fmt.Sprintf("sensor_set_value 0x20 0 %[1]d %d 0\nsensor_set_threshold 0x20 0 %[1]d readable %[3]s %s\n", number, value, inUse, limits) +
		logEvents(number, "000101000000100")
}

// stateSensor starts with its first bit set: present, or fully redundant.
func stateSensor(t *testing.T, number int, name string, entity, instance, sensorType, reports int) string {
	return describe(t, 2, number, name, entity, instance, sensorType, reports, "") +
		fmt.Sprintf("sensor_add 0x20 0 %[1]d %d %d\nsensor_set_bit 0x20 0 %[1]d 0 1 0\n", number, sensorType, reports) + logEvents(number, "000000000001111")
}

func logEvents(number int, mask string) string {
	return fmt.Sprintf("sensor_set_event_support 0x20 0 %d enable scanning per-state %[2]s %[2]s %[2]s %[2]s\n", number, mask)
}

// supplyRecord adds a FRU with a product area, and the record that says whose it is.
func supplyRecord(instance byte, serial string) string {
	summed := func(data []byte) []byte {
		data = append(data, make([]byte, 7-len(data)%8)...)
		var sum byte
		for _, b := range data {
			sum += b
		}
		return append(data, -sum)
	}
	area := []byte{1, 0, 0}
	for _, field := range []string{"Delta", "Supply", "DPS-1100", "A0", serial, "", ""} {
		area = append(append(area, 0xc0|byte(len(field))), field...)
	}
	area = append(area, 0xc1)
	area[1] = byte(len(area)/8 + 1)
	fru := append(summed([]byte{1, 0, 0, 0, 1}), summed(area)...)
	locator := []byte{0, 0, 0x51, 0x11, 14, 0x20, instance, 0x80, 0, 0, 0x10, 0, 10, instance, 0, 0xc3, 'P', 'S', '0' + instance}
	return fmt.Sprintf("mc_add_fru_data 0x20 %d 256 data % #x\nmain_sdr_add 0x20 % #x\n", instance, fru, locator)
}

// part connects a guest.
func (b *simulatedBMC) part() part {
	return part{
		flags: fmt.Sprintf(`-chardev socket,id=ipmi,host=127.0.0.1,port=%d,reconnect=1
			-device ipmi-bmc-extern,id=bmc,chardev=ipmi -device isa-ipmi-kcs,bmc=bmc,irq=5`, b.port),
		setup: "modprobe -a ipmi_si ipmi_devintf; until [ -e /dev/ipmi0 ]; do sleep 0.2; done",
	}
}

func (b *simulatedBMC) awaitPrompt(t *testing.T) (before string) {
	t.Helper()
	require.NoError(t, b.console.SetDeadline(time.Now().Add(patience)))
	before, err := b.answers.ReadString('>')
	require.NoError(t, err)
	return before
}

// command runs a command on the simulator's console.
func (b *simulatedBMC) command(t *testing.T, format string, args ...any) {
	t.Helper()
	fmt.Fprintf(b.console, format+"\n", args...)
	require.NotContains(t, b.awaitPrompt(t), "**", "the simulator refuses the command")
}

func (b *simulatedBMC) setValue(t *testing.T, sensor, value int) {
	b.command(t, "sensor_set_value 0x20 0 %d %d 1", sensor, value)
}

func (b *simulatedBMC) setBit(t *testing.T, sensor, bit, value int) {
	b.command(t, "sensor_set_bit 0x20 0 %d %d %d 1", sensor, bit, value)
}

// The last three bytes of Dell's entries for memory errors.
const (
	correctedInA2   = "0xa0 0x90 0x02"
	uncorrectedInA1 = "0xa1 0x90 0x01"
	uncorrectedInA2 = "0xa1 0x90 0x02"
)

func (b *simulatedBMC) logMemoryError(t *testing.T, data string) {
	b.command(t, "sel_add 0x20 2 0 0 0 0 0xb1 0 4 0x0c 2 0x6f %s", data)
}

// lastChassisCommand is such as "set identify 255 0".
func (b *simulatedBMC) lastChassisCommand(t *testing.T) string {
	text, err := os.ReadFile(b.chassisLog)
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return lines[len(lines)-1]
}
