package custom

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"
	"time"
)

var errNotExport = errors.New("journalctl's output is not in the journal's export format")

// A journalEntry is what a log check needs of one entry of the journal.
type journalEntry struct {
	cursor string
	// at is when journald received the entry, on the monotonic clock.
	at      time.Duration
	message string
	// fromContainer says that a runtime passed the entry on from a container's output.
	fromContainer bool
}

// parseExport reads the output of "journalctl --output=export": entries, each a list of fields and
// then an empty line. If the output was cut short, its unfinished entry is left for the next read,
// unless it is the only one, and so would never fit.
//
// That format is used in place of JSON because it has the cursor first, so that an entry of any
// size can be passed.
func parseExport(data []byte, cut bool) ([]journalEntry, error) {
	var entries []journalEntry
	var entry journalEntry
	for len(data) > 0 {
		var name, value []byte
		name, value, data = cutField(data)
		switch string(name) {
		case "__CURSOR":
			entry.cursor = string(value)
		case "__MONOTONIC_TIMESTAMP":
			microseconds, _ := strconv.ParseInt(string(value), 10, 64) // zero is refused below
			entry.at = time.Duration(microseconds) * time.Microsecond
		case "MESSAGE":
			entry.message = string(value[:min(len(value), maxLine)])
		case "CONTAINER_ID":
			entry.fromContainer = true
		}
		if len(name) == 0 || cut && len(data) == 0 && len(entries) == 0 {
			if entry.cursor == "" || entry.at <= 0 {
				return nil, errNotExport
			}
			entries, entry = append(entries, entry), journalEntry{}
		} else if !cut && len(data) == 0 {
			return nil, errNotExport
		}
	}
	return entries, nil
}

// cutField reads one field, or as much of it as there is. A field is "NAME=value\n". If the value
// is not one line of plain text, it is "NAME\n", the size in 8 bytes, the value and "\n". So no
// value can pass for another field. The name is empty for the line that ends an entry.
func cutField(data []byte) (name, value, rest []byte) {
	const sizeBytes = 8
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	name, value, isText := bytes.Cut(line, []byte("="))
	if isText || len(line) == 0 {
		return name, value, rest
	}
	if len(rest) < sizeBytes {
		return name, nil, nil
	}
	size, rest := binary.LittleEndian.Uint64(rest), rest[sizeBytes:]
	if size >= uint64(len(rest)) {
		return name, rest, nil
	}
	return name, rest[:size], rest[size+1:]
}
