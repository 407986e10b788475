//go:build vm

package vm

import "testing"

// thermometer is the kernel's driver for an LM90, on a bus whose registers the test sets.
var thermometer = part{setup: `modprobe i2c-dev; modprobe i2c-stub chip_addr=0x4c
	i2cset -y 0 0x4c 0x00 40; i2cset -y 0 0x4c 0x05 70; i2cset -y 0 0x4c 0x20 85
	modprobe lm90; echo lm90 0x4c >/sys/bus/i2c/devices/i2c-0/new_device; ls /sys/class/hwmon/hwmon0/temp1_max_alarm`}

func TestCPU(t *testing.T) {
	g := boot(t, sockets(512), thermometer)
	g.expect(t, "cpu", "ok")

	t.Run("a CPU goes offline", func(t *testing.T) {
		g.run(t, "echo 0 >/sys/devices/system/cpu/cpu3/online")
		g.expect(t, "cpu", "warn: CPUsLost cpus")
		g.run(t, "echo 1 >/sys/devices/system/cpu/cpu3/online")
		g.expect(t, "cpu", "ok")
	})

	t.Run("a slow clocksource", func(t *testing.T) {
		const file = "/sys/devices/system/clocksource/clocksource0/current_clocksource"
		g.run(t, "echo hpet >"+file)
		g.expect(t, "cpu", "warn: SlowClocksource clocksource")
		g.run(t, "echo tsc >"+file)
		g.expect(t, "cpu", "ok")
	})

	t.Run("a sensor passes its limit, and its alarm stays set after", func(t *testing.T) {
		g.run(t, "i2cset -f -y 0 0x4c 0x00 80; i2cset -f -y 0 0x4c 0x02 0x40")
		g.expect(t, "cpu", "warn: SensorAlarm lm90/temp1")
		g.run(t, "i2cset -f -y 0 0x4c 0x00 40")
		g.expect(t, "cpu", "ok")
	})
}
