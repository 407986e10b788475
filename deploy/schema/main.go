// Schema prints the chart's values.schema.json. That is values.json, which is written by hand, with
// definitions added for the keys of the agent's and the controller's configs, and of Kubernetes' own types.
//
// Usage: schema NAMES, where NAMES is test/compat/names.txt.
package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
)

//go:embed values.json
var handWritten []byte

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "schema:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	if len(args) != 1 {
		return errors.New("name the list of public names, test/compat/names.txt")
	}
	names, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	var document struct {
		Comment              string                     `json:"$comment"`
		Schema               string                     `json:"$schema"`
		Type                 string                     `json:"type"`
		AdditionalProperties bool                       `json:"additionalProperties"`
		Properties           json.RawMessage            `json:"properties"`
		Definitions          map[string]json.RawMessage `json:"definitions"`
	}
	if err := json.Unmarshal(handWritten, &document); err != nil {
		return fmt.Errorf("values.json: %w", err)
	}
	document.Comment = `Generated from deploy/schema by "make manifests". Do not edit.`
	generated := configDefinitions(string(names))
	maps.Copy(generated, kubernetesDefinitions())
	generated["controllerConfigKeys"] = controllerKeys(string(names))
	for name, definition := range generated {
		if document.Definitions[name], err = json.Marshal(definition); err != nil {
			return err
		}
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// A schema says which keys a value may have, and nothing of its type. The agent and the API server
// check that, and take more spellings than JSON Schema would, such as a number in quotes.
type schema struct {
	Ref               string             `json:"$ref,omitempty"`
	Properties        map[string]*schema `json:"properties,omitempty"`
	PatternProperties map[string]bool    `json:"patternProperties,omitempty"`
	// Others is the schema of a key that is not among the Properties.
	Others *schema `json:"additionalProperties,omitempty"`
	Items  *schema `json:"items,omitempty"`
}

// refused is the schema that no value fits.
var refused = &schema{}

func (s *schema) MarshalJSON() ([]byte, error) {
	if s == refused {
		return []byte("false"), nil
	}
	type plain schema
	return json.Marshal((*plain)(s))
}

// key returns the schema of one of a fixed set of keys, and adds it to the set if it is new.
func (s *schema) key(name string) *schema {
	if s.Properties == nil {
		s.Properties, s.Others = map[string]*schema{}, refused
	}
	if s.Properties[name] == nil {
		s.Properties[name] = &schema{}
	}
	return s.Properties[name]
}
