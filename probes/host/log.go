package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
)

const (
	logPath = "/dev/kmsg"
	// maxRecord is the most that the kernel returns for one record.
	maxRecord = 8 << 10
	// maxRecordsPerRead bounds one Read, so that a flood cannot keep its caller from acting on it.
	maxRecordsPerRead = 4096
)

// A logSource yields records in the form of /dev/kmsg.
type logSource interface {
	// next returns a record that is valid until the next call, or nil if none is waiting.
	next() ([]byte, error)
	// wait returns once another record may be waiting, or ctx ends.
	wait(ctx context.Context)
	close()
}

// A Log reads the kernel's log from the oldest record that it still holds.
type Log struct {
	host     *Host
	source   logSource
	caughtUp bool
	seq      uint64
	lost     uint64
	// captured is what has been read, while the host is being captured.
	captured *bytes.Buffer
}

// OpenLog opens the kernel log: /dev/kmsg, or failing that syslog(2), which
// needs CAP_SYSLOG but no device.
func (h *Host) OpenLog() (*Log, error) {
	source, err := h.openLogSource()
	if err != nil {
		if !errors.Is(err, ErrNotRecorded) {
			recordAnswer(h.capture, logPath, struct{}{}, err)
		}
		return nil, err
	}
	h.capture.recordLog(nil)
	return &Log{host: h, source: source, captured: &bytes.Buffer{}}, nil
}

func (h *Host) openLogSource() (logSource, error) {
	info, err := h.stat(logPath)
	switch {
	case err == nil && info.Mode().IsRegular():
		return openLogFile(h)
	case h.Replayed():
		if _, err := recordedAnswer[struct{}](h, logPath); err != nil && !errors.Is(err, ErrNotRecorded) {
			return nil, err
		}
		return nil, fmt.Errorf("%s: %w", logPath, ErrNotRecorded)
	case err == nil && !isLogDevice(info): // some runtimes put /dev/null or the console here
		err = fmt.Errorf("%s is not the kernel's log device", logPath)
	case err == nil:
		var device *logDevice
		if device, err = openLogDevice(h); err == nil {
			return device, nil
		}
	}
	syslog, syslogErr := openSyslog()
	if syslogErr != nil {
		return nil, fmt.Errorf("%w; syslog(2): %w", err, syslogErr)
	}
	return syslog, nil
}

// Read passes waiting records to visit, and reports whether more are waiting.
func (l *Log) Read(visit func(Record)) (more bool, err error) {
	// The log's clock stops in suspend and drifts from uptime, by hours on some
	// hosts. So it dates only the records from before we caught up. Later ones
	// are dated by when they are read.
	now, lag := l.host.Uptime(), l.host.logLag()
	for range maxRecordsPerRead {
		raw, err := l.source.next()
		if err != nil {
			return false, fmt.Errorf("read the kernel log: %w", err)
		}
		if raw == nil {
			l.caughtUp = true
			return false, nil
		}
		rec, kernel, ok := parseRecord(raw)
		if !ok {
			continue
		}
		if seq := rec.Position.Seq; l.seq > 0 && seq > l.seq {
			l.lost += seq - l.seq - 1
		}
		l.seq = rec.Position.Seq
		if rec.At = now; !l.caughtUp {
			rec.At = min(now, rec.Position.Stamp+lag)
		}
		if !kernel {
			// User space wrote this record, so a capture must not hold its text. It keeps
			// the sequence number, or a replay would count the record as lost.
			l.capture(raw[:bytes.IndexByte(raw, ';')+1])
			continue
		}
		l.capture(raw)
		visit(rec)
	}
	return true, nil
}

// capture records a raw record without its dictionary, if the host is being captured.
func (l *Log) capture(raw []byte) {
	if l.host.capture == nil {
		return
	}
	line, _, _ := bytes.Cut(raw, []byte{'\n'})
	l.captured.Write(scrub(line))
	l.captured.WriteByte('\n')
	l.host.capture.recordLog(l.captured.Bytes())
}

// Wait returns once Read may have something new, or ctx ends.
func (l *Log) Wait(ctx context.Context) { l.source.wait(ctx) }

// Lost counts the records that the kernel overwrote before they were read.
func (l *Log) Lost() uint64 { return l.lost }

// Close releases the log.
func (l *Log) Close() { l.source.close() }
