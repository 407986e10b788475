package npd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"nodefit.io/nodefit/internal/jsonerr"
)

// parseMonitor reads a file, and lists the keys in it that mean nothing to us.
func parseMonitor(saved []byte) (m monitor, unknown []string, err error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return m, nil, err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return m, nil, errors.New("the file is empty")
	}
	w := walker{data: data, decoder: json.NewDecoder(bytes.NewReader(data))}
	w.decoder.UseNumber()
	walkErr := w.value(reflect.TypeFor[monitor](), "")
	m.MetricsReporting = true
	err = json.Unmarshal(data, &m)
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch _, isMistake := errors.AsType[*mistake](walkErr); {
	case isMistake:
		return m, nil, walkErr
	case isSyntax && strings.HasPrefix(syntax.Error(), "unexpected end"):
		return m, nil, w.mistake(syntax.Offset, "the file ends too early")
	case isSyntax:
		return m, nil, w.mistake(syntax.Offset, "not valid JSON: %v", syntax)
	}
	slices.Sort(w.unknown)
	return m, slices.Compact(w.unknown), err
}

// A mistake is something wrong at one place in a file.
type mistake struct {
	line         int
	key, problem string
}

func (m *mistake) Error() string {
	if m.key == "" {
		return fmt.Sprintf("line %d: %s", m.line, m.problem)
	}
	return fmt.Sprintf("line %d: %s: %s", m.line, m.key, m.problem)
}

// A walker compares JSON with the type that it is to be read into. encoding/json
// alone would speak of Go's types, and give no place for a bad duration.
type walker struct {
	data    []byte
	decoder *json.Decoder
	// path leads to the value being read, as in ".rules", "[2]", ".timeout". After an error it says where.
	path []string
	// unknown are the keys that the type does not have.
	unknown []string
}

// mistake is about the byte before offset.
func (w *walker) mistake(offset int64, format string, args ...any) error {
	return &mistake{
		line:    1 + bytes.Count(w.data[:max(0, offset-1)], []byte("\n")),
		key:     strings.TrimPrefix(strings.Join(w.path, ""), "."),
		problem: fmt.Sprintf(format, args...),
	}
}

// value reads the next value, which should fit t. The prefix is its path without list positions.
func (w *walker) value(t reflect.Type, prefix string) error {
	token, err := w.decoder.Token()
	switch {
	case err != nil, token == nil:
		return err
	case token == json.Delim('{') && t.Kind() == reflect.Struct:
		return w.fields(t, prefix)
	case token == json.Delim('[') && t.Kind() == reflect.Slice:
		return w.items(t.Elem(), prefix)
	}
	offset := w.decoder.InputOffset()
	if _, opens := token.(json.Delim); !opens {
		scalar, _ := json.Marshal(token) // it is text, a number or a boolean
		err := json.Unmarshal(scalar, reflect.New(t).Interface())
		if err == nil {
			return nil
		}
		if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); !wrongType {
			return w.mistake(offset, "%v", err)
		}
	}
	return w.mistake(offset, "expected %s, and found %s", describeType(t), describeToken(token))
}

func (w *walker) fields(t reflect.Type, prefix string) error {
	known := reflect.VisibleFields(t)
	for w.decoder.More() {
		token, err := w.decoder.Token()
		if err != nil {
			return err
		}
		key := fmt.Sprint(token)
		i := slices.IndexFunc(known, func(f reflect.StructField) bool { return strings.EqualFold(f.Tag.Get("json"), key) })
		if i < 0 {
			w.unknown = append(w.unknown, prefix+key)
			err = w.decoder.Decode(new(json.RawMessage))
		} else {
			err = w.within("."+key, known[i].Type, prefix+key+".")
		}
		if err != nil {
			return err
		}
	}
	_, err := w.decoder.Token()
	return err
}

func (w *walker) items(t reflect.Type, prefix string) error {
	for i := 0; w.decoder.More(); i++ {
		if err := w.within(fmt.Sprintf("[%d]", i), t, prefix); err != nil {
			return err
		}
	}
	_, err := w.decoder.Token()
	return err
}

// within reads a value that is one step further along the path.
func (w *walker) within(step string, t reflect.Type, prefix string) error {
	w.path = append(w.path, step)
	if err := w.value(t, prefix); err != nil {
		return err
	}
	w.path = w.path[:len(w.path)-1]
	return nil
}

func describeType(t reflect.Type) string {
	if t == reflect.TypeFor[duration]() {
		return `a duration in quotes, such as "30s"`
	}
	return jsonerr.Expected(t)
}

func describeToken(token json.Token) string {
	switch token := token.(type) {
	case json.Delim:
		return map[json.Delim]string{'{': "an object", '[': "a list"}[token]
	case string:
		return fmt.Sprintf("the text %.40q", token)
	case json.Number:
		return fmt.Sprintf("the number %.40s", token)
	}
	return fmt.Sprint(token)
}
