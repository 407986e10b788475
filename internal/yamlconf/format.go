package yamlconf

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Format writes the keys of the struct that settings points to, as Decode reads them, each line after indent.
// Keys that are unset, as opposed to zero, are written as comments.
func Format(settings any, indent string) string {
	var b strings.Builder
	format(&b, reflect.ValueOf(settings).Elem(), indent)
	return b.String()
}

func format(b *strings.Builder, v reflect.Value, indent string) {
	for field, value := range v.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch {
		case inline(field):
			format(b, value, indent)
		case key == "" || key == "-":
		case value.Kind() == reflect.Struct:
			fmt.Fprintf(b, "%s%s:\n", indent, key)
			format(b, value, indent+"  ")
		case value.IsZero() && !value.CanInt() && !value.CanUint() && !value.CanFloat() && value.Kind() != reflect.Bool:
			fmt.Fprintln(b, strings.TrimRight(fmt.Sprintf("%s# %s: %s", indent, key, flowStyle(value)), " "))
		default:
			fmt.Fprintf(b, "%s%s: %s\n", indent, key, flowStyle(value))
		}
	}
}

// flowStyle writes a value on one line, as in [a, b] or {a: b}.
func flowStyle(v reflect.Value) string {
	if d, ok := reflect.TypeAssert[time.Duration](v); ok {
		return FormatDuration(d)
	}
	var items []string
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return ""
		}
		return flowStyle(v.Elem())
	case reflect.String:
		return strconv.Quote(v.String())
	case reflect.Slice:
		for _, item := range v.Seq2() {
			items = append(items, flowStyle(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case reflect.Map:
		for key, item := range v.Seq2() {
			items = append(items, flowStyle(key)+": "+flowStyle(item))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	return fmt.Sprint(v)
}

// FormatDuration writes "5m" where Go would write "5m0s".
func FormatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d == 0:
		return "0s"
	case d%day == 0 && d > day:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}
