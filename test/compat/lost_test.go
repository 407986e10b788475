package compat

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLostAllowsOnlyAdditions(t *testing.T) {
	for name, c := range map[string]struct{ old, today, lost string }{
		"a new key":           {`{"a": {"b": 1}}`, `{"a": {"b": 1, "c": 2}}`, ""},
		"a new named item":    {`[{"name": "b"}]`, `[{"name": "a"}, {"name": "b", "c": 1}]`, ""},
		"a missing key":       {`{"a": {"b": null}}`, `{"a": {}}`, ".a.b is gone"},
		"a missing item":      {`[{"name": "a"}]`, `[{"name": "b"}]`, ".a is gone"},
		"a changed item":      {`[{"name": "a", "b": 1}]`, `[{"name": "a", "b": 2}]`, ".a.b was 1 and is 2"},
		"a longer plain list": {`{"a": []}`, `{"a": [1]}`, ".a was [] and is [1]"},
		"another type":        {`{"a": "1"}`, `{"a": [1]}`, `.a was "1" and is [1]`},
		"a rounded number":    {`[9007199254740993]`, `[9007199254740992]`, "[0] was 9007199254740993 and is 9007199254740992"},
	} {
		t.Run(name, func(t *testing.T) {
			lost, err := Lost([]byte(c.old), []byte(c.today))
			require.NoError(t, err)
			if c.lost == "" {
				assert.Empty(t, lost)
			} else {
				assert.Equal(t, []string{c.lost}, lost)
			}
		})
	}
}
