// Package yamlconf reads YAML into structs strictly, in layers, and gives
// the line of every mistake. The YAML libraries do none of the three. It builds for every system.
package yamlconf

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An Error is a mistake in a file.
type Error struct {
	Line int
	// Path leads to the key, such as "probes.clock.interval".
	Path    string
	Problem string
}

func (e *Error) Error() string {
	if e.Path == "" {
		return fmt.Sprintf("line %d: %s", e.Line, e.Problem)
	}
	return fmt.Sprintf("line %d: %s: %s", e.Line, e.Path, e.Problem)
}

// A Tree is a YAML value with its aliases expanded. A nil Tree is a value that
// the file does not give. Trees are never modified.
type Tree struct {
	// parent, with key or index, is the value's place in the file. A path for each value would
	// cost far more memory than the file does.
	parent *Tree
	key    string
	line   int
	index  int32

	kind yaml.Kind
	null bool
	// plain says that a single value is written with no quotes or tag.
	plain bool
	text  string
	// values are the items of a list, or the values of a mapping.
	values []*Tree
}

func (t *Tree) path() string {
	switch {
	case t.parent == nil:
		return ""
	case t.parent.kind == yaml.SequenceNode:
		return fmt.Sprintf("%s[%d]", t.parent.path(), t.index)
	case t.key == "": // a merge with "<<"
		return t.parent.path()
	}
	return strings.TrimPrefix(t.parent.path()+"."+printable(t.key), ".")
}

// printable escapes what a terminal would act on or hide.
func printable(text string) string {
	quoted := fmt.Sprintf("%.80q", text)
	return quoted[1 : len(quoted)-1]
}

// Null reports whether the file gives no value here.
func (t *Tree) Null() bool { return t == nil || t.null }

// IsMapping reports whether the value is keys and values.
func (t *Tree) IsMapping() bool { return t != nil && t.kind == yaml.MappingNode }

// entries returns the values of a mapping.
func (t *Tree) entries() []*Tree {
	if !t.IsMapping() {
		return nil
	}
	return t.values
}

// Keys lists a mapping's keys in the order written.
func (t *Tree) Keys() []string {
	keys := make([]string, len(t.entries()))
	for i, value := range t.entries() {
		keys[i] = value.key
	}
	return keys
}

func (t *Tree) indexOf(key string) int {
	return slices.IndexFunc(t.entries(), func(value *Tree) bool { return value.key == key })
}

// Get returns the value of a key, or nil.
func (t *Tree) Get(key string) *Tree {
	if i := t.indexOf(key); i >= 0 {
		return t.values[i]
	}
	return nil
}

// Items returns the items of a list, and nil for any other value.
func (t *Tree) Items() []*Tree {
	if t == nil || t.IsMapping() {
		return nil
	}
	return t.values
}

// Item returns an item of a list, or the list itself if there is no such item.
func (t *Tree) Item(i int) *Tree {
	if i >= len(t.Items()) {
		return t
	}
	return t.values[i]
}

// Text returns a single value as it is written, and "" for any other.
func (t *Tree) Text() string {
	if t.Null() {
		return ""
	}
	return t.text
}

// Line is where the value, or its key, starts.
func (t *Tree) Line() int { return t.line }

// Last returns the innermost value with which the tree ends.
func (t *Tree) Last() *Tree {
	if t == nil || len(t.values) == 0 {
		return t
	}
	return t.values[len(t.values)-1].Last()
}

// Find takes a value of another file, and returns what this file has in the same place, or nil.
func (t *Tree) Find(other *Tree) *Tree {
	if other.parent == nil {
		return t
	}
	parent := t.Find(other.parent)
	if other.parent.IsMapping() {
		return parent.Get(other.key)
	}
	if items := parent.Items(); int(other.index) < len(items) {
		return items[other.index]
	}
	return nil
}

// Size is the bytes of all keys and values, and 16 more for each value.
func (t *Tree) Size() int {
	if t == nil {
		return 0
	}
	size := 16 + len(t.key) + len(t.text)
	for _, value := range t.values {
		size += value.Size()
	}
	return size
}

// A Digest is the same for trees that have the same content, wherever they are in a file.
type Digest [sha256.Size]byte

// Digest returns the tree's Digest.
func (t *Tree) Digest() Digest { return sha256.Sum256(t.appendContent(nil)) }

func (t *Tree) appendContent(b []byte) []byte {
	if t.Null() {
		return append(b, 0)
	}
	appendText := func(text string) { b = append(binary.AppendUvarint(b, uint64(len(text))), text...) }
	b = binary.AppendUvarint(append(b, byte(t.kind)), uint64(len(t.values)))
	appendText(t.text)
	for _, value := range t.values {
		appendText(value.key)
		b = value.appendContent(b)
	}
	return b
}

// Without returns a copy of a mapping without one key.
func (t *Tree) Without(key string) *Tree {
	i := t.indexOf(key)
	if i < 0 {
		return t
	}
	rest := *t
	rest.values = slices.Concat(t.values[:i], t.values[i+1:])
	return &rest
}

// Merge lays one tree over another. Mappings merge by key; any other value replaces.
// What over does not mention is shared with under, and not copied.
func Merge(under, over *Tree) *Tree {
	if over.Null() {
		return under
	}
	if !under.IsMapping() || !over.IsMapping() {
		return over
	}
	merged := *over
	merged.values = slices.Clone(under.values)
	for _, value := range over.values {
		if i := under.indexOf(value.key); i >= 0 {
			merged.values[i] = Merge(under.values[i], value)
		} else {
			merged.values = append(merged.values, value)
		}
	}
	return &merged
}

// Errorf returns an Error with this value's line and path.
func (t *Tree) Errorf(format string, args ...any) error { return t.errorf(format, args...) }

func (t *Tree) errorf(format string, args ...any) *Error {
	if t == nil {
		return &Error{Line: 1, Problem: fmt.Sprintf(format, args...)}
	}
	return &Error{Line: t.line, Path: t.path(), Problem: fmt.Sprintf(format, args...)}
}

// KeyErrorf is Errorf for a key below this value, with dots between levels. If the
// file leaves that key out, the line is that of the nearest one above it.
func (t *Tree) KeyErrorf(key, format string, args ...any) error {
	if value := t.Get(key); value != nil { // a key may itself hold dots
		return value.Errorf(format, args...)
	}
	if first, rest, ok := strings.Cut(key, "."); ok && t.Get(first) != nil {
		return t.Get(first).KeyErrorf(rest, format, args...)
	}
	e := t.errorf(format, args...)
	e.Path = strings.Trim(e.Path+"."+printable(key), ".")
	return e
}
