package host

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// The call that blocks for new records also consumes them, so we poll. The
	// kernel walks its whole log for each call, so a long log is polled less
	// often. Within these bounds, the interval keeps the cost to one CPU-second an hour.
	minSyslogPoll = 2 * time.Second
	maxSyslogPoll = 15 * time.Second
	// syslogTail is read first; the whole log only if that leaves a gap.
	syslogTail = 16 << 10
	maxSyslog  = 16 << 20
)

// syslog reads the log by syslog(2), whose records have no sequence numbers:
// it finds its place by the text of the last line read. Timestamps would not
// do, because records from different CPUs can be slightly out of order.
type syslog struct {
	readAll func(buf []byte) (int, error)
	size    int
	tail    []byte
	waiting [][]byte
	last    []byte
	due     bool
	cost    time.Duration // the CPU time of the last read of the tail
}

func openSyslog() (*syslog, error) {
	size, err := unix.Klogctl(unix.SYSLOG_ACTION_SIZE_BUFFER, nil)
	if err != nil {
		return nil, err
	}
	readAll := func(buf []byte) (int, error) { return unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, buf) }
	// The prefixes that the call adds make the text longer than the kernel's buffer.
	return newSyslog(readAll, min(2*size, maxSyslog)), nil
}

func newSyslog(readAll func([]byte) (int, error), size int) *syslog {
	return &syslog{readAll: readAll, size: size, tail: make([]byte, syslogTail), due: true}
}

func (s *syslog) next() ([]byte, error) {
	if s.due {
		s.due = false
		if err := s.poll(); err != nil {
			return nil, err
		}
	}
	if len(s.waiting) == 0 {
		s.waiting = nil
		return nil, nil
	}
	raw := s.waiting[0]
	s.waiting = s.waiting[1:]
	return raw, nil
}

func (s *syslog) poll() error {
	text, err := s.unread()
	if err != nil || len(text) == 0 {
		return err
	}
	var header string
	for line := range bytes.Lines(text) {
		prio, stamp, message, ok := parseSyslogLine(strings.TrimSuffix(string(line), "\n"))
		if !ok {
			continue
		}
		s.last = append(s.last[:0], line...)
		// Unlike the device, this call does not escape backslashes, and it gives
		// each line of a record the record's prefix.
		message = strings.ReplaceAll(message, `\`, `\x5c`)
		previous, end := header, len(s.waiting)-1
		header = fmt.Sprintf("%s,0,%d,-;", prio, stamp.Microseconds())
		if header == previous && stamp > 0 && len(s.waiting[end])+len(message) < maxRecord {
			s.waiting[end] = append(s.waiting[end], `\x0a`+message...)
		} else {
			s.waiting = append(s.waiting, []byte(header+message))
		}
	}
	if header == "" {
		return errNoTimestamps
	}
	return nil
}

// unread returns the lines after the last one read, or all lines if that one
// is no longer in the log.
func (s *syslog) unread() ([]byte, error) {
	n, err := s.readTail()
	if err != nil {
		return nil, err
	}
	text := s.tail[:n]
	if n > 0 && (s.last == nil || !bytes.Contains(text, s.last)) {
		text = make([]byte, s.size)
		if n, err = s.readAll(text); err != nil {
			return nil, err
		}
		text = text[:n]
	}
	if i := bytes.LastIndex(text, s.last); s.last != nil && i >= 0 {
		return text[i+len(s.last):], nil
	}
	return text, nil
}

func (s *syslog) readTail() (int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	n, err := s.readAll(s.tail)
	s.cost = readClock(unix.CLOCK_THREAD_CPUTIME_ID) - began
	return n, err
}

func (s *syslog) interval() time.Duration {
	const secondsPerHour = 3600
	return min(max(s.cost*secondsPerHour, minSyslogPoll), maxSyslogPoll)
}

var errNoTimestamps = fmt.Errorf("syslog(2) gives no timestamps; boot with printk.time=1 or allow %s", logPath)

// parseSyslogLine reads "<prio>[seconds.micros][caller] text"; the caller is optional.
func parseSyslogLine(line string) (prio string, stamp time.Duration, text string, ok bool) {
	prio, rest, ok := strings.Cut(strings.TrimPrefix(line, "<"), ">[")
	if !ok {
		return "", 0, "", false
	}
	seconds, _, _ := strings.Cut(rest, "]")
	stamp, err := time.ParseDuration(strings.TrimSpace(seconds) + "s")
	_, text, ok = strings.Cut(rest, "] ")
	return prio, stamp, text, ok && err == nil
}

func (s *syslog) wait(ctx context.Context) {
	select {
	case <-time.After(s.interval()):
		s.due = true
	case <-ctx.Done():
	}
}

func (s *syslog) close() {}
