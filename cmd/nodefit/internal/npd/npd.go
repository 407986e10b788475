// Package npd turns node-problem-detector's config files into nodefit's.
package npd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"nodefit.io/nodefit/probes/custom"
)

// A File is one of NPD's config files.
type File struct {
	Name string
	Data []byte
}

// Import returns a valid config, and notes on all that it could not carry over
// unchanged. The config holds the notes too, as comments.
func Import(files []File) (config []byte, notes []string, err error) {
	var im importer
	for _, file := range files {
		if err := im.read(file); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	for _, c := range im.declared {
		if im.forCondition(c.Type) == nil {
			im.noteAll("condition %s will not be published: none of its rules is carried over", c.Type)
		}
	}
	notes = slices.Concat(im.notes, im.general)
	config, err = render(im.probes, notes)
	return config, notes, err
}

type importer struct {
	probes   []probe
	declared []condition
	// notes are about one file, and general about the whole.
	notes, general []string
}

// A source is the monitor being imported.
type source struct {
	*importer
	monitor
	file string
}

func (im *importer) read(file File) error {
	m, unknown, err := parseMonitor(file.Data)
	if err != nil {
		return err
	}
	f := &source{im, m, file.Name}
	switch m.Plugin {
	case "custom", "kmsg", "journald", "filelog":
	case "":
		if !slices.ContainsFunc(unknown, isStatsKey) {
			return errors.New("it names no plugin, so it is not the config of one of NPD's monitors")
		}
		f.note("not carried over: system stats are metrics alone, which node_exporter provides")
		return nil
	default:
		f.note("not carried over: plugin %q is unknown", m.Plugin)
		return nil
	}
	im.declared = append(im.declared, m.Conditions...)
	for _, r := range m.Rules {
		if err := f.importRule(r); err != nil {
			f.note("rule %s is not carried over: %v", r.Reason, err)
		}
	}
	f.noteSettings(unknown)
	return nil
}

func isStatsKey(key string) bool {
	return slices.Contains([]string{"cpu", "disk", "host", "memory", "net", "osFeature", "invokeInterval"}, key)
}

// importRule adds a rule to the probe of its condition. The temporary rules of a source, which
// have no condition, share a probe that only warns.
func (f *source) importRule(r rule) error {
	if r.Type == "temporary" && r.Path != "" && slices.ContainsFunc(f.Rules, func(other rule) bool {
		return other.Type == "permanent" && other.Path == r.Path && slices.Equal(other.Args, r.Args)
	}) {
		f.note("temporary rule %s is left out: a permanent rule runs the same command, and its changes are Events too", r.Reason)
		return nil
	}
	check, err := f.check(r)
	if err != nil {
		return err
	}
	existing, p, err := f.probeFor(r)
	if err != nil {
		return err
	}
	if check.Exec != nil {
		interval, timeout := f.schedule(r)
		if p.Interval > 0 && (p.Interval != interval || p.Timeout != withMargin(timeout)) {
			f.note("the commands of probe %s share the shortest of their intervals and the longest of their timeouts", p.name)
		}
		p.Interval, p.Timeout = min(cmp.Or(p.Interval, interval), interval), max(p.Timeout, withMargin(timeout))
	}
	// A reason has one way to clear, and that differs between a log check and a command.
	if slices.ContainsFunc(p.All, func(c custom.Check) bool { return c.Reason == check.Reason && (c.Log == nil) != (check.Log == nil) }) {
		check.Reason += "Too"
		f.note("rule %s becomes %s, since a command and a log cannot share a reason", r.Reason, check.Reason)
	}
	p.All = append(slices.Clone(p.All), check)
	if err := p.validate(); err != nil {
		return err
	}
	if r.Type == "temporary" {
		f.note("temporary rules become warnings of probe %s, which has a condition of its own; an Event marks each start and end, not each occurrence", p.name)
	}
	if existing != nil {
		*existing = p
	} else {
		f.probes = append(f.probes, p)
	}
	return nil
}

// probeFor returns a copy of the probe that a rule belongs in, and the original unless it is new.
func (f *source) probeFor(r rule) (existing *probe, p probe, err error) {
	if r.Type == "temporary" {
		existing = f.find(func(p probe) bool { return p.Condition == nil && p.source == f.Source })
		if existing != nil {
			return existing, *existing, nil
		}
		return nil, probe{name: f.freeName(cmp.Or(f.Source, "npd") + "-events"), source: f.Source}, nil
	}
	i := slices.IndexFunc(f.Conditions, func(c condition) bool { return c.Type == r.Condition })
	if i < 0 || r.Condition == "" {
		return nil, p, fmt.Errorf("the file does not declare its condition %q", r.Condition)
	}
	declared := f.Conditions[i]
	healthy := camelCase(declared.Reason)
	existing = f.forCondition(r.Condition)
	if existing != nil {
		p = *existing
	} else {
		p = probe{name: f.freeName(r.Condition), Condition: &conditionSettings{r.Condition, problemPolarity, healthy}}
	}
	if p.Condition.HealthyReason != declared.Reason {
		f.note("the healthy reason of %s is %s, not %q", r.Condition, cmp.Or(p.Condition.HealthyReason, "Healthy"), declared.Reason)
	}
	if declared.Message != "" {
		f.noteAll("a healthy condition keeps its reason, but not its message")
	}
	return existing, p, nil
}

func (im *importer) find(match func(probe) bool) *probe {
	if i := slices.IndexFunc(im.probes, match); i >= 0 {
		return &im.probes[i]
	}
	return nil
}

func (im *importer) forCondition(conditionType string) *probe {
	return im.find(func(p probe) bool { return p.Condition != nil && p.Condition.Type == conditionType })
}

// freeName returns a probe name that neither an import nor a built-in probe has.
func (im *importer) freeName(text string) string {
	name := probeName(text)
	for n := 2; builtIn(name) || im.find(func(p probe) bool { return p.name == name }) != nil; n++ {
		name = probeName(text) + "-" + strconv.Itoa(n)
	}
	return name
}

// noteSettings names the settings of a file that have no counterpart.
func (f *source) noteSettings(unknown []string) {
	for _, key := range unknown {
		f.note("key %q is unknown, and not carried over", key)
	}
	if f.Delay > 0 {
		f.note("delay is not carried over: lines from the first minutes of a boot count too")
	}
	if f.Plugin == "custom" {
		f.noteAll("max_output_length and concurrency are not carried over: a message holds up to 512 bytes, and commands run side by side")
		f.noteAll("enable_message_change_based_condition_update and skip_initial_status are not carried over: a condition is never healthy before it is measured")
	}
	if f.MetricsReporting {
		f.noteAll("problem_counter and problem_gauge are not exported: alerts on them need nodefit's own metrics")
	}
}

func (f *source) note(format string, args ...any) {
	addNote(&f.notes, f.file+": "+fmt.Sprintf(format, args...))
}

func (im *importer) noteAll(format string, args ...any) {
	addNote(&im.general, fmt.Sprintf(format, args...))
}

// addNote adds a note once, as one printable line. So text that it quotes cannot break out of
// a YAML comment, or send control codes to the terminal.
func addNote(notes *[]string, note string) {
	note = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, note)
	if !slices.Contains(*notes, note) {
		*notes = append(*notes, note)
	}
}
