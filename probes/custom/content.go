package custom

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// maxContent is the size of the largest file that a pattern is tried on.
const maxContent = 1 << 20

// matchTurn lets one check at a time run its pattern. The agent has one thread, and a hundred
// slow patterns that were all ready to run would leave little of it to the verdicts.
var matchTurn = make(chan struct{}, 1)

// matchContent tries a pattern on a file. It holds only a few KiB of it at a time, since a
// thousand checks may run at once.
func matchContent(ctx context.Context, pattern *regexp.Regexp, name string, file io.Reader) (bool, error) {
	source := &turnTaker{ctx: ctx, file: io.LimitedReader{R: file, N: maxContent + 1}}
	defer source.endTurn()
	content := &trimmedText{reader: bufio.NewReader(source)}
	matches := pattern.MatchReader(content)
	_, _ = io.Copy(io.Discard, source) // only to learn the size; source keeps any error
	if source.file.N == 0 {
		return false, fmt.Errorf("%s is over 1 MiB, too large to match", name)
	}
	return matches, source.err
}

// A turnTaker holds matchTurn between its reads, and never during one, which may hang.
type turnTaker struct {
	ctx     context.Context
	file    io.LimitedReader
	hasTurn bool
	// err is the first error, which a pattern would take for the end of the file.
	err error
}

func (t *turnTaker) Read(p []byte) (int, error) {
	t.endTurn()
	if t.err = cmp.Or(t.err, t.ctx.Err()); t.err != nil {
		return 0, t.err
	}
	n, err := t.file.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		t.err = err
	}
	matchTurn <- struct{}{}
	t.hasTurn = true
	return n, err
}

func (t *turnTaker) endTurn() {
	if t.hasTurn {
		t.hasTurn = false
		<-matchTurn
	}
}

// trimmedText leaves out the newlines at the end, so that "^ok$" matches what "echo ok" writes.
type trimmedText struct {
	reader *bufio.Reader
	// inner counts the newline characters ahead that are known not to be the last ones.
	inner int
}

func (t *trimmedText) ReadRune() (rune, int, error) {
	for n := 1; t.inner == 0; n++ {
		ahead, err := t.reader.Peek(n)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return 0, 0, err
		}
		if err != nil || ahead[n-1] != '\n' && ahead[n-1] != '\r' {
			t.inner = n - 1
			break
		}
	}
	t.inner = max(0, t.inner-1)
	return t.reader.ReadRune()
}
