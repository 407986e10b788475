// Package yamlconf reads YAML into structs strictly, in layers, and gives
// the line of every mistake. The YAML libraries do none of the three.
package yamlconf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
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
	line int
	path string
	// node is the value as parsed; its content is replaced by the fields below.
	node   *yaml.Node
	keys   []string
	values []*Tree
}

// These bound what aliases can expand to.
const (
	maxValues = 200_000
	maxDepth  = 32
)

// Parse reads one YAML or JSON document.
func Parse(data []byte) (*Tree, error) {
	var tree *Tree
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	valuesLeft := maxValues
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return tree, nil
		case err != nil:
			return nil, syntaxError(data, err)
		}
		next, err := expand(document.Content[0], "", document.Content[0].Line, 0, &valuesLeft)
		switch {
		case err != nil:
			return nil, err
		case next.null():
		case tree != nil:
			return nil, next.Errorf("a second document starts here; the file must hold one")
		default:
			tree = next
		}
	}
}

func syntaxError(data []byte, err error) error {
	e := &Error{Line: 1, Problem: strings.TrimPrefix(err.Error(), "yaml: ")}
	if m := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(e.Problem); m != nil {
		e.Line, _ = strconv.Atoi(m[1])
		e.Problem = m[2]
	}
	// The parser's words for white space of the wrong kind are obscure, and its line is often off by one.
	noBreakSpace := regexp.MustCompile(`^( *|[^#"']*[:-])\x{a0}`)
	for i, line := range strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		text := strings.TrimLeft(line, " \t")
		tabbed := strings.Contains(line[:len(line)-len(text)], "\t")
		if tabbed && i+1 >= e.Line && (strings.Contains(e.Problem, "tab") || strings.Contains(e.Problem, "cannot start any token") && i+1 == e.Line) {
			return &Error{Line: i + 1, Problem: "indented with a tab; YAML needs spaces"}
		}
		if i <= e.Line && noBreakSpace.MatchString(line) {
			return &Error{Line: i + 1, Problem: "holds a no-break space, as text from a web page may; YAML needs a plain one"}
		}
	}
	e.Problem = "not valid YAML: " + e.Problem
	return e
}

func expand(node *yaml.Node, path string, line, depth int, valuesLeft *int) (*Tree, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	t := &Tree{line: line, path: path, node: node}
	*valuesLeft--
	if *valuesLeft < 0 || depth > maxDepth {
		return nil, &Error{Line: line, Problem: "the file nests or repeats itself too much"}
	}
	if node.Kind == yaml.SequenceNode {
		for i, item := range node.Content {
			value, err := expand(item, fmt.Sprintf("%s[%d]", path, i), item.Line, depth+1, valuesLeft)
			if err != nil {
				return nil, err
			}
			t.values = append(t.values, value)
		}
		return t, nil
	}
	var inherited []*Tree
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, merges := pair[0], pair[0].Tag == "!!merge"
		keyPath := strings.TrimPrefix(path+"."+printable(key.Value), ".")
		if merges {
			keyPath = path
		}
		value, err := expand(pair[1], keyPath, key.Line, depth+1, valuesLeft)
		switch {
		case err != nil:
			return nil, err
		case key.Kind != yaml.ScalarNode:
			return nil, value.Errorf("a key must be plain text")
		case merges && value.node.Kind == yaml.SequenceNode:
			inherited = append(inherited, value.values...)
		case merges:
			inherited = append(inherited, value)
		case lines[key.Value] != 0:
			return nil, value.Errorf("already set on line %d", lines[key.Value])
		default:
			lines[key.Value] = key.Line
			t.keys, t.values = append(t.keys, key.Value), append(t.values, value)
		}
	}
	for _, parent := range inherited {
		for i, key := range parent.keys {
			if lines[key] == 0 {
				lines[key] = parent.line
				t.keys, t.values = append(t.keys, key), append(t.values, parent.values[i])
			}
		}
	}
	return t, nil
}

// printable escapes what a terminal would act on or hide.
func printable(text string) string {
	quoted := fmt.Sprintf("%.80q", text)
	return quoted[1 : len(quoted)-1]
}

func (t *Tree) null() bool { return t == nil || t.node.Tag == "!!null" }

func (t *Tree) mapping() bool { return t != nil && t.node.Kind == yaml.MappingNode }

// Keys lists a mapping's keys in the order written.
func (t *Tree) Keys() []string {
	if t == nil {
		return nil
	}
	return t.keys
}

// Get returns the value of a key, or nil.
func (t *Tree) Get(key string) *Tree {
	if i := slices.Index(t.Keys(), key); i >= 0 {
		return t.values[i]
	}
	return nil
}

// Item returns an item of a list, or the list itself if there is no such item.
func (t *Tree) Item(i int) *Tree {
	if t == nil || t.mapping() || i >= len(t.values) {
		return t
	}
	return t.values[i]
}

// Without returns a copy of a mapping without one key.
func (t *Tree) Without(key string) *Tree {
	i := slices.Index(t.Keys(), key)
	if i < 0 {
		return t
	}
	rest := *t
	rest.keys, rest.values = slices.Concat(t.keys[:i], t.keys[i+1:]), slices.Concat(t.values[:i], t.values[i+1:])
	return &rest
}

// Merge lays one tree over another. Mappings merge by key; any other value replaces.
func Merge(under, over *Tree) *Tree {
	if over.null() {
		return under
	}
	if !under.mapping() || !over.mapping() {
		return over
	}
	merged := *over
	merged.keys, merged.values = slices.Clone(under.keys), slices.Clone(under.values)
	for i, key := range over.keys {
		if j := slices.Index(under.keys, key); j >= 0 {
			merged.values[j] = Merge(under.values[j], over.values[i])
		} else {
			merged.keys, merged.values = append(merged.keys, key), append(merged.values, over.values[i])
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
	return &Error{Line: t.line, Path: t.path, Problem: fmt.Sprintf(format, args...)}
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
