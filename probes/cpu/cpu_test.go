package cpu

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/internal/cpus"
	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

var fourCPUs = files{cpus.Dir + "/online": "0-3", cpus.Dir + "/present": "0-3", currentClocksource: "tsc"}

func start(t *testing.T, more ...files) *probetest.Agent {
	return probetest.Start(t, Definition, "", fourCPUs.With(more...))
}

// onEach gives every CPU the same files.
func onEach(each files) files {
	all := files{}
	for cpu := range 4 {
		for name, content := range each {
			all[cpuFile(cpu, name)] = content
		}
	}
	return all
}

func TestAHostWithNothingToRead(t *testing.T) {
	assert.Equal(t, probetest.Absent, probetest.Start(t, Definition, "", nil).Check().Status)
	assert.Equal(t, probetest.OK, start(t).Check().Status)
	assert.Equal(t, probetest.Unknown, start(t, files{cpus.Dir + "/online": "many"}).Check().Status)
}

func TestThrottlingByTheCounter(t *testing.T) {
	a := start(t, onEach(files{throttleTime: "90000", "topology/physical_package_id": "0"}),
		files{cpuFile(2, "topology/physical_package_id"): "1", cpuFile(3, "topology/physical_package_id"): "1"})
	assert.Equal(t, probetest.OK, a.Check().Status, "a minute and a half in a day")

	a.Advance(2 * time.Minute)
	a.Write(files{cpuFile(2, throttleTime): "95000"})
	assert.Equal(t, probetest.OK, a.Check().Status, "five seconds")

	a.Advance(2 * time.Minute)
	a.Write(files{cpuFile(2, throttleTime): "170000"})
	got := a.Check()
	assert.Equal(t, []string{"CPUThermalThrottling cpus"}, got.Problems())
	seconds, _ := got.Reading(throttledMetric.Name, "1")
	assert.InDelta(t, 170, seconds, 0)

	a.Advance(16 * time.Minute)
	assert.Equal(t, probetest.OK, a.Check().Status)
}

func TestThrottlingByTheLog(t *testing.T) {
	const cool = "mce: CPU2: Package temperature/speed normal"
	for _, hot := range []string{
		"mce: CPU2: Package temperature above threshold, cpu clock throttled (total events = 2675)",
		"CPU2: Package temperature is above threshold, cpu clock is throttled (total events = 9)",
	} {
		a := start(t)
		a.Log(hot, cool)
		a.Advance(5 * time.Minute)
		assert.Equal(t, probetest.OK, a.Check().Status, "a blip")

		a.Log(hot, cool)
		assert.Equal(t, probetest.OK, a.Check().Status, "two blips")
		a.Advance(5 * time.Minute)
		a.Log(hot, cool)
		assert.Equal(t, probetest.Warn, a.Check().Status, "three blips, each of which stands for five minutes of them")

		a = start(t)
		a.Log(hot)
		a.Advance(time.Hour)
		assert.Equal(t, probetest.Warn, a.Check().Status, "a spell with no end")
		a.Log(cool)
		a.Check()
		a.Advance(20 * time.Minute)
		assert.Equal(t, probetest.OK, a.Check().Status)

		a = start(t)
		a.Log(probetest.Forgeries(hot)...)
		a.Advance(time.Hour)
		assert.Equal(t, probetest.OK, a.Check().Status, "forged")
	}
}

func TestPowerThrottling(t *testing.T) {
	crawling := onEach(files{
		"cpufreq/cpuinfo_min_freq": "800000", "cpufreq/scaling_max_freq": "3500000", "cpufreq/scaling_cur_freq": "798000",
		"cpufreq/scaling_driver": "intel_pstate", "cpufreq/scaling_governor": "powersave",
	}).With(files{"proc/loadavg": "3.90 3.10 2.00 5/812 4242"})
	steps := files{"cpufreq/scaling_available_frequencies": "2400000 1900000 1500000 ", "cpufreq/cpuinfo_max_freq": "3700000"}
	for name, tc := range map[string]struct {
		more files
		want probetest.Status
	}{
		"busy at the lowest speed": {nil, probetest.Warn},
		"far under the base speed": {onEach(files{"cpufreq/base_frequency": "2600000", "cpufreq/scaling_cur_freq": "1200000"}), probetest.Warn},
		"idle":                     {files{"proc/loadavg": "0.10 0.10 0.10 1/812 4242"}, probetest.OK},
		"waiting for a disk":       {files{"proc/loadavg": "40.00 30.00 9.00 1/812 4242"}, probetest.OK},
		"one CPU is fast":          {files{cpuFile(3, "cpufreq/scaling_cur_freq"): "3100000"}, probetest.OK},
		"set to the lowest speed":  {onEach(files{"cpufreq/scaling_driver": "acpi-cpufreq"}), probetest.OK},
		"capped by the operator":   {onEach(files{"cpufreq/scaling_max_freq": "800000"}), probetest.OK},
		"capped by the firmware":   {onEach(steps.With(files{"cpufreq/bios_limit": "1500000", "cpufreq/scaling_cur_freq": "1500000"})), probetest.Warn},
		"all but boost":            {onEach(steps.With(files{"cpufreq/bios_limit": "2400000", "cpufreq/scaling_cur_freq": "2400000"})), probetest.OK},
	} {
		assert.Equal(t, tc.want, start(t, crawling, tc.more).Check().Status, name)
	}
}

func chip(name string, sensor files) files {
	all := files{hwmonDir + "/hwmon0/name": name}
	for file, content := range sensor {
		all[hwmonDir+"/hwmon0/"+file] = content
	}
	return all
}

func TestSensorAlarmsNeedAReadingThatBearsThemOut(t *testing.T) {
	for name, tc := range map[string]struct {
		chip files
		want []string
	}{
		"at its critical heat": {chip("coretemp", files{"temp1_crit_alarm": "1", "temp1_crit": "100000", "temp1_input": "99000"}), []string{"SensorAlarm coretemp/temp1"}},
		"hot some time ago":    {chip("coretemp", files{"temp1_crit_alarm": "1", "temp1_crit": "100000", "temp1_input": "55000"}), nil},
		"no alarm":             {chip("coretemp", files{"temp1_crit_alarm": "0", "temp1_crit": "100000", "temp1_input": "99000"}), nil},
		"a low voltage":        {chip("nct6776", files{"in3_alarm": "1", "in3_min": "2976", "in3_max": "3632", "in3_input": "2800"}), []string{"SensorAlarm nct6776/in3"}},
		"limits never set":     {chip("nct6776", files{"in3_alarm": "1", "in3_min": "0", "in3_max": "0", "in3_input": "3300"}), nil},
		"not wired":            {chip("nct6776", files{"temp3_alarm": "1", "temp3_max": "80000", "temp3_input": "127000"}), nil},
		"an empty fan socket":  {chip("nct6776", files{"fan2_alarm": "1", "fan2_min": "600", "fan2_input": "0"}), nil},
		"only an alarm":        {chip("power_meter", files{"power1_alarm": "1"}), []string{"SensorAlarm power_meter/power1"}},
		"a drive's":            {chip("nvme", files{"temp1_alarm": "1"}), nil},
	} {
		assert.Equal(t, tc.want, start(t, tc.chip).Check().Problems(), name)
	}
}

func TestAFanThatStops(t *testing.T) {
	a := start(t, chip("nct6776", files{"fan2_alarm": "0", "fan2_min": "600", "fan2_input": "4200"}))
	assert.Empty(t, a.Check().Problems())
	stopped := chip("nct6776", files{"fan2_alarm": "1", "fan2_input": "0"})
	a.Write(stopped)
	a.Restart()
	assert.Equal(t, []string{"SensorAlarm nct6776/fan2"}, a.Check().Problems())
}

func TestIgnoredSensors(t *testing.T) {
	a := probetest.Start(t, Definition, "ignoreSensors: [pmbus/in*]", fourCPUs.With(chip("pmbus", files{"in1_alarm": "1", "curr1_alarm": "1"})))
	assert.Equal(t, []string{"SensorAlarm pmbus/curr1"}, a.Check().Problems())
}

func TestLostCPUs(t *testing.T) {
	assert.Equal(t, []string{"CPUsLost cpus"}, start(t, files{cpus.Dir + "/online": "0-2"}).Check().Problems())
	assert.Empty(t, start(t, files{cpus.Dir + "/online": "0-1", cpus.Dir + "/smt/control": "off"}).Check().Problems())

	for flags, want := range map[string][]string{"fpu vme": {"CPUsLost cpus"}, "fpu hypervisor": nil} {
		a := start(t, files{"proc/cpuinfo": fmt.Sprintf("processor\t: 0\nflags\t\t: %s\n\n", flags)})
		a.Check()
		a.Write(files{cpus.Dir + "/online": "0-1", cpus.Dir + "/present": "0-1"})
		a.Reboot()
		assert.Equal(t, want, a.Check().Problems(), flags)
		a.Ack()
		assert.Empty(t, a.Check().Problems())
	}
}

func TestClocksource(t *testing.T) {
	const marked = "clocksource: timekeeping watchdog on CPU5: Marking clocksource 'tsc' as unstable because the skew is too large:"
	slow := []string{"SlowClocksource clocksource"}
	for name, tc := range map[string]struct {
		files           files
		log             []string
		problems, notes []string
	}{
		"slow, and the log has moved on": {files: files{currentClocksource: "hpet"}, problems: slow},
		"slow by choice":                 {files: files{currentClocksource: "hpet", "proc/cmdline": "ro clocksource=hpet"}},
		"replaced by a fast one":         {files: files{currentClocksource: "kvm-clock"}, log: []string{marked}, notes: []string{"ClocksourceReplaced clocksource"}},
		"only a log":                     {log: []string{marked, "clocksource: Switched to clocksource acpi_pm"}, problems: slow},
		"an old kernel's log":            {log: []string{"Clocksource tsc unstable (delta = -8589 ns)", "Switching to clocksource hpet"}, problems: slow},
		"a normal boot":                  {log: []string{"clocksource: Switched to clocksource hpet", "clocksource: Switched to clocksource tsc"}},
		"forged":                         {log: probetest.Forgeries(marked)},
	} {
		a := probetest.Start(t, Definition, "", tc.files)
		a.Log(tc.log...)
		got := a.Check()
		assert.Equal(t, tc.problems, got.Problems(), name)
		assert.Equal(t, tc.notes, got.Notes(), name)
	}
}

func TestBadSettings(t *testing.T) {
	for want, cfg := range map[string]Config{
		"at least 1s":     {},
		"at least as lon": {Throttling: time.Hour, ThrottlingWindow: time.Minute},
		"not a pattern":   {Throttling: time.Second, ThrottlingWindow: time.Minute, IgnoreSensors: []string{"in3"}},
	} {
		assert.ErrorContains(t, cfg.Validate(), want)
	}
}
