package yamlconf

import (
	"bytes"
	"fmt"
	"regexp"
	"sync"
	"unicode/utf8"
)

// tagDirective starts a line, after any of YAML's line breaks.
var tagDirective = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|[\n\r\x{85}\x{2028}\x{2029}\x{feff}])%TAG`) })

// checkCost refuses text in UTF-8 on which the YAML library would spend too much memory. The library
// has no limit of its own, and 1 MiB of "{a,a,a" makes it allocate 160 MiB of nodes.
func checkCost(text []byte) error {
	lineAt := func(offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
	if nodes, end := mostNodes(text); nodes > maxNodes {
		return &Error{Line: lineAt(end), Problem: fmt.Sprintf("the file passes the limit of %d keys, values and comments, counted by their punctuation", maxNodes)}
	}
	// The library copies such a directive, which may be of any length, into every node that uses it.
	if bytes.Contains(text, []byte("%TAG")) {
		if at := tagDirective().FindIndex(text); at != nil {
			return &Error{Line: lineAt(at[1]), Problem: "a config cannot have a %TAG directive"}
		}
	}
	return nil
}

// mostNodes returns an upper bound on the nodes in text[:end]. It stops once that passes maxNodes.
//
// Every node but the first needs a punctuation mark, so the marks give a bound with no parsing.
// Those in quotes and comments are counted too, which only makes it higher.
func mostNodes(text []byte) (nodes, end int) {
	var lastMark byte
	for ; end < len(text) && nodes <= maxNodes; end++ {
		if added, isMark := nodesForMark(text[end:], lastMark); isMark {
			nodes += added
			lastMark = text[end]
		}
	}
	return nodes, end
}

// nodesForMark returns the most nodes that the first byte of rest can stand for.
func nodesForMark(rest []byte, lastMark byte) (nodes int, isMark bool) {
	const item, keyAndValue, comment = 1, 2, 3
	switch mark := rest[0]; {
	case mark == ':' && lastMark == '{':
		return 0, true // the brace has counted this key and its value
	case mark == ':' && lastMark == ',':
		return item, true // so has the comma, but in a list the pair is also an item
	case mark == ':' || mark == '?' || mark == '{' || mark == ',':
		return keyAndValue, true
	case mark == '[':
		return item, true
	case len(rest) == 1:
	case mark == '-' && (rest[1] <= ' ' || rest[1] >= utf8.RuneSelf): // some line breaks are not ASCII
		return item, true
	case mark == '#' && rest[1] != '#':
		return comment, true
	}
	return 0, false
}
