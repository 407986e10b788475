package custom

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

const appLog = "/var/log/app.log"

func appendTo(t *testing.T, n *probetest.Node, text string) {
	t.Helper()
	f, err := os.OpenFile(n.Dir+appLog, os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o644)
	require.NoError(t, err)
	defer f.Close()
	_, err = f.WriteString(text)
	require.NoError(t, err)
}

// onBothLogs runs a test on the kernel log, and on a file.
func onBothLogs(t *testing.T, l Log, test func(t *testing.T, n *probetest.Node, after func(lines ...string) probetest.Outcome)) {
	for name, file := range map[string]string{"kernel": "", "file": appLog} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, probetest.Files{appLog: ""})
			l.File = file
			p := build(t, n, Check{Log: &l})
			require.Equal(t, probetest.OK, n.Check(p).Status)
			test(t, n, func(lines ...string) probetest.Outcome {
				for _, line := range lines {
					n.Log(line)
					appendTo(t, n, line+"\n")
				}
				return n.Check(p)
			})
		})
	}
}

func TestMatchesCountWithinTheWindowAndClearByQuiet(t *testing.T) {
	const line = "nfs: server filer not responding"
	l := Log{Pattern: `^nfs: server \S+ not responding`, Ignore: "scratch", Count: 3, Window: 10 * time.Minute, Clears: "quiet", Quiet: time.Hour}
	onBothLogs(t, l, func(t *testing.T, n *probetest.Node, after func(...string) probetest.Outcome) {
		assert.Equal(t, probetest.OK, after(line, line, "nfs: server scratch not responding", "app: "+line).Status)
		n.Advance(30 * time.Minute)
		assert.Equal(t, probetest.OK, after(line).Status, "the first two are out of the window")
		o := after(line, line)
		require.Equal(t, probetest.Fail, o.Status)
		assert.Contains(t, o.Findings[0].Message, line)
		n.Advance(50 * time.Minute)
		assert.Equal(t, probetest.Fail, after().Status)
		n.Advance(11 * time.Minute)
		assert.Equal(t, probetest.OK, after().Status)
	})
}

func TestAMatchThatClearsByRebootStandsUntilAcknowledged(t *testing.T) {
	onBothLogs(t, Log{Pattern: `read-only\z`, Clears: "reboot"}, func(t *testing.T, n *probetest.Node, after func(...string) probetest.Outcome) {
		assert.Equal(t, probetest.OK, after("read-only mode is off").Status)
		assert.Equal(t, probetest.Fail, after("Remounting filesystem read-only").Status)
		n.Advance(100 * time.Hour)
		assert.Equal(t, probetest.Fail, after().Status)
		n.Ack()
		assert.Equal(t, probetest.OK, after().Status)
	})
}

func TestAPatternCanSpanExtractedLines(t *testing.T) {
	l := Log{Pattern: `^stuck\n(.*\n)*in unmount\z`, Extract: `msg="(.*)"`, Lines: 3, Clears: "reboot"}
	onBothLogs(t, l, func(t *testing.T, _ *probetest.Node, after func(...string) probetest.Outcome) {
		assert.Equal(t, probetest.OK, after(`msg="stuck"`, `msg="a"`, `msg="b"`, `msg="in unmount"`).Status, "too far apart")
		assert.Equal(t, probetest.Fail, after(`msg="stuck"`, `no message`, `msg="a"`, `msg="in unmount"`).Status)
	})
}

func TestAnUnreadableLogIsUnknown(t *testing.T) {
	n := probetest.New(t, probetest.Files{appLog + "/": ""})
	denied := errors.New("denied")
	_, err := build(t, n, Check{Log: &Log{Pattern: "x", Clears: "reboot"}}).Check(t.Context(), probes.Request{LogErr: denied})
	assert.ErrorIs(t, err, denied)

	onFile := build(t, n, Check{Log: &Log{File: appLog, Pattern: "x", Clears: "reboot"}})
	assert.Equal(t, probetest.Unknown, n.Check(onFile).Status)
	assert.NotImplements(t, (*probes.LogReader)(nil), onFile)
}

func TestLinesAlreadyInAFileCountByTheirTime(t *testing.T) {
	ago := func(d time.Duration, layout string) string {
		return time.Now().UTC().Add(-d).Format(layout) + " FATAL\n"
	}
	fatal := Check{Log: &Log{File: appLog, Pattern: "FATAL", Clears: "reboot", Lookback: time.Hour}}
	for name, c := range map[string]struct {
		files probetest.Files
		want  []string
	}{
		"recent":           {probetest.Files{appLog: ago(time.Minute, time.Stamp)}, []string{"LogMatched " + appLog}},
		"old":              {probetest.Files{appLog: ago(2*time.Hour, time.RFC3339)}, nil},
		"in the future":    {probetest.Files{appLog: ago(-2*time.Hour, time.RFC3339)}, nil},
		"before this boot": {probetest.Files{appLog: ago(30*time.Minute, time.RFC3339), "proc/uptime": "60 0"}, nil},
		"too far back":     {probetest.Files{appLog: ago(time.Minute, time.Stamp) + strings.Repeat("filler\n", maxBacklog/7+1)}, nil},
		"undated":          {probetest.Files{appLog: "FATAL\n"}, []string{"UndatedLines " + appLog}},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, c.files)
			o := n.Check(build(t, n, fatal))
			assert.Equal(t, c.want, append(o.Problems(), o.Notes()...))
		})
	}
	t.Run("once, across a restart", func(t *testing.T) {
		n := probetest.New(t, probetest.Files{appLog: ago(time.Minute, time.RFC3339)})
		p := build(t, n, fatal)
		require.Equal(t, probetest.Fail, n.Check(p).Status)
		n.Ack()
		require.Equal(t, probetest.OK, n.Check(p).Status)
		assert.Equal(t, probetest.OK, n.Check(build(t, n, fatal)).Status)
	})
	t.Run("all, if the file is new", func(t *testing.T) {
		n := probetest.New(t, nil)
		p := build(t, n, fatal)
		require.Equal(t, probetest.Absent, n.Check(p).Status)
		n.Write(probetest.Files{appLog: "FATAL\n"})
		assert.Equal(t, probetest.Fail, n.Check(p).Status)
	})
}

func TestTailSeesEachLineOnce(t *testing.T) {
	n := probetest.New(t, probetest.Files{appLog: "one\r\ntw"})
	follower := tail{host: n.Env().Host, name: appLog}
	read := func() (lines []string) {
		require.NoError(t, follower.read(t.Context(), func(line string) { lines = append(lines, line) }))
		return lines
	}
	assert.Equal(t, []string{"one"}, read())
	appendTo(t, n, "o\n"+strings.Repeat("x", 3*maxLine)+"tail\nthree\n")
	assert.Equal(t, []string{"two", strings.Repeat("x", maxLine), "three"}, read())
	assert.Empty(t, read())

	appendTo(t, n, "before the rename\n")
	require.NoError(t, os.Rename(n.Dir+appLog, n.Dir+appLog+".1"))
	appendTo(t, n, "after the rename\n")
	assert.Equal(t, []string{"before the rename", "after the rename"}, read())

	n.Write(probetest.Files{appLog + ".1": "after the rename\nbefore the copy\n"})
	n.Write(probetest.Files{appLog: "truncated\n"})
	assert.Equal(t, []string{"before the copy", "truncated"}, read())
}

func TestLineTime(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 10, 0, 0, time.FixedZone("", 2*3600))
	for line, want := range map[string]string{
		"Jan  1 00:05:00 node smartd[1]: x":                          "2026-12-31T22:05:00Z",
		"Dec 31 23:59:00 node smartd[1]: x":                          "2026-12-31T21:59:00Z",
		"2026-12-31T22:05:00.123456+00:00 node kernel: x":            "2026-12-31T22:05:00Z",
		`time="2026-12-31T14:05:00.5-0800" level=error msg=x`:        "2026-12-31T22:05:00Z",
		`{"ts":"2026-12-31T22:05:00Z"}`:                              "2026-12-31T22:05:00Z",
		"[2027-01-01 00:05:00] x":                                    "2026-12-31T22:05:00Z",
		"2027-13-01 00:05:00 x":                                      "",
		strings.Repeat("x", maxTimestampEnd) + "2027-01-01 00:05:00": "",
	} {
		var got string
		if at, ok := lineTime(line, now); ok {
			got = at.UTC().Format(time.RFC3339)
		}
		assert.Equal(t, want, got, line)
	}
}

func FuzzLineTime(f *testing.F) {
	f.Add("Feb 29 00:05:00 x")
	f.Add("t=2026-12-31T14:05:00.5-0800")
	f.Fuzz(func(t *testing.T, line string) {
		if _, ok := lineTime(line, time.Unix(1.8e9, 0)); ok {
			require.Contains(t, line, ":")
		}
	})
}

func FuzzRequiredTextIsInEveryMatch(f *testing.F) {
	f.Add(`task (\S+) blocked( for)+ ever\z`, "task a blocked for ever")
	f.Add(`(?i)error`, "ERROR")
	f.Add(`long branch|b`, "b")
	f.Add(`a(optional)?(none)*`, "a")
	f.Add(`a\x{FFFD}`, "a\xff")
	f.Fuzz(func(t *testing.T, pattern, line string) {
		if re, err := regexp.Compile(pattern); err == nil && re.MatchString(line) {
			require.Contains(t, line, requiredText(pattern))
		}
	})
}

func BenchmarkReadLog(b *testing.B) {
	p := New(probes.Env{}, "mine", Config{Check: Check{Log: &Log{Pattern: `.*\[Hardware Error\]: event severity: fatal$\z`, Clears: "reboot"}}}).(probes.LogReader)
	for b.Loop() {
		p.ReadLog(host.Record{Text: "cni0: port 12(veth3f2a91c4) entered forwarding state"})
	}
}
