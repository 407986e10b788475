package jsonerr_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/jsonerr"
)

func TestRewordNamesTheKeyAndNoGoType(t *testing.T) {
	type part struct {
		Name  string `json:"name"`
		Count uint8  `json:"count"`
	}
	var into struct {
		Parts []part `json:"parts"`
		On    bool   `json:"on"`
	}
	for text, want := range map[string]string{
		`[]`:                          "expected an object in { }, and found a list",
		`{"parts": {}}`:               "parts: expected a list in [ ], and found an object",
		`{"parts": [{"name": 1}]}`:    "parts.name: expected text in quotes, and found a number",
		`{"parts": [{"count": 1.5}]}`: "parts.count: expected a whole number, and found the number 1.5",
		`{"on": "yes"}`:               "on: expected true or false, and found text",
		`{"on": `:                     "unexpected end of JSON input",
	} {
		assert.EqualError(t, jsonerr.Reword(json.Unmarshal([]byte(text), &into)), want)
	}
	assert.NoError(t, jsonerr.Reword(nil))
}
