package custom

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

// How journalctl itself behaves is tested in test/custom, against a real journald.

func exported(cursor string, at time.Duration, message string) string {
	size := binary.LittleEndian.AppendUint64(nil, uint64(len(message)))
	return fmt.Sprintf("__CURSOR=%s\n__MONOTONIC_TIMESTAMP=%d\nMESSAGE\n%s%s\n\n", cursor, at.Microseconds(), size, message)
}

func TestParseExport(t *testing.T) {
	const plain = "__CURSOR=s=1;i=2\n__REALTIME_TIMESTAMP=9\n__MONOTONIC_TIMESTAMP=1000000\nMESSAGE=a=b\n\n"
	first := journalEntry{cursor: "s=1;i=2", at: time.Second, message: "a=b"}
	long := exported("long", time.Second, strings.Repeat("x", 3*maxLine))
	for name, c := range map[string]struct {
		output string
		cut    bool
		want   []journalEntry
		err    error
	}{
		"nothing":                  {},
		"plain text":               {output: plain + plain, want: []journalEntry{first, first}},
		"a message like an entry":  {output: exported("c", time.Second, "\n\n"+plain), want: []journalEntry{{cursor: "c", at: time.Second, message: "\n\n" + plain}}},
		"an unfinished last entry": {output: plain + long[:2*maxLine], cut: true, want: []journalEntry{first}},
		"an entry that never fits": {output: long[:2*maxLine], cut: true, want: []journalEntry{{cursor: "long", at: time.Second, message: strings.Repeat("x", maxLine)}}},
		"another format":           {output: "Jan 01 00:00:00 node app[1]: hello\n", err: errNotExport},
		"no cursor":                {output: "__MONOTONIC_TIMESTAMP=1\nMESSAGE=a\n\n", err: errNotExport},
		"no time":                  {output: "__CURSOR=c\nMESSAGE=a\n\n", err: errNotExport},
	} {
		t.Run(name, func(t *testing.T) {
			entries, err := parseExport([]byte(c.output), c.cut)
			assert.Equal(t, c.err, err)
			assert.Equal(t, c.want, entries)
		})
	}
}

func FuzzAnyMessageIsOneEntryWhereverTheOutputIsCut(f *testing.F) {
	f.Add("a\n\n__CURSOR=x\n__MONOTONIC_TIMESTAMP=1\n\n", uint(70))
	f.Add("", uint(45))
	f.Fuzz(func(t *testing.T, message string, kept uint) {
		first, second := exported("1", time.Second, message), exported("2", time.Second, message)
		entries, err := parseExport([]byte(first+second[:kept%uint(len(second))]), true)
		require.NoError(t, err)
		require.Equal(t, []journalEntry{{cursor: "1", at: time.Second, message: message[:min(len(message), maxLine)]}}, entries)
	})
}

func TestAReadThatFailsMidwayLosesAndRepeatsNothing(t *testing.T) {
	fullPage := (exported("1", time.Second, "one") + exported("2", time.Second, strings.Repeat("x", maxPageBytes)))[:maxPageBytes]
	r := journalReader{source: Journal{Identifier: "app"}, journalctl: func(_ context.Context, args []string) ([]byte, error) {
		switch line := strings.Join(args, " "); {
		case strings.Contains(line, "--after-cursor=1 "):
			return nil, host.ErrKilled
		case strings.Contains(line, "--cursor=1 "):
			return []byte(exported("1", time.Second, "one") + exported("2", time.Second, "two")), nil
		}
		return []byte(fullPage), nil
	}}
	var messages []string
	visit := func(entry journalEntry) { messages = append(messages, entry.message) }
	require.ErrorIs(t, r.read(t.Context(), visit), host.ErrKilled)
	require.NoError(t, r.read(t.Context(), visit))
	assert.Equal(t, []string{"one", "two"}, messages)
}

func onJournal(reason, pattern string, source Journal) Check {
	return Check{Reason: reason, Log: &Log{Journal: &source, Pattern: pattern, Clears: "reboot"}}
}

func TestChecksOnOneSourceShareOneRead(t *testing.T) {
	n := probetest.New(t, nil)
	live, err := host.Live(n.Dir)
	require.NoError(t, err)
	p := New(probes.Env{Host: live}, "mine", Config{All: []Check{
		onJournal("Gone", "gone", Journal{Identifier: "app"}),
		onJournal("OtherUser", "gone", Journal{Identifier: "app", UIDs: []uint32{7}}),
		onJournal("Slow", "slow", Journal{Identifier: "app", UIDs: []uint32{0}}),
	}}).(*probe)
	require.Len(t, p.checks, 2)
	runs := 0
	p.checks[0].Probe.(*journalCheck).reader.journalctl = func(context.Context, []string) ([]byte, error) {
		runs++
		return []byte(exported("1", monotonicNow(), "gone") + exported("2", monotonicNow(), "slow")), nil
	}
	denied := errors.New("denied")
	p.checks[1].Probe.(*journalCheck).reader.journalctl = func(context.Context, []string) ([]byte, error) { return nil, denied }

	o := n.Check(p)
	assert.Equal(t, []string{"Gone app", "Slow app"}, o.Problems())
	assert.ErrorIs(t, o.Err, denied)
	assert.Equal(t, 1, runs)
}

func TestAJournalctlThatFailsOrHangsIsUnknown(t *testing.T) {
	for script, want := range map[string]string{
		"echo 'Failed to open files' >&2; exit 1": "journalctl: exit status 1: Failed to open files",
		"echo hello":         "not in the journal's export format",
		"exec /bin/sleep 60": "journalctl: timed out",
	} {
		j := hostJournalctl{}
		r := journalReader{journalctl: func(ctx context.Context, _ []string) ([]byte, error) {
			return j.output(ctx, host.Command{Path: "/bin/sh", Args: []string{"sh", "-c", script}})
		}}
		timeout := time.Minute
		if strings.Contains(script, "sleep") {
			timeout = 50 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		assert.ErrorContains(t, r.read(ctx, nil), want)
		cancel()
	}
}

func TestARecordedMatchCountsOnce(t *testing.T) {
	n := probetest.New(t, nil)
	p := build(t, n, onJournal("Gone", "gone", Journal{Identifier: "app"}), onJournal("Slow", "slow", Journal{Identifier: "app"}))
	require.Equal(t, probetest.Absent, n.Check(p).Status)

	// The name is a stored format: with another, older captures would not replay.
	n.Write(probetest.Files{"answers/custom/journal-d0fd815f.json": `{"value": {"matches": ["it is gone"]}}`})
	assert.Equal(t, []string{"Gone app"}, n.Check(p).Problems())
	n.Ack()
	assert.Equal(t, probetest.OK, n.Check(p).Status)
}
