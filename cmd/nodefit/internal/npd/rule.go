package npd

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/custom"
)

const (
	// NPD's defaults.
	defaultInterval   = duration(30 * time.Second)
	defaultTimeout    = duration(5 * time.Second)
	defaultBufferSize = 10

	// eventQuiet is how long a match of a temporary rule stands as a warning.
	eventQuiet = 5 * time.Minute
)

// check turns a rule into a check, or says why it cannot.
func (f *source) check(r rule) (c custom.Check, err error) {
	switch r.Type {
	case "permanent":
	case "temporary":
		c.Severity = probes.Warn
	default:
		return c, fmt.Errorf("its type %q is neither permanent nor temporary", r.Type)
	}
	if f.Plugin == "custom" {
		c.Exec, err = f.exec(r)
	} else {
		c.Log, err = f.log(r)
	}
	c.Reason = camelCase(r.Reason)
	if c.Reason != r.Reason && err == nil {
		f.note("reason %q is not one CamelCase word, and becomes %s", r.Reason, cmp.Or(c.Reason, "the default"))
	}
	return c, err
}

func (f *source) exec(r rule) (*custom.Exec, error) {
	switch program := path.Base(r.Path); {
	case r.Path == "":
		return nil, errors.New("it has no path")
	case strings.Contains(r.Path, `:\`):
		return nil, errors.New("it runs a Windows program")
	case program == "health-checker" || program == "log-counter":
		f.note("%s ships with NPD and not with nodefit: supply it, or use the services probe or a log check in its place", r.Path)
	case !path.IsAbs(r.Path):
		f.note("%s is relative to NPD's working folder: give the path at which nodefit finds it", r.Path)
	}
	f.noteAll("commands run only with --allow-exec, without NPD's environment, and in nodefit's container unless you set hostRoot")
	f.noteAll("a command's result is damped, and it runs more often while a change is being confirmed: set damping on a probe that should flip at once")
	return &custom.Exec{Command: append([]string{r.Path}, r.Args...)}, nil
}

// schedule returns how often a command runs, and for how long it may.
func (m *monitor) schedule(r rule) (interval, timeout time.Duration) {
	return time.Duration(cmp.Or(r.InvokeInterval, m.PluginConfig.InvokeInterval, defaultInterval)),
		time.Duration(cmp.Or(r.Timeout, m.PluginConfig.Timeout, defaultTimeout))
}

func (f *source) log(r rule) (*custom.Log, error) {
	// NPD appends the anchor in the same way, so in "a|b" it applies only to b.
	l := &custom.Log{Pattern: r.Pattern + `\z`, Clears: "reboot"}
	if r.Type == "temporary" {
		l.Clears, l.Quiet = "quiet", eventQuiet
	}
	switch {
	case r.Pattern == "":
		return nil, errors.New("it has no pattern")
	case f.Plugin == "journald" && f.PluginConfig.Source == "":
		return nil, errors.New("the file has no pluginConfig.source, which NPD requires too")
	case f.Plugin == "journald" && f.PluginConfig.Source != "kernel":
		f.fromJournal(l)
	case f.Plugin == "filelog":
		f.fromFile(l)
	default:
		f.note("lookback is not carried over: the kernel log counts from the start of the boot, and only what the kernel itself wrote")
	}
	if _, err := regexp.Compile(r.Pattern); err != nil {
		return nil, err
	}
	if spansLines(r.Pattern) {
		l.Lines = cmp.Or(f.BufferSize, defaultBufferSize)
	} else if strings.HasPrefix(r.Pattern, "^") && f.BufferSize != 1 {
		f.note("rule %s: ^ now matches at the start of each line, and in NPD only at the start of its buffer", r.Reason)
	}
	if r.MessageSuffix != "" {
		f.note("rule %s: patternGeneratedMessageSuffix is not added to the message; it could go in the check's remedy", r.Reason)
	}
	return l, nil
}

// lookback is never zero. That would mean our default; to NPD it means no line from before it started.
func (m *monitor) lookback() time.Duration { return cmp.Or(time.Duration(m.Lookback), time.Second) }

func (f *source) fromJournal(l *custom.Log) {
	l.Journal, l.Lookback = &custom.Journal{Identifier: f.PluginConfig.Source}, f.lookback()
	f.noteAll("the journal is read at each interval (30s) by the host's journalctl, which the chart's unprivileged profile cannot run")
	f.noteAll("only what root logs to the journal counts, where in NPD any user's entries did: set journal.uids for a service that runs as another user")
	if f.LogPath != "" && !slices.Contains([]string{"/var/log/journal", "/run/log/journal"}, path.Clean(f.LogPath)) {
		f.note("logPath %s is not carried over: the host's own journal is read, in /var/log/journal and /run/log/journal", f.LogPath)
	}
	if len(f.SkipList) > 0 {
		f.note("skipList is not carried over: NPD does not apply it to the journal either")
	}
}

func (f *source) fromFile(l *custom.Log) {
	l.File, l.Extract, l.Lookback = f.LogPath, f.PluginConfig.Message, f.lookback()
	var skip []string
	for _, text := range f.SkipList {
		skip = append(skip, regexp.QuoteMeta(text))
	}
	l.Ignore = strings.Join(skip, "|")
	known := []string{"Jan _2 15:04:05", "Jan 02 15:04:05", "2006-01-02T15:04:05", "2006-01-02 15:04:05"}
	if format := f.PluginConfig.TimestampFormat; !slices.ContainsFunc(known, func(start string) bool { return strings.HasPrefix(format, start) }) {
		f.note("timestampFormat %q is not understood, so only lines written while nodefit runs count", format)
	}
}

// spansLines reports whether a pattern was written to match several lines.
func spansLines(pattern string) bool {
	return regexp.MustCompile(`\n|\\n|\(\?[imU]*s|\\s\\S|\\S\\s`).MatchString(strings.NewReplacer("[^\n]", "", `[^\n]`, "").Replace(pattern))
}
