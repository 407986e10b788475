package cpu

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Reasons are the findings that the probe can make.
var Reasons = []*probes.Reason{thermalThrottling, powerThrottling, sensorAlarm, cpusLost, slowClocksource, clocksourceReplaced}

var (
	thermalThrottling = &probes.Reason{
		Name: "CPUThermalThrottling", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 15 * time.Minute,
		Meaning: "A CPU is too hot, and has been slowing itself down for more than a moment.",
		Action:  probes.ActionInspect,
		Remedy:  "Check the fans, the airflow, the inlet temperature and the heat sink.",
	}
	powerThrottling = &probes.Reason{
		Name: "CPUPowerThrottling", Severity: probes.Warn,
		Meaning: "The CPUs are held far below their speed, by the firmware or by the power supply.",
		Action:  probes.ActionInspect,
		Remedy:  "Look in the BMC for a power cap or a failed power supply. If there is neither, remove all power from the server for a minute.",
	}
	sensorAlarm = &probes.Reason{
		Name: "SensorAlarm", Severity: probes.Warn,
		Meaning: "A temperature, voltage, current, power or fan sensor is past its limit.",
		Action:  probes.ActionInspect,
		Remedy:  "Read it with `sensors`, and check the part that it measures. If its limit is wrong, list it in `ignoreSensors`.",
	}
	cpusLost = &probes.Reason{
		Name: "CPUsLost", Severity: probes.Warn,
		Meaning: "CPUs are offline, or the machine has fewer than it had in an earlier boot.",
		Action:  probes.ActionInspect,
		Remedy:  "Look in the kernel log and the BMC for a CPU that failed. If the change was meant, acknowledge the probe.",
	}
	slowClocksource = &probes.Reason{
		Name: "SlowClocksource", Severity: probes.Warn,
		Meaning: "The kernel keeps time with a slow device, most often because it found the TSC unstable. Every process pays for each reading of the clock.",
		Action:  probes.ActionReboot,
		Remedy:  "Plan a reboot. If it comes back, update the firmware and the kernel.",
	}
	clocksourceReplaced = &probes.Reason{
		Name: "ClocksourceReplaced", Severity: probes.Info,
		Meaning: "The kernel found a clocksource unstable, and uses another that is as fast.",
		Action:  probes.ActionNone,
		Remedy:  "Nothing. In a VM it follows a pause or a migration.",
	}
)
