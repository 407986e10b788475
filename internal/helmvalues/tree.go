package helmvalues

import (
	"bytes"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
	helmyaml "sigs.k8s.io/yaml"
)

// These bound what aliases may expand to. They are no tighter than the config's own limits.
const (
	maxDepth     = 40
	maxValues    = 100_000
	maxTextBytes = 4 << 20
)

// A value is a YAML value with its aliases and merges expanded. A nil value is one that the file does not give.
type value struct {
	kind yaml.Kind
	// key is set for an item of a mapping, and line is then the key's.
	key   string
	line  int
	null  bool
	text  string
	items []*value
}

func (v *value) isNull() bool { return v == nil || v.null }

func (v *value) textOrEmpty() string {
	if v.isNull() {
		return ""
	}
	return v.text
}

func (v *value) itemsOrNil() []*value {
	if v == nil {
		return nil
	}
	return v.items
}

func (v *value) get(key string) *value {
	if i := slices.IndexFunc(v.itemsOrNil(), func(item *value) bool { return item.key == key }); i >= 0 {
		return v.items[i]
	}
	return nil
}

// setDefault gives a mapping a key that it lacks, and returns the key's value. It returns nil if v is no mapping.
func (v *value) setDefault(key string, fallback value) *value {
	if v == nil || v.kind != yaml.MappingNode {
		return nil
	}
	if v.get(key) == nil {
		fallback.key = key
		v.items = append(v.items, &fallback)
	}
	return v.get(key)
}

// An expander turns the library's nodes into values, and counts what it has made.
type expander struct{ values, textBytes int }

func (e *expander) expand(node *yaml.Node, depth int) (*value, error) {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	e.values++
	e.textBytes += len(node.Value)
	if depth > maxDepth || e.values > maxValues || e.textBytes > maxTextBytes {
		return nil, errorAt(line, "the file nests or repeats itself too much")
	}
	v := &value{kind: node.Kind, line: line, null: node.Tag == "!!null", text: textForHelm(node)}
	if node.Kind == yaml.MappingNode {
		return v, e.expandMapping(v, node, depth)
	}
	for _, child := range node.Content {
		item, err := e.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		v.items = append(v.items, item)
	}
	return v, nil
}

// expandMapping keeps a key that is written twice, for the config's parser to refuse.
func (e *expander) expandMapping(v *value, node *yaml.Node, depth int) error {
	var merged []*value
	has := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		e.textBytes += len(key.Value)
		switch item, err := e.expand(pair[1], depth+1); {
		case err != nil:
			return err
		case key.Kind != yaml.ScalarNode:
			return errorAt(key.Line, "a key must be plain text")
		case key.Tag != "!!merge":
			item.key, item.line = key.Value, key.Line
			v.items, has[item.key] = append(v.items, item), true
		case item.kind == yaml.SequenceNode:
			merged = append(merged, item.items...)
		default:
			merged = append(merged, item)
		}
	}
	for _, from := range merged {
		if from.kind != yaml.MappingNode {
			return errorAt(from.line, `"<<" can merge only keys and values`)
		}
		for _, item := range from.items {
			if !has[item.key] {
				v.items, has[item.key] = append(v.items, item), true
			}
		}
	}
	return nil
}

// textForHelm returns a single value as Helm passes it on. Without quotes, "no" becomes "false" and "1.10" becomes "1.1".
func textForHelm(node *yaml.Node) string {
	var parsed any
	if node.Kind != yaml.ScalarNode || node.Style != 0 || helmyaml.Unmarshal([]byte(node.Value), &parsed) != nil {
		return node.Value
	}
	switch parsed.(type) {
	case bool, float64:
		if text, err := helmyaml.Marshal(parsed); err == nil {
			return string(bytes.TrimSpace(text))
		}
	}
	return node.Value
}

// format writes YAML in the flow style, in which a line may break before any item. No YAML library
// can put an item on a given line.
func (v *value) format() []byte {
	w := writer{line: 1}
	w.moveTo(v.line)
	w.write(v)
	w.WriteByte('\n')
	return w.Bytes()
}

type writer struct {
	bytes.Buffer
	line int
}

// moveTo never goes back, so what an alias brings in is on the alias's line.
func (w *writer) moveTo(line int) {
	for ; w.line < line; w.line++ {
		w.WriteByte('\n')
	}
}

func (w *writer) write(v *value) {
	switch {
	case v.null:
		w.WriteString("null")
	case v.kind == yaml.MappingNode:
		w.writeItems(v, '{', '}')
	case v.kind == yaml.SequenceNode:
		w.writeItems(v, '[', ']')
	default:
		// The config reads a number or a truth value from its text, in quotes or not. YAML knows all of Go's escapes.
		w.WriteString(strconv.Quote(v.text))
	}
}

func (w *writer) writeItems(v *value, opening, closing byte) {
	w.WriteByte(opening)
	for i, item := range v.items {
		if i > 0 {
			w.WriteByte(',')
		}
		w.moveTo(item.line)
		if v.kind == yaml.MappingNode {
			w.WriteString(strconv.Quote(item.key) + ": ")
		}
		w.write(item)
	}
	w.WriteByte(closing)
}
