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
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrEmpty is for a caller that refuses a file with no document.
var ErrEmpty = errors.New(`the file is empty, or holds only comments; to ask for the defaults, write "{}"`)

// Text returns a file's content in UTF-8, without its byte-order mark.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // what it cannot decode, it replaces
	return text
}

// Parse reads one YAML or JSON document. It returns nil if there is none, or if that is null.
func Parse(data []byte) (*Tree, error) { return parse(data, maxValueBytes) }

// ParseLong is Parse for a file in which a single value may be very long, such as a script.
func ParseLong(data []byte) (*Tree, error) { return parse(data, maxTextBytes) }

func parse(data []byte, longest int) (*Tree, error) {
	text := Text(data)
	if err := checkCost(text); err != nil {
		return nil, err
	}
	var tree *Tree
	e := expander{longest: longest}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return tree, nil
		case err != nil:
			return nil, syntaxError(text, err)
		}
		next := &Tree{line: document.Content[0].Line}
		switch err := e.expand(next, document.Content[0], 0); {
		case err != nil:
			return nil, err
		case next.Null():
		case tree != nil:
			return nil, next.Errorf("a second document starts here; the file must hold one")
		default:
			tree = next
		}
	}
}

func syntaxError(text []byte, err error) error {
	e := &Error{Line: 1, Problem: strings.TrimPrefix(err.Error(), "yaml: ")}
	if m := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(e.Problem); m != nil {
		e.Line, _ = strconv.Atoi(m[1])
		e.Problem = m[2]
	}
	// The parser's words for white space of the wrong kind are obscure, and its line is often off by one.
	noBreakSpace := regexp.MustCompile(`^( *|[^#"']*[:-])\x{a0}`)
	number := 0
	for line := range strings.Lines(string(text)) {
		number++
		indent := strings.TrimSuffix(line, strings.TrimLeft(line, " \t"))
		tabbed := strings.Contains(indent, "\t")
		if tabbed && number >= e.Line && (strings.Contains(e.Problem, "tab") || strings.Contains(e.Problem, "cannot start any token") && number == e.Line) {
			return &Error{Line: number, Problem: "indented with a tab; YAML needs spaces"}
		}
		if number <= e.Line+1 && noBreakSpace.MatchString(line) {
			return &Error{Line: number, Problem: "holds a no-break space, as text from a web page may; YAML needs a plain one"}
		}
	}
	e.Problem = "not valid YAML: " + e.Problem
	return e
}

// An expander turns the library's nodes into Trees, and counts what it has made.
type expander struct {
	// longest is the most bytes that a key or value may have.
	longest           int
	values, textBytes int
}

// expand fills in a Tree that so far has only its place in the file.
func (e *expander) expand(t *Tree, node *yaml.Node, depth int) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	t.kind, t.text, t.null, t.plain = node.Kind, node.Value, node.Tag == "!!null", node.Style == 0
	e.values++
	e.textBytes += len(t.key) + len(t.text)
	if problem := e.limitPassed(t, depth); problem != "" {
		return &Error{Line: t.line, Problem: problem}
	}
	t.values = make([]*Tree, 0, len(node.Content)/2)
	if node.Kind == yaml.MappingNode {
		return e.expandMapping(t, node, depth)
	}
	for i, item := range node.Content {
		value := &Tree{parent: t, index: int32(i), line: item.Line}
		if err := e.expand(value, item, depth+1); err != nil {
			return err
		}
		t.values = append(t.values, value)
	}
	return nil
}

func (e *expander) limitPassed(t *Tree, depth int) (problem string) {
	const tooMuch = "the file nests or repeats itself too much: "
	switch {
	case depth > maxDepth:
		return fmt.Sprintf(tooMuch+"the limit is %d levels", maxDepth)
	case e.values > maxValues:
		return fmt.Sprintf(tooMuch+"the limit is %d values, with aliases expanded", maxValues)
	case e.textBytes > maxTextBytes:
		return fmt.Sprintf(tooMuch+"the limit is %d MiB of text, with aliases expanded", maxTextBytes>>20)
	case max(len(t.key), len(t.text)) > e.longest:
		return fmt.Sprintf("a key or value is longer than the limit of %d KiB", e.longest>>10)
	}
	return ""
}

func (e *expander) expandMapping(t *Tree, node *yaml.Node, depth int) error {
	var inherited []*Tree
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, merges := pair[0], pair[0].Tag == "!!merge"
		value := &Tree{parent: t, line: key.Line}
		if !merges {
			value.key = key.Value
		}
		switch err := e.expand(value, pair[1], depth+1); {
		case err != nil:
			return err
		case key.Kind != yaml.ScalarNode:
			return value.Errorf("a key must be plain text")
		case merges && value.kind == yaml.SequenceNode:
			inherited = append(inherited, value.values...)
		case merges:
			inherited = append(inherited, value)
		case lines[key.Value] != 0:
			return value.Errorf("already set on line %d", lines[key.Value])
		default:
			lines[key.Value] = key.Line
			t.values = append(t.values, value)
		}
	}
	for _, from := range inherited {
		for _, value := range from.entries() {
			if lines[value.key] == 0 {
				lines[value.key] = from.line
				t.values = append(t.values, value)
			}
		}
	}
	if len(t.values) > maxEntries {
		return t.Errorf("has %d keys, and the limit is %d", len(t.values), maxEntries)
	}
	return nil
}
