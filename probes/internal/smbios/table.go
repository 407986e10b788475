package smbios

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
)

const (
	// entriesDir has a folder for each structure, such as "17-0", once the module dmi_sysfs is
	// loaded. tablePath has all the structures in one file. Only root may read either.
	entriesDir = "/sys/firmware/dmi/entries"
	tablePath  = "/sys/firmware/dmi/tables/DMI"

	systemSlotType   = 9
	memoryDeviceType = 17
)

// A structure is one entry of the table.
type structure struct {
	// fields start with its type, their own length, and its handle.
	fields []byte
	// texts are its strings, with a zero byte between them. Fields refer to them by number.
	texts []byte
}

func (s structure) kind() byte { return s.fields[0] }

// byteAt and wordAt return zero for a field that an older version of the standard lacks.
func (s structure) byteAt(offset int) byte {
	if offset >= len(s.fields) {
		return 0
	}
	return s.fields[offset]
}

func (s structure) wordAt(offset int) uint16 {
	return binary.LittleEndian.Uint16([]byte{s.byteAt(offset), s.byteAt(offset + 1)})
}

// textAt returns the string that a field refers to.
func (s structure) textAt(offset int) string {
	texts, number := strings.Split(string(s.texts), "\x00"), int(s.byteAt(offset))
	if number == 0 || number > len(texts) {
		return ""
	}
	return strings.TrimSpace(texts[number-1])
}

// endOfStrings ends each structure, after its fields and any strings.
var endOfStrings = []byte{0, 0}

func parseTable(table []byte) (all []structure) {
	const headerSize = 4
	for len(table) >= headerSize && table[1] >= headerSize && int(table[1]) <= len(table) {
		s := structure{fields: table[:table[1]]}
		var ended bool
		if s.texts, table, ended = bytes.Cut(table[len(s.fields):], endOfStrings); !ended {
			s.texts = nil // a serial number that is cut short would be taken for another
		}
		all = append(all, s)
	}
	return all
}

// keepUsed drops the structures that nodefit does not use. Some may hold secrets, such as a cloud's
// OEM strings.
func keepUsed(table []byte) (kept []byte) {
	for _, s := range parseTable(table) {
		if s.kind() == systemSlotType || s.kind() == memoryDeviceType {
			kept = append(kept, slices.Concat(s.fields, s.texts, endOfStrings)...)
		}
	}
	return kept
}

// readStructures returns those of one type.
func readStructures(h *host.Host, kind byte) ([]structure, error) {
	table, err := h.ReadRedacted(tablePath, keepUsed)
	if errors.Is(err, fs.ErrNotExist) {
		table, err = readEntries(h, kind)
	}
	return slices.DeleteFunc(parseTable(table), func(s structure) bool { return s.kind() != kind }), err
}

func readEntries(h *host.Host, kind byte) (table []byte, err error) {
	entries, err := h.Numbered(entriesDir, fmt.Sprint(kind, "-"))
	for _, entry := range entries {
		raw, err := h.ReadRedacted(path.Join(entriesDir, entry, "raw"), keepUsed)
		if err != nil {
			return nil, err
		}
		table = append(table, raw...)
	}
	return table, err
}

// placeholders are what firmware says when its maker did not fill a field in.
var placeholders = []string{
	"to be filled by o.e.m.", "default string", "system manufacturer", "system product name",
	"not specified", "not applicable", "unknown", "none", "n/a", "oem", "o.e.m.", "empty", "null",
}

// IsPlaceholder reports whether a field was left unfilled. So was one that has only punctuation, such as "--".
func IsPlaceholder(field string) bool {
	return slices.Contains(placeholders, strings.ToLower(field)) || strings.Trim(field, "-_.*? ") == ""
}

// unfilledPart matches the further placeholders that stand in the fields of parts.
var unfilledPart = lazy.Regexp(`(?i)^(?:no ?dimm|no module installed|not (?:available|provided|installed|present)|undefined|na|\[empty\]|` +
	`.*(?:sernum|serial ?num|partnum|part ?number|manufacturer).*)$`)

// Filled returns a field that describes a part, or "" if it is a placeholder.
func Filled(field string) string {
	if field = strings.Trim(field, " \x00"); IsPlaceholder(field) || unfilledPart().MatchString(field) {
		return ""
	}
	return field
}

// Serial is [Filled] for a serial number, which is also left as zeros or as a row of digits.
func Serial(field string) string {
	field = Filled(field)
	digits := strings.TrimPrefix(strings.ToLower(field), "0x")
	if strings.Trim(digits, "0-") == "" || strings.Trim(digits, "f-") == "" || slices.Contains([]string{"0123456789", "123456789", "1234567890"}, digits) {
		return ""
	}
	return field
}
