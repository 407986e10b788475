package cpu

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/setting"
	"nodefit.io/nodefit/probes/internal/source"
)

const (
	hwmonDir = "/sys/class/hwmon"
	// sensorPatience is how long a check waits for the chips, some of which are behind a slow bus.
	sensorPatience = 5 * time.Second
)

// othersChips belong to other probes, and reading them wakes a drive or a GPU.
var othersChips = []string{"nvme", "drivetemp", "amdgpu", "nouveau", "radeon", "i915", "xe"}

var alarmFile = lazy.Regexp(`^((temp|in|curr|power|fan)\d+)_(?:(min|max|lcrit|crit|emergency|cap)_)?alarm$`)

// spinningFans have turned during this boot. A fan that never has is an empty socket.
var spinningFans = probes.Memory[[]string]{Key: "spinningFans", Lifetime: probes.ThisBoot}

// sensors reads the hwmon chips' alarms.
type sensors struct {
	call host.Call[sensorReport]
	// chips and alarms belong to the call's function. They change only when a driver comes or goes.
	chips  []string
	alarms []alarm
}

type sensorReport struct {
	watched  int
	raised   []probes.Finding
	spinning []string
}

func (s *sensors) judge(ctx context.Context, res *probes.Result, req probes.Request, h *host.Host, ignored []string) error {
	ctx, cancel := context.WithTimeout(ctx, sensorPatience)
	defer cancel()
	spinning := spinningFans.Recall(req)
	report, err := s.call.Do(ctx, func() (sensorReport, error) { return s.read(h, ignored, spinning) })
	if source.Broken(err) != nil {
		return fmt.Errorf("cannot read the sensors: %w", err)
	}
	if report.watched > 0 {
		res.Add(report.raised...)
		res.Measure(alarmsMetric, float64(len(report.raised)))
		spinningFans.Store(res, report.spinning)
	}
	return nil
}

func (s *sensors) read(h *host.Host, ignored, spinning []string) (sensorReport, error) {
	chips, err := h.Numbered(hwmonDir, "hwmon")
	if err != nil {
		return sensorReport{}, err
	}
	if !slices.Equal(chips, s.chips) {
		s.chips, s.alarms = chips, findAlarms(h, chips, ignored)
	}
	report := sensorReport{watched: len(s.alarms), spinning: spinning}
	for _, a := range s.alarms {
		hasSpun := slices.Contains(report.spinning, a.name)
		if a.kind == "fan" && !hasSpun {
			if rpm, _ := a.number("input"); rpm <= 0 {
				continue
			}
			report.spinning = append(report.spinning, a.name)
		}
		reported := slices.ContainsFunc(report.raised, func(f probes.Finding) bool { return f.Subject == a.name })
		if !reported && a.isRaised() {
			label, _ := h.Text(a.prefix + "label")
			report.raised = append(report.raised, sensorAlarm.On(a.name, "%s is past its limit", cmp.Or(label, "the sensor")))
		}
	}
	return report, nil
}

func findAlarms(h *host.Host, chips, ignored []string) (alarms []alarm) {
	seen := map[string]int{}
	for _, chip := range chips {
		dir := path.Join(hwmonDir, chip)
		driver, _ := h.Text(path.Join(dir, "name"))
		if slices.Contains(othersChips, driver) {
			continue
		}
		name := cmp.Or(driver, chip)
		if seen[name]++; seen[name] > 1 {
			name += "." + strconv.Itoa(seen[name]-1)
		}
		files, _ := h.List(dir)
		for _, file := range files {
			m := alarmFile().FindStringSubmatch(file)
			if m == nil || driver == "coretemp" && m[1] != "temp1" { // the package's is as hot as its hottest core
				continue
			}
			a := alarm{host: h, name: name + "/" + m[1], prefix: path.Join(dir, m[1]) + "_", kind: m[2], limit: m[3]}
			if !setting.Matches(ignored, a.name) {
				alarms = append(alarms, a)
			}
		}
	}
	return alarms
}

// An alarm is one of a sensor's alarm files.
type alarm struct {
	host *host.Host
	// name is the sensor's, such as "coretemp/temp1". prefix starts the paths of its files.
	name, prefix string
	// kind is what it measures. limit is the one that the alarm is for, and empty for all of them.
	kind, limit string
}

func (a alarm) number(file string) (n int64, ok bool) {
	text, _ := a.host.Text(a.prefix + file)
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

// isRaised reports whether the alarm is set and the reading bears it out. Many alarms stay
// set after the event, or are set for ever on an input that is not wired or has no limits.
func (a alarm) isRaised() bool {
	if set, _ := a.number(strings.TrimPrefix(a.limit+"_alarm", "_")); set == 0 {
		return false
	}
	reading, ok := a.number("input")
	if !ok {
		return true
	}
	var slack int64
	switch a.kind {
	case "temp":
		if reading <= 0 || reading >= 125_000 { // an open circuit
			return false
		}
		slack = 3000 // a CPU at its limit hovers just under it
	case "in":
		if reading == 0 {
			return false
		}
	}
	limits, anyKnown := []string{a.limit}, false
	if a.limit == "" {
		limits = []string{"min", "max", "crit"}
	}
	for _, name := range limits {
		limit, known := a.number(name)
		anyKnown = anyKnown || known
		if lower := name == "min" || name == "lcrit"; limit > 0 && (lower && reading < limit || !lower && reading >= limit-slack) {
			return true
		}
	}
	return !anyKnown
}
