package yamlconf

import (
	"bytes"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// Flow writes a tree as YAML in which each item is on the line that it has in the file. No YAML library
// can do that. Every value is put in quotes, and one that had none is passed through unquoted first.
func (t *Tree) Flow(unquoted func(text string) string) []byte {
	w := flowWriter{line: 1, unquoted: unquoted}
	w.moveTo(t.line)
	w.write(t)
	w.WriteByte('\n')
	return w.Bytes()
}

// A flowWriter uses YAML's flow style, in which a line may break before any item.
type flowWriter struct {
	bytes.Buffer
	line     int
	unquoted func(text string) string
}

// moveTo never goes back, so what an alias brings in is on the alias's line.
func (w *flowWriter) moveTo(line int) {
	for ; w.line < line; w.line++ {
		w.WriteByte('\n')
	}
}

func (w *flowWriter) write(t *Tree) {
	switch {
	case t.null:
		w.WriteString("null")
	case t.IsMapping():
		// A Merge may have changed the order.
		w.writeItems('{', slices.SortedStableFunc(slices.Values(t.values), func(a, b *Tree) int { return a.line - b.line }), '}')
	case t.kind == yaml.SequenceNode:
		w.writeItems('[', t.values, ']')
	case t.plain:
		w.writeText(w.unquoted(t.text))
	default:
		w.writeText(t.text)
	}
}

// writeText may quote a number or a truth value, since Decode ignores quotes. YAML knows all of Go's escapes.
func (w *flowWriter) writeText(text string) { w.WriteString(strconv.Quote(text)) }

func (w *flowWriter) writeItems(opening byte, items []*Tree, closing byte) {
	w.WriteByte(opening)
	for i, item := range items {
		if i > 0 {
			w.WriteByte(',')
		}
		w.moveTo(item.line)
		if opening == '{' {
			w.writeText(item.key)
			w.WriteString(": ")
		}
		w.write(item)
	}
	w.WriteByte(closing)
}
