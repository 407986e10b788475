package screen

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode"
	"unicode/utf16"

	"sigs.k8s.io/yaml"
)

// A Format is the value of --output.
type Format string

const (
	Text Format = ""
	Wide Format = "wide"
	JSON Format = "json"
	YAML Format = "yaml"
)

// Set reads the flag.
func (f *Format) Set(value string) error {
	switch *f = Format(value); *f {
	case Text, Wide, JSON, YAML:
		return nil
	}
	return errors.New("use json, yaml or wide")
}

func (f *Format) String() string { return string(*f) }

// IsDocument reports whether the format is for programs, so that no other text may be printed beside it.
func (f *Format) IsDocument() bool { return *f == JSON || *f == YAML }

// Type names the flag's value in the help.
func (*Format) Type() string { return "format" }

// A Report is a command's answer. Its exported fields are its JSON.
type Report interface {
	Print(s *Screen, wide bool)
}

// Show prints a report. Several reports in a row make a valid stream in any format.
func (s *Screen) Show(report Report, format Format) error {
	switch format {
	case JSON:
		encoder := json.NewEncoder(s)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(report)
	case YAML:
		text, err := toYAML(report)
		if err != nil {
			return err
		}
		fmt.Fprintf(s, "---\n%s", text)
	default:
		report.Print(s, format == Wide)
	}
	return s.Err()
}

// Stream is Show for one of many reports. In JSON, each is a single line.
func (s *Screen) Stream(report Report, format Format) error {
	if format != JSON {
		return s.Show(report, format)
	}
	encoder := json.NewEncoder(s)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

// toYAML converts the report's JSON. The YAML parser rejects the control
// characters that JSON leaves unescaped, so those are escaped first. It also
// rejects an escaped surrogate pair, so characters that need one are left alone.
func toYAML(report Report) ([]byte, error) {
	text, err := json.Marshal(report)
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML([]byte(escape(string(text), func(r rune) bool { return unicode.IsPrint(r) || utf16.RuneLen(r) == 2 })))
}
