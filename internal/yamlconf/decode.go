package yamlconf

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

type (
	defaulter interface{ SetDefaults() }
	validator interface{ Validate() error }
	// A settingError is a probes.SettingError. That package builds only for Linux.
	settingError interface {
		error
		Setting() (key, problem string)
	}
)

// Defaults returns a T on which SetDefaults has run, innermost struct first.
func Defaults[T any]() T {
	var value T
	setDefaults(reflect.ValueOf(&value).Elem())
	return value
}

// SetDefaults does the same for the struct that settings points to.
func SetDefaults(settings any) { setDefaults(reflect.ValueOf(settings).Elem()) }

// KeysOf lists the keys of the struct that settings points to.
func KeysOf(settings any) []string {
	return slices.Sorted(maps.Keys(fieldsOf(reflect.ValueOf(settings).Elem())))
}

func setDefaults(v reflect.Value) {
	if v.Kind() != reflect.Struct {
		return
	}
	for field, value := range v.Fields() {
		if field.IsExported() {
			setDefaults(value)
		}
	}
	if d, ok := v.Addr().Interface().(defaulter); ok {
		d.SetDefaults()
	}
}

// Decode lays a tree over what out already holds. Each struct that the tree
// mentions is then validated. A field of type *Tree takes its value as it is.
func Decode[T any](t *Tree, out *T) error { return decode(t, reflect.ValueOf(out).Elem()) }

func decode(t *Tree, v reflect.Value) error {
	if t.Null() {
		return nil
	}
	switch out := v.Addr().Interface().(type) {
	case **Tree:
		*out = t
		return nil
	case *time.Duration:
		return t.scalar("a duration such as 30s", func(text string) (err error) {
			*out, err = parseDuration(text)
			return err
		})
	case encoding.TextUnmarshaler:
		if t.IsMapping() && len(fieldsOf(v)) > 0 {
			break // it has a long form too
		}
		return t.scalar("a single value", func(text string) error { return out.UnmarshalText([]byte(text)) })
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(newWithDefaults(v.Type().Elem()).Addr())
		}
		return decode(t, v.Elem())
	case reflect.Struct:
		return decodeStruct(t, v)
	case reflect.Map:
		return decodeMap(t, v)
	case reflect.Slice:
		return decodeList(t, v)
	}
	return decodePlain(t, v)
}

func newWithDefaults(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	setDefaults(v)
	return v
}

func (t *Tree) scalar(want string, parse func(string) error) error {
	if t.kind != yaml.ScalarNode {
		return t.mismatch(want)
	}
	if err := parse(t.text); err != nil {
		return t.Errorf("%v", err)
	}
	return nil
}

func (t *Tree) mismatch(want string) error {
	got := fmt.Sprintf("%.40q", t.text)
	switch t.kind {
	case yaml.MappingNode:
		got = "keys and values"
	case yaml.SequenceNode:
		got = "a list"
	}
	return t.Errorf("expected %s, not %s", want, got)
}

// parseDuration reads Go's form, and whole days.
func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if digits, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 15)
		d = time.Duration(days) * 24 * time.Hour
	}
	if _, notNumber := strconv.ParseFloat(text, 64); err != nil && notNumber == nil {
		return 0, fmt.Errorf("%.40s has no unit: write %.40[1]ss for seconds, or use ms, m, h or d", text)
	}
	const century = 100 * 365 * 24 * time.Hour // so that sums of durations cannot overflow
	if err != nil || d < 0 || d > century {
		return 0, fmt.Errorf("%.40q is not a duration such as 30s, 15m or 2h", text)
	}
	return d, nil
}

func decodePlain(t *Tree, v reflect.Value) error {
	if v.Kind() == reflect.String {
		return t.scalar("text", func(text string) error { v.SetString(text); return nil })
	}
	want := "a whole number"
	switch {
	case v.Kind() == reflect.Bool:
		want = "true or false"
	case v.CanFloat():
		want = "a number"
	case v.CanUint():
		want = "a whole number of 0 or more"
	}
	// Quotes are ignored, since templates and JSON keys add them.
	plain := yaml.Node{Kind: yaml.ScalarNode, Value: t.text}
	if t.kind != yaml.ScalarNode || plain.ShortTag() == "!!null" || plain.ShortTag() == "!!float" && !v.CanFloat() ||
		plain.Decode(v.Addr().Interface()) != nil || v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)) {
		return t.mismatch(want)
	}
	return nil
}

func decodeList(t *Tree, v reflect.Value) error {
	if t.kind != yaml.SequenceNode {
		return t.mismatch("a list such as [a, b]")
	}
	// Whoever takes the items as Trees sets a limit of its own.
	if len(t.values) > maxEntries && v.Type() != reflect.TypeFor[[]*Tree]() {
		return t.Errorf("has %d items, and the limit is %d", len(t.values), maxEntries)
	}
	list := reflect.MakeSlice(v.Type(), 0, len(t.values))
	for _, item := range t.values {
		if item.Null() {
			return item.Errorf("is empty")
		}
		element := newWithDefaults(v.Type().Elem())
		if err := decode(item, element); err != nil {
			return err
		}
		list = reflect.Append(list, element)
	}
	v.Set(list)
	return nil
}

func decodeMap(t *Tree, v reflect.Value) error {
	if !t.IsMapping() {
		return t.mismatch("keys and values")
	}
	merged := reflect.MakeMap(v.Type()) // the defaults may be shared, so they are not written to
	for key, value := range v.Seq2() {
		merged.SetMapIndex(key, value)
	}
	for _, value := range t.values {
		key, element := newWithDefaults(v.Type().Key()), newWithDefaults(v.Type().Elem())
		if err := decode(&Tree{parent: value.parent, key: value.key, line: value.line, kind: yaml.ScalarNode, text: value.key}, key); err != nil {
			return err
		}
		old := merged.MapIndex(key)
		switch {
		case old.IsValid():
			element.Set(old)
		case value.Null() && element.Type() != reflect.TypeFor[*Tree]():
			return value.Errorf("needs a value")
		}
		if err := decode(value, element); err != nil {
			return err
		}
		merged.SetMapIndex(key, element)
	}
	v.Set(merged)
	return nil
}

func decodeStruct(t *Tree, v reflect.Value) error {
	if !t.IsMapping() {
		return t.mismatch("keys and values")
	}
	fields := fieldsOf(v)
	for _, value := range t.values {
		field, ok := fields[value.key]
		if !ok {
			return value.Errorf("unknown key%s", Suggest(value.key, slices.Collect(maps.Keys(fields))))
		}
		if err := decode(value, field); err != nil {
			return err
		}
	}
	return validate(t, v)
}

func inline(field reflect.StructField) bool { return field.Tag.Get("yaml") == ",inline" }

// inlined returns the struct of an inline field, which may hold it through an interface and a pointer.
func inlined(field reflect.Value) reflect.Value {
	if field.Kind() == reflect.Interface {
		return field.Elem().Elem()
	}
	return field
}

// fieldsOf returns a struct's tagged fields by key.
func fieldsOf(v reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	if v.Kind() != reflect.Struct {
		return fields
	}
	for field, value := range v.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); inline(field) {
			maps.Copy(fields, fieldsOf(inlined(value)))
		} else if key != "" && key != "-" {
			fields[key] = value
		}
	}
	return fields
}

func validate(t *Tree, v reflect.Value) error {
	for field, value := range v.Fields() {
		if inline(field) {
			if err := validate(t, inlined(value)); err != nil {
				return err
			}
		}
	}
	checker, ok := v.Addr().Interface().(validator)
	if !ok {
		return nil
	}
	err := checker.Validate()
	if invalid, ok := errors.AsType[settingError](err); ok {
		key, problem := invalid.Setting()
		return t.KeyErrorf(key, "%s", problem)
	} else if err != nil {
		return t.Errorf("%v", err)
	}
	return nil
}

// Suggest ends a message about an unknown word by naming the nearest known one.
func Suggest(word string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	known = slices.Sorted(slices.Values(known))
	word = strings.ToLower(printable(word))
	distance := func(candidate string) int { return levenshtein.ComputeDistance(word, strings.ToLower(candidate)) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > max(2, len(nearest)/3) && len(known) > 1 {
		return fmt.Sprintf("; the nearest is %q, of: %s", nearest, strings.Join(known, ", "))
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}
