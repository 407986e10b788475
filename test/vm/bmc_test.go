//go:build vm

package vm

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
)

const bmcConfig = `
mode: enforce
damping: {failAfter: 1s, recoverAfter: 1s, flap: {holdAt: 100}}
gates: {hardware: {pendingTimeout: 1s}}
probes:
  cni: {enabled: false}
  services: {enabled: false}
  clock: {enabled: false}
  pods: {enabled: false}
  nvme: {interval: 1s}
  bmc: {interval: 1s}`

func TestBMC(t *testing.T) {
	bmc := startBMC(t)
	bmc.logMemoryError(t, uncorrectedInA1) // from the factory
	g, _ := startAgent(t, bmcConfig, bmc.part(), drive(0))
	message := func(t *testing.T, reason string, failedGates ...string) string {
		return lab.Condition(g.awaitReason(t, "BMCReady", reason, failedGates...), "nodefit.io/BMCReady").Message
	}

	t.Run("old entries and absent sensors raise nothing", func(t *testing.T) {
		message(t, "Healthy")
		metrics := g.run(t, "wget -qO- 127.0.0.1:20260/metrics")
		assert.Contains(t, metrics, `nodefit_bmc_fan_speed_rpm{sensor="Fan1"} 7000`)
		assert.Contains(t, metrics, `nodefit_bmc_temperature_celsius{sensor="Inlet Temp"} 24`)
		assert.Contains(t, metrics, `nodefit_bmc_voltage_volts{sensor="Battery"} 3`)
		assert.NotContains(t, metrics, "Fan2")
	})

	t.Run("a fan stops", func(t *testing.T) {
		bmc.setValue(t, fanSensor, 0)
		assert.Contains(t, message(t, "FanFailed"), "Fan1")
		bmc.setValue(t, fanSensor, 70)
		message(t, "Healthy")
	})

	t.Run("a power supply loses its input, fails and is pulled", func(t *testing.T) {
		bmc.setBit(t, secondSupply, 3, 1)
		assert.Contains(t, message(t, "PowerSupplyInputLost"), "Psu2")
		bmc.setBit(t, secondSupply, 1, 1)
		bmc.setBit(t, secondSupply, 3, 0)
		message(t, "PowerSupplyFailed")
		assert.Regexp(t, `finding_info\{action="replace",part_kind="psu",part_location="Psu2",part_model="Delta DPS-1100",part_serial="PSU-SERIAL-2"`,
			g.run(t, "wget -qO- 127.0.0.1:20260/metrics"))
		bmc.setBit(t, secondSupply, 0, 0)
		bmc.setBit(t, secondSupply, 1, 0)
		message(t, "PowerSupplyMissing")
		bmc.setBit(t, secondSupply, 0, 1)
		message(t, "Healthy")
	})

	t.Run("lost redundancy warns", func(t *testing.T) {
		bmc.command(t, "sensor_set_bit_clr_rest 0x20 0 %d 1 1 0", redundancySensor)
		message(t, "RedundancyLost")
		bmc.command(t, "sensor_set_bit_clr_rest 0x20 0 %d 0 1 0", redundancySensor)
		message(t, "Healthy")
	})

	t.Run("heat warns, and then fails", func(t *testing.T) {
		bmc.setValue(t, heatSensor, 50)
		message(t, "TemperatureCritical")
		bmc.setValue(t, heatSensor, 70)
		message(t, "Overheating", "hardware")
		bmc.setValue(t, heatSensor, 24)
		message(t, "Healthy")
	})

	t.Run("a hung BMC is unknown, and holds up nothing", func(t *testing.T) {
		require.NoError(t, syscall.Kill(bmc.process.PID(), syscall.SIGSTOP))
		assert.Contains(t, message(t, "CheckFailed"), "BMC")
		g.setWarnings(t, 0, readOnly)
		g.awaitReason(t, "NVMeReady", "DriveReadOnly", "hardware")
		g.setWarnings(t, 0, 0)
		g.awaitReason(t, "NVMeReady", "Healthy")
		require.NoError(t, syscall.Kill(bmc.process.PID(), syscall.SIGCONT))
		message(t, "Healthy")
	})

	t.Run("a full log warns, and is not cleared", func(t *testing.T) {
		for range 24 {
			bmc.setValue(t, voltageSensor, 1)
			bmc.setValue(t, voltageSensor, 3)
		}
		message(t, "EventLogFull")
		stdout, _, status := g.try(t, "nodefit check --probe bmc")
		assert.Equal(t, 1, status)
		assert.Contains(t, stdout, "EventLogFull")
		assert.Equal(t, stdout, g.run(t, "nodefit capture /tmp/capture; nodefit check --probe bmc --replay /tmp/capture || true"), "a capture says the same")
	})
}
