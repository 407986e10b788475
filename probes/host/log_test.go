package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/test/need"
)

func drain(t testing.TB, l *Log) (records []Record) {
	t.Helper()
	for more := true; more; {
		var err error
		more, err = l.Read(func(rec Record) { records = append(records, rec) })
		require.NoError(t, err)
	}
	return records
}

func texts(records []Record) (all []string) {
	for _, rec := range records {
		all = append(all, rec.Text)
	}
	return all
}

// next waits for records as the agent does.
func next(t *testing.T, l *Log) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for ctx.Err() == nil {
		if records := drain(t, l); len(records) > 0 {
			return texts(records)
		}
		l.Wait(ctx)
	}
	t.Fatal("no record woke the reader")
	return nil
}

func openLog(t testing.TB, h *Host) *Log {
	t.Helper()
	l, err := h.OpenLog()
	require.NoError(t, err)
	t.Cleanup(l.Close)
	return l
}

func logHost(t testing.TB, log string) *Host {
	return replayed(t, lay(t, t.TempDir(), map[string]string{logPath: log, uptimePath: "1000.00 0\n"}))
}

func TestLogRecords(t *testing.T) {
	for name, tc := range map[string]struct {
		log  string
		want []string
		lost uint64
	}{
		"user space cannot speak for the kernel": {log: "3,1,10,-;kernel\n11,2,20,-;user\n30,3,30,-;daemon\n7,4,40,-;debug\n", want: []string{"kernel", "debug"}},
		"a record may hold several lines":        {log: `4,1,10,-;NVRM: The GPU\x0aNVRM: has fallen\x0a` + "\n", want: []string{"NVRM: The GPU\nNVRM: has fallen"}},
		"the dictionary is not a record":         {log: "6,1,10,-;up\n SUBSYSTEM=pci\n DEVICE=+pci:3,9,9,-;x\n6,2,20,-;down\n", want: []string{"up", "down"}},
		"newer kernels add fields":               {log: "6,1,10,-,caller=T1;a;b,c\n", want: []string{"a;b,c"}},
		"escapes are undone once":                {log: `6,1,10,-;\x5cx0a \xzz \x4` + "\n", want: []string{`\x0a \xzz \x4`}},
		"the last line needs no newline":         {log: "6,1,10,-;a\n6,2,20,-;b", want: []string{"a", "b"}},
		"gaps are counted":                       {log: "6,7,10,-;a\n6,8,20,-;b\n6,12,30,-;c\n", want: []string{"a", "b", "c"}, lost: 3},
		"an endless line is cut, and ends":       {log: "6,1,1,-;" + strings.Repeat("x", 5*maxRecord) + "\n6,2,2,-;b\n", want: []string{strings.Repeat("x", maxRecord-8), "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			l := openLog(t, logHost(t, tc.log))
			assert.Equal(t, tc.want, texts(drain(t, l)))
			assert.Equal(t, tc.lost, l.Lost())
		})
	}
}

func TestTheBacklogIsDatedByItsStampsAndTheRestByArrival(t *testing.T) {
	h := logHost(t, "2,1,5000000,-;old\n")
	l := openLog(t, h)
	assert.Equal(t, []Record{{Position: Position{Seq: 1, Stamp: 5 * time.Second}, At: 5 * time.Second, Level: 2, Text: "old"}}, drain(t, l))
	lay(t, h.Root(), map[string]string{logPath: "2,1,5000000,-;old\n2,2,6000000,-;new\n"})
	records := drain(t, l)
	require.Len(t, records, 1)
	assert.GreaterOrEqual(t, records[0].At, 1000*time.Second)
}

func TestAFloodIsReadInBatches(t *testing.T) {
	l := openLog(t, logHost(t, strings.Repeat("6,0,1,-;x\n", maxRecordsPerRead+1)))
	count := 0
	more, err := l.Read(func(Record) { count++ })
	require.NoError(t, err)
	assert.True(t, more)
	assert.Equal(t, maxRecordsPerRead, count)
	assert.Len(t, drain(t, l), 1)
}

func TestAFileIsFollowed(t *testing.T) {
	h := logHost(t, "6,1,10,-;first\n")
	file := filepath.Join(h.Root(), logPath)
	l := openLog(t, h)
	require.Equal(t, []string{"first"}, next(t, l))
	write := func(flag int, text string) {
		f, err := os.OpenFile(file, os.O_WRONLY|flag, 0)
		require.NoError(t, err)
		defer f.Close()
		_, err = f.WriteString(text)
		require.NoError(t, err)
	}

	write(os.O_APPEND, "6,2,20,-;half")
	assert.Empty(t, drain(t, l), "a write in progress is not a record yet")
	write(os.O_APPEND, " and half\n")
	assert.Equal(t, []string{"half and half"}, next(t, l))

	write(os.O_TRUNC, "6,3,30,-;cut\n")
	assert.Equal(t, []string{"cut"}, next(t, l))

	write(os.O_TRUNC, "6,4,40,-;rewritten, and longer than before\n")
	assert.Equal(t, []string{"rewritten, and longer than before"}, next(t, l))

	l.Wait(t.Context()) // the watch reports that it is in place
	renamed := make(chan error)
	lay(t, h.Root(), map[string]string{"new": "6,5,50,-;saved by an editor\n"})
	go func() { renamed <- os.Rename(filepath.Join(h.Root(), "new"), file) }()
	assert.Equal(t, []string{"saved by an editor"}, next(t, l))
	require.NoError(t, <-renamed)
	assert.Zero(t, l.Lost())
}

func TestAReplayWithoutALogNeverReadsThisMachines(t *testing.T) {
	for _, files := range []map[string]string{nil, {logPath: "-> /proc/kmsg"}, {logPath + "/": ""}} {
		_, err := replayed(t, lay(t, t.TempDir(), files)).OpenLog()
		assert.ErrorIs(t, err, ErrNotRecorded)
	}
}

// fakeDevice is a socket that, like /dev/kmsg, gives one record for each read.
func fakeDevice(t *testing.T) (l *Log, device *logDevice, write func(string)) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	device, err = newLogDevice(os.NewFile(uintptr(fds[0]), logPath))
	require.NoError(t, err)
	t.Cleanup(func() { device.close(); unix.Close(fds[1]) })
	return &Log{host: mounted(t, nil), source: device}, device, func(raw string) {
		_, err := unix.Write(fds[1], []byte(raw))
		assert.NoError(t, err)
	}
}

func TestAnOverrunIsSurvivedAndCounted(t *testing.T) {
	l, device, write := fakeDevice(t)
	write("6,10,1,-;before\n SUBSYSTEM=net\n")
	require.Equal(t, []string{"before"}, next(t, l))
	device.read = func(int, []byte) (int, error) {
		device.read = unix.Read
		return 0, unix.EPIPE
	}
	write("3,511,2,-;after\n")
	assert.Equal(t, []string{"after"}, next(t, l))
	assert.EqualValues(t, 500, l.Lost())

	device.read = func(int, []byte) (int, error) { return 0, unix.EIO }
	_, err := l.Read(func(Record) {})
	assert.ErrorIs(t, err, unix.EIO)
}

func TestWaitBlocksAgainAfterOneWasCancelled(t *testing.T) {
	l, _, write := fakeDevice(t)
	for range 3 {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		l.Wait(ctx)
		assert.Error(t, ctx.Err(), "Wait returned with nothing to read")
		cancel()
	}
	go write("6,1,1,-;news\n")
	assert.Equal(t, []string{"news"}, next(t, l))
}

// The Go runtime sends its threads SIGURG, and any signal interrupts a poll.
func TestASignalDoesNotEndAWait(t *testing.T) {
	l, device, _ := fakeDevice(t)
	device.poll = func([]unix.PollFd, int) (int, error) {
		device.poll = unix.Poll
		return -1, unix.EINTR
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	l.Wait(ctx)
	assert.Error(t, ctx.Err(), "Wait returned with nothing to read")
}

// fakeSyslog answers as the kernel does: with the newest whole lines that fit.
type fakeSyslog struct {
	lines      []string
	wholeReads int
}

func (f *fakeSyslog) readAll(buf []byte) (int, error) {
	if len(buf) > syslogTail {
		f.wholeReads++
	}
	text := strings.Join(f.lines, "")
	for len(text) > len(buf) {
		_, text, _ = strings.Cut(text, "\n")
	}
	return copy(buf, text), nil
}

func TestSyslog(t *testing.T) {
	kernel := &fakeSyslog{}
	source := newSyslog(kernel.readAll, 1<<20)
	l := &Log{host: mounted(t, nil), source: source}
	after := func(lines ...string) []string {
		for _, line := range lines {
			kernel.lines = append(kernel.lines, line+"\n")
		}
		source.due = true
		return texts(drain(t, l))
	}
	assert.Empty(t, after())
	assert.Equal(t, []string{"a", "b"}, after("<6>[    0.000000] a", "<6>[    0.000000] b"))
	assert.Empty(t, after(), "nothing is passed on twice")
	assert.Equal(t, []string{`c:\x0a`}, after("<14>[    1.000000] user space", `<3>[    2.000000][  T123] c:\x0a`))
	assert.Equal(t, []string{"from a slower CPU"}, after("<3>[    1.999990] from a slower CPU"))
	assert.Equal(t, []string{"one\ntwo", "three"}, after("<4>[    3.000000] one", "<4>[    3.000000] two", "<4>[    3.000001] three"))
	assert.Equal(t, 1, kernel.wholeReads, "the tail is enough while it reaches back to our place")

	var flood []string
	for i := range 2000 {
		flood = append(flood, fmt.Sprintf("<6>[    4.%06d] flood", i))
	}
	assert.Len(t, after(flood...), len(flood))

	kernel.lines = nil // dmesg --clear
	assert.Equal(t, []string{"cleared"}, after("<6>[    5.000000] cleared"))

	kernel.lines, source.due = []string{"<6>no timestamp\n"}, true
	_, err := l.Read(func(Record) {})
	assert.ErrorContains(t, err, "printk.time=1")
}

func TestACostlySyslogIsPolledLessOften(t *testing.T) {
	for cost, want := range map[time.Duration]time.Duration{0: 2 * time.Second, 2 * time.Millisecond: 7200 * time.Millisecond, time.Second: 15 * time.Second} {
		assert.Equal(t, want, (&syslog{cost: cost}).interval())
	}
}

func TestSyslogAgreesWithTheDeviceOnThisMachine(t *testing.T) {
	h, err := Live("/")
	require.NoError(t, err)
	device, err := openLogDevice(h)
	if err != nil {
		need.Missing(t, "to read "+logPath)
	}
	defer device.close()
	source, err := openSyslog()
	if err != nil {
		need.Missing(t, "CAP_SYSLOG")
	}
	lines := func(source logSource) (all []string) {
		for _, rec := range drain(t, &Log{host: h, source: source}) {
			for line := range strings.Lines(rec.Text + "\n") {
				if line != "\n" {
					all = append(all, fmt.Sprint(rec.Position.Stamp, rec.Level, line))
				}
			}
		}
		return all
	}
	// The log may move on between the two reads, at either end.
	bySyslog, byDevice := lines(source), lines(device)
	if len(bySyslog) == 0 {
		need.Missing(t, "a kernel log that holds a record")
	}
	assert.Subset(t, byDevice, bySyslog[max(len(bySyslog)/2, len(bySyslog)-100):])
}

func FuzzRecord(f *testing.F) {
	for _, seed := range []string{
		"6,1,10,-;text\n SUBSYSTEM=pci\n", `3,2,99999999999999999,c,caller=T1;a\x0ab\x`, "14,0,0;", ";", "<6>[ 1.5][ C0] text\n<6>[ 1.5] more\n", "<>[-1] ",
	} {
		f.Add([]byte(seed))
	}
	h := mounted(f, nil)
	f.Fuzz(func(t *testing.T, raw []byte) {
		if rec, kernel, ok := parseRecord(raw); ok {
			assert.GreaterOrEqual(t, rec.Position.Stamp, time.Duration(0))
			assert.LessOrEqual(t, len(rec.Text), len(raw))
			prio, _, _ := strings.Cut(string(raw), ",")
			assert.Equal(t, strings.TrimLeft(prio, "0") == strings.TrimLeft(fmt.Sprint(rec.Level), "0"), kernel)
		}
		l := &Log{host: h, source: newSyslog(func(buf []byte) (int, error) { return copy(buf, raw), nil }, 1<<16)}
		_, _ = l.Read(func(rec Record) { assert.GreaterOrEqual(t, rec.At, time.Duration(0)) })
	})
}

// BenchmarkSyslogPoll is the cost of one look at this machine's log when nothing is new.
func BenchmarkSyslogPoll(b *testing.B) {
	source, err := openSyslog()
	if err != nil {
		need.Missing(b, "CAP_SYSLOG")
	}
	for b.Loop() {
		require.NoError(b, source.poll())
	}
}
