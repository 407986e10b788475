package host

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"sync"
)

// logFile follows a regular file of raw records as it grows.
type logFile struct {
	host   *Host
	file   *os.File
	lines  *bufio.Reader
	offset int64
	line   []byte // the line being read, up to maxRecord
	// backlog is true until the end is first reached. Only then does a last line
	// without a newline count: later it is a write in progress.
	backlog bool
	// atEnd is true between reaching the end and the next read. lastRead is what
	// was read last, and shows whether the file was rewritten meanwhile.
	atEnd    bool
	lastRead []byte

	changed chan struct{}
	stop    context.CancelFunc
	watcher sync.WaitGroup
}

func openLogFile(h *Host) (*logFile, error) {
	file, err := h.Open(logPath)
	if err != nil {
		return nil, err
	}
	return &logFile{host: h, file: file, lines: bufio.NewReaderSize(file, maxRecord), backlog: true}, nil
}

func (f *logFile) next() ([]byte, error) {
	if f.atEnd {
		f.atEnd = false
		f.reopenIfReplaced()
	}
	for {
		piece, err := f.lines.ReadSlice('\n')
		if len(piece) > 0 {
			f.lastRead = append(f.lastRead[:0], piece...)
		}
		f.offset += int64(len(piece))
		f.line = append(f.line, piece[:min(len(piece), maxRecord-len(f.line))]...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF) && (!f.backlog || len(f.line) == 0):
			f.backlog, f.atEnd = false, true
			return nil, nil
		case err != nil && !errors.Is(err, io.EOF):
			return nil, err
		}
		line := f.line
		f.line = f.line[:0]
		return line, nil
	}
}

// reopenIfReplaced starts again on a file that was truncated, rewritten, or saved anew by an editor.
func (f *logFile) reopenIfReplaced() {
	held, heldErr := f.file.Stat()
	named, namedErr := f.host.stat(logPath)
	if heldErr != nil || namedErr != nil || !named.Mode().IsRegular() {
		return
	}
	ending := make([]byte, len(f.lastRead))
	n, _ := f.file.ReadAt(ending, f.offset-int64(len(ending)))
	if os.SameFile(held, named) && bytes.Equal(ending[:n], f.lastRead) {
		return
	}
	if file, err := f.host.Open(logPath); err == nil {
		f.file.Close()
		f.file, f.offset, f.line, f.lastRead = file, 0, f.line[:0], f.lastRead[:0]
		f.lines.Reset(file)
	}
}

func (f *logFile) wait(ctx context.Context) {
	if f.changed == nil {
		f.changed = make(chan struct{}, 1)
		var watching context.Context
		watching, f.stop = context.WithCancel(context.Background())
		f.watcher.Go(func() {
			f.host.WatchFiles(watching, func() {
				select {
				case f.changed <- struct{}{}:
				default:
				}
			}, path.Dir(logPath))
		})
	}
	select {
	case <-f.changed:
	case <-ctx.Done():
	}
}

func (f *logFile) close() {
	if f.stop != nil {
		f.stop()
		f.watcher.Wait()
	}
	f.file.Close()
}
