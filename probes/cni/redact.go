package cni

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// structuralKeys are those that this package or libcni acts on, in lower case.
// The others include tokens and passwords.
var structuralKeys = []string{
	"name", "type", "cniversion", "cniversions", "plugins", "ipam", "disablecheck", "disablegc", "loadonlyinlinedplugins",
	"delegate", "delegates", "clusternetwork", "bindir", "daemonsocketdir",
}

// redact keeps only the structure of a config. Of text that is not JSON it
// keeps only the line of the mistake. Redacting twice changes nothing, so a
// capture replays to the same findings.
func redact(data []byte) []byte {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return append(bytes.Repeat([]byte{'\n'}, errorLine(data, err)-1), '?')
	}
	kept, _ := json.Marshal(keepStructuralKeys(value)) // it came from JSON
	return kept
}

func keepStructuralKeys(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, inner := range v {
			if slices.Contains(structuralKeys, strings.ToLower(key)) {
				v[key] = keepStructuralKeys(inner)
			} else {
				delete(v, key)
			}
		}
	case []any:
		for i, inner := range v {
			v[i] = keepStructuralKeys(inner)
		}
	}
	return value
}

func errorLine(data []byte, err error) int {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return 1
	}
	return 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte{'\n'})
}
