// Package jsonerr words the errors of encoding/json for the person who wrote the JSON.
package jsonerr

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// Reword makes an error about a value of the wrong type name its key, and no Go type.
// It returns any other error, and nil, unchanged.
func Reword(err error) error {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	// A number that does not fit comes with its value, as in "number 1.5".
	problem := fmt.Sprintf("expected %s, and found %.50s", Expected(wrong.Type), cmp.Or(foundWords[wrong.Value], "the "+wrong.Value))
	if wrong.Field == "" {
		return errors.New(problem)
	}
	return fmt.Errorf("%s: %s", wrong.Field, problem)
}

var foundWords = map[string]string{
	"object": "an object",
	"array":  "a list",
	"string": "text",
	"number": "a number",
	"bool":   "true or false",
}

// Expected says what JSON must have where it is read into a value of type t.
func Expected(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object in { }"
	case reflect.Slice, reflect.Array:
		return "a list in [ ]"
	case reflect.Bool:
		return "true or false"
	case reflect.Float32, reflect.Float64:
		return "a number"
	}
	if zero := reflect.Zero(t); zero.CanInt() || zero.CanUint() {
		return "a whole number"
	}
	return "text in quotes"
}
