package config

import (
	"bytes"
	"fmt"

	"nodefit.io/nodefit/internal/yamlconf"
)

// A file that has the line beginMark is complete only if it also has the line endMark. They are
// comments, so that every release accepts them.
const (
	beginMark = "# nodefit: begin"
	endMark   = "# nodefit: end"
)

// ErrEmpty is what [File.CheckComplete] says of a file that holds no settings.
var ErrEmpty = yamlconf.ErrEmpty

// CheckComplete refuses a file that is empty, or that shows signs of having been cut off, as by
// a full disk. Most such files are valid YAML, and would put the defaults in force for whatever
// they have lost. previous is the last file that was accepted, and may be nil.
//
// Without the end mark, not every cut shows: one at the end of a line looks like an edit.
func (f *File) CheckComplete(previous *File) error {
	if f.whole == nil {
		return ErrEmpty
	}
	if previous == nil {
		previous = &File{}
	}
	if bytes.Equal(f.text, previous.text) {
		return nil
	}
	if hasLine(f.text, beginMark) && !hasLine(f.text, endMark) {
		return cutOff(f.text, "it has the line %q and not the line %q", beginMark, endMark)
	}
	if key := f.keyWithNoValueAtEnd(); key != nil && (!endsLine(f.text) || !previous.whole.Find(key).Null()) {
		return key.Errorf("the file looks cut off: it ends with this key, which has no value; give it one, or delete it")
	}
	if stopsWithinLineOf(f.text, previous.text) {
		return cutOff(f.text, "it is the start of the last valid config, and stops within a line; if that is meant, end it with a line break")
	}
	return nil
}

func cutOff(text []byte, format string, args ...any) error {
	return &yamlconf.Error{Line: lastLine(text), Problem: "the file looks cut off: " + fmt.Sprintf(format, args...)}
}

func hasLine(text []byte, wanted string) bool {
	for line := range bytes.Lines(text) {
		if bytes.EqualFold(bytes.TrimSpace(line), []byte(wanted)) {
			return true
		}
	}
	return false
}

// lastLine returns the number of the last line that is not blank.
func lastLine(text []byte) int {
	return 1 + bytes.Count(bytes.TrimRight(text, " \t\r\n"), []byte("\n"))
}

func endsLine(text []byte) bool { return bytes.HasSuffix(text, []byte("\n")) }

// keyWithNoValueAtEnd returns the value of a key such as "probes:" that nothing follows, not
// even a comment.
func (f *File) keyWithNoValueAtEnd() *yamlconf.Tree {
	last := f.whole.Last()
	if last.Null() && last.Line() == lastLine(f.text) && bytes.HasSuffix(bytes.TrimSpace(f.text), []byte(":")) {
		return last
	}
	return nil
}

// stopsWithinLineOf reports whether text is the start of previous, and ends before a line does.
func stopsWithinLineOf(text, previous []byte) bool {
	lost, isStart := bytes.CutPrefix(previous, text)
	if !isStart || endsLine(text) || len(bytes.TrimSpace(lost)) == 0 {
		return false
	}
	// An editor that puts no line break at the end of a file leaves none when lines are deleted.
	lostWholeLines := lost[0] == '\n' || lost[0] == '\r'
	return !lostWholeLines || endsLine(previous)
}
