package npd

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/probes/probetest"
)

func importAll(t *testing.T, monitors ...string) (text, notes string) {
	t.Helper()
	var files []File
	for i, m := range monitors {
		files = append(files, File{fmt.Sprintf("%d.json", i), []byte(m)})
	}
	out, list, err := Import(files)
	require.NoError(t, err)
	for _, note := range list {
		assert.Contains(t, string(out), "# - "+note+"\n")
	}
	return string(out[strings.Index(string(out), "\ncustom:")+1:]), strings.Join(list, "\n")
}

// oneRule is a monitor with one condition and one permanent rule on it.
func oneRule(top, rule string) string {
	return `{` + top + `, "conditions": [{"type": "DiskBad", "reason": "DiskIsFine"}],
		"rules": [{"type": "permanent", "condition": "DiskBad", "reason": "DiskFailed", ` + rule + `}]}`
}

const plugins = `{
	"plugin": "custom", "source": "site", "pluginConfig": {"invoke_interval": "1m", "timeout": "10s"},
	"conditions": [{"type": "NTPProblem", "reason": "NTPIsUp", "message": "fine"}],
	"rules": [
		{"type": "temporary", "reason": "NTPIsDown", "path": "/checks/ntp"},
		{"type": "permanent", "condition": "NTPProblem", "reason": "NTPIsDown", "path": "/checks/ntp"},
		{"type": "permanent", "condition": "NTPProblem", "reason": "NTPDrifts", "path": "/checks/drift", "args": ["--max", "1", "a: b"], "timeout": "3s", "invoke_interval": "20s"},
		{"type": "temporary", "reason": "TableFull", "path": "/checks/table"}
	]}`

func TestPluginsKeepTheirScriptsConditionsAndReasons(t *testing.T) {
	text, notes := importAll(t, plugins)
	assert.Equal(t, `custom:
  ntp-problem:
    condition: {type: NTPProblem, polarity: trueIsProblem, healthyReason: NTPIsUp}
    interval: 20s
    timeout: 11s
    all:
      - reason: NTPIsDown
        exec:
          command: [/checks/ntp]
      - reason: NTPDrifts
        exec:
          command: [/checks/drift, --max, "1", 'a: b']
  site-events:
    interval: 1m0s
    timeout: 11s
    reason: TableFull
    severity: warn
    exec:
      command: [/checks/table]
`, text)
	for _, want := range []string{"temporary rule NTPIsDown is left out", "shortest of their intervals", "--allow-exec", "not its message"} {
		assert.Contains(t, notes, want)
	}
}

func TestJournaldRulesReadTheSameIdentifier(t *testing.T) {
	text, notes := importAll(t, `{
		"plugin": "journald", "pluginConfig": {"source": "storaged"}, "source": "storage-monitor",
		"logPath": "/var/log/journal/", "lookback": "20m",
		"conditions": [{"type": "PoolLost", "reason": "PoolIsThere"}],
		"rules": [
			{"type": "permanent", "condition": "PoolLost", "reason": "PoolGone", "pattern": "pool \\w+ is gone"},
			{"type": "temporary", "reason": "PoolSlow", "pattern": "slow\\nretrying"}
		]}`)
	assert.Equal(t, `custom:
  pool-lost:
    condition: {type: PoolLost, polarity: trueIsProblem, healthyReason: PoolIsThere}
    reason: PoolGone
    log:
      journal: {identifier: storaged}
      pattern: pool \w+ is gone\z
      clears: reboot
      lookback: 20m0s
  storage-monitor-events:
    reason: PoolSlow
    severity: warn
    log:
      journal: {identifier: storaged}
      pattern: slow\nretrying\z
      lines: 10
      clears: quiet
      quiet: 5m0s
      lookback: 20m0s
`, text)
	assert.Contains(t, notes, "only what root logs")
	assert.NotContains(t, notes, "logPath")
}

func TestAConditionInTwoFilesIsOneProbe(t *testing.T) {
	text, notes := importAll(t, oneRule(`"plugin": "custom"`, `"path": "/check"`), oneRule(`"plugin": "kmsg"`, `"pattern": "x"`))
	assert.Equal(t, 1, strings.Count(text, "type: DiskBad"))
	assert.Contains(t, text, "exec:")
	assert.Contains(t, text, "log:")
	assert.Contains(t, notes, "becomes DiskFailedToo")
}

func TestPatternsMatchWhatTheyDidInNPD(t *testing.T) {
	const kmsg = `"plugin": "kmsg"`
	const filelog = `"plugin": "filelog", "logPath": "/log", "skipList": ["audit["], "pluginConfig": {"message": "msg=\"(.*)\"", "timestampFormat": "Jan _2 15:04:05"}`
	for name, c := range map[string]struct {
		top, pattern string
		passes, hits string
	}{
		"anchored at the end":          {kmsg, `disk \\w+ died`, "disk a died, or not", "scsi: disk a died"},
		"only in the last alternative": {kmsg, `died|gone`, "gone fishing", "died today"},
		"over several lines":           {kmsg + `, "bufferSize": 3`, `reset\\n(.*\\n)*timeout`, "reset\na\nb\ntimeout", "reset\na\ntimeout"},
		"the journal's kernel lines":   {`"plugin": "journald", "pluginConfig": {"source": "kernel"}`, `died`, "fine", "died"},
		"a file's message":             {filelog, `died`, `audit[1] msg="died"` + "\ndied", `msg="died" level=error`},
	} {
		t.Run(name, func(t *testing.T) {
			text, _ := importAll(t, oneRule(c.top, `"pattern": "`+c.pattern+`"`))
			file, err := config.Parse([]byte(text))
			require.NoError(t, err)
			cfg, err := file.For(nil)
			require.NoError(t, err)
			n := probetest.New(t, probetest.Files{"log": ""})
			p := cfg.Probes[len(cfg.Probes)-1].New(n.Env())
			n.Check(p)
			var log string
			after := func(lines string) probetest.Outcome {
				log += lines + "\n"
				n.Write(probetest.Files{"log": log})
				n.Log(strings.Split(lines, "\n")...)
				return n.Check(p)
			}
			assert.Equal(t, probetest.OK, after(c.passes).Status)
			o := after(c.hits)
			require.Equal(t, probetest.Fail, o.Status)
			assert.Equal(t, "DiskFailed", o.Findings[0].Reason)
		})
	}
}

func TestWhatIsLostIsNamed(t *testing.T) {
	const journald = `"plugin": "journald", "pluginConfig": {"source": "dockerd"}`
	kmsg := func(rule string) string { return oneRule(`"plugin": "kmsg"`, rule) }
	for want, c := range map[string]struct {
		monitor string
		carried bool
	}{
		"no pluginConfig.source":                {oneRule(`"plugin": "journald"`, `"pattern": "x"`), false},
		"identifier: must be one line":          {oneRule(`"plugin": "journald", "pluginConfig": {"source": "a\nb"}`, `"pattern": "x"`), false},
		"logPath /mnt/other is not carried":     {oneRule(journald+`, "logPath": "/mnt/other"`, `"pattern": "x"`), true},
		"skipList is not carried":               {oneRule(journald+`, "skipList": ["a"]`, `"pattern": "x"`), true},
		"DiskBad will not be published":         {kmsg(`"pattern": "("`), false},
		"system stats":                          {`{"cpu": {}, "invokeInterval": "60s"}`, false},
		`plugin "syslog" is unknown`:            {`{"plugin": "syslog"}`, false},
		"Windows":                               {oneRule(`"plugin": "custom"`, `"path": "C:\\check.exe"`), false},
		`does not declare its condition "Else"`: {kmsg(`"pattern": "x", "condition": "Else"`), false},
		"belongs to Kubernetes":                 {strings.ReplaceAll(kmsg(`"pattern": "x"`), "DiskBad", "DiskPressure"), false},
		"neither permanent nor temporary":       {kmsg(`"pattern": "x", "type": "other"`), false},
		`key "rules.patern" is unknown`:         {kmsg(`"pattern": "x", "patern": "y"`), true},
		"becomes DiskIsGone":                    {kmsg(`"pattern": "x", "reason": "disk is gone"`), true},
		"patternGeneratedMessageSuffix":         {kmsg(`"pattern": "x", "patternGeneratedMessageSuffix": "see the wiki"`), true},
		"^ now matches":                         {kmsg(`"pattern": "^x"`), true},
		"delay":                                 {oneRule(`"plugin": "kmsg", "delay": "5m"`, `"pattern": "x"`), true},
		"timestampFormat":                       {oneRule(`"plugin": "filelog", "logPath": "/log", "pluginConfig": {"timestampFormat": "0102 15:04"}`, `"pattern": "x"`), true},
		"ships with NPD":                        {oneRule(`"plugin": "custom"`, `"path": "/bin/log-counter"`), true},
		"./a mode: enforce [2J is relative":     {oneRule(`"plugin": "custom"`, `"path": "./a\nmode: enforce\u001b[2J"`), true},
	} {
		t.Run(want, func(t *testing.T) {
			text, notes := importAll(t, c.monitor)
			assert.Contains(t, notes, want)
			assert.Equal(t, c.carried, strings.Contains(text, "DiskBad"), text)
		})
	}
}

func TestBadInputIsAnError(t *testing.T) {
	for input, want := range map[string]string{
		"{\n\"plugin\": \"kmsg\",\n}":                "bad.json: line 3",
		`{"kind": "ConfigMap"}`:                      "names no plugin",
		`{"plugin": "kmsg", "lookback": "soon"}`:     `line 1: lookback: "soon" is not a duration`,
		``:                                           "the file is empty",
		"{\n\"rules\": [\n{\"reason\": ":             "line 3: rules[0].reason: the file ends too early",
		"{\"rules\": [{},\n{\"pattern\": \"\\d\"}]}": "line 2: rules[1].pattern: not valid JSON",
		"{\"plugin\": \"kmsg\"}\n{}":                 "line 2: not valid JSON",
		"plugin: kmsg":                               "line 1: not valid JSON",
		`[]`:                                         "line 1: expected an object in { }, and found a list",
		"{\n\"bufferSize\":\n\"10\"}":                `line 3: bufferSize: expected a whole number, and found the text "10"`,
		`{"bufferSize": 1.5}`:                        "bufferSize: expected a whole number, and found the number 1.5",
		`{"metricsReporting": "yes"}`:                "metricsReporting: expected true or false",
		`{"pluginConfig": {"timeout": 5}}`:           `pluginConfig.timeout: expected a duration in quotes, such as "30s", and found the number 5`,
		`{"Rules": {}}`:                              "Rules: expected a list in [ ], and found an object",
		`{"rules": [{"args": ["-v", true]}]}`:        "rules[0].args[1]: expected text in quotes, and found true",
	} {
		_, _, err := Import([]File{{"bad.json", []byte(input)}})
		require.ErrorContains(t, err, want)
		assert.NotRegexp(t, goWords, err.Error())
	}
}

var goWords = `Go (struct|value)|unmarshal|npd\.`

func TestAFileIsReadAsWindowsSavesIt(t *testing.T) {
	want, _ := importAll(t, plugins)
	for name, saved := range map[string]encoding.Encoding{
		"UTF-8":    unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		text, err := saved.NewEncoder().String(strings.ReplaceAll(plugins, "\n", "\r\n"))
		require.NoError(t, err)
		got, _ := importAll(t, text)
		assert.Equal(t, want, got, name)
	}
}

func TestProbeNamesAreFree(t *testing.T) {
	im := importer{probes: []probe{{name: "gpu-xid-error"}}}
	for condition, want := range map[string]string{
		"NTPProblem":              "ntp-problem",
		"CorruptOverlay2":         "corrupt-overlay2",
		"example.com/DiskOK":      "example-com-disk-ok",
		"GPUXidError":             "gpu-xid-error-2",
		"Bond":                    "bond-2",
		strings.Repeat("Abc", 20): strings.Repeat("abc-", 8) + "abc",
	} {
		assert.Equal(t, want, im.freeName(condition))
	}
}

func FuzzImport(f *testing.F) {
	f.Add(plugins)
	f.Add(oneRule(`"plugin": "filelog", "logPath": "/log", "skipList": ["a"], "pluginConfig": {"message": "[^\n]*"}`, `"pattern": "a\nb"`))
	f.Fuzz(func(t *testing.T, monitor string) {
		if text, _, err := Import([]File{{"f.json", []byte(monitor)}}); err == nil {
			_, err := config.Parse(text)
			require.NoError(t, err)
		} else if !regexp.MustCompile(goWords).MatchString(monitor) {
			assert.NotRegexp(t, goWords, err.Error())
		}
	})
}
