package screen

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/terminal"
)

type note struct{ Text string }

func (n note) Print(s *Screen, _ bool) {
	s.Line("%s %-6s %d", n.Text, Coloured{"fail", n.Text}, 1)
	s.VerdictTable([][]string{{n.Text, "fail", n.Text}, {"fail", n.Text, n.Text}}, 1)
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"DIMM_A1", "", " ", "\x1b[32mok\x1b[0m", "\x1b]0;title\a", "\u009b2J", "a\nb\tc\r", "\u202etxt", "\xff\x9b", "\U000e0041", `\u001b`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		show := func(format Format) string {
			var out strings.Builder
			require.NoError(t, New(&out).Show(note{text}, format))
			assert.True(t, utf8.ValidString(out.String()))
			assert.False(t, strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }), "%q", out.String())
			return out.String()
		}
		assert.Equal(t, 3, strings.Count(show(Text), "\n"), "no line is forged")
		show(YAML)

		var coloured strings.Builder
		require.NoError(t, (&Screen{out: &coloured, coloured: true}).Show(note{text}, Text))
		assert.Contains(t, coloured.String(), "   \x1b[1;31mfail\x1b[0m   ")
		assert.Equal(t, show(Text), terminal.WithoutColour(coloured.String()), "colour changes nothing else")

		var decoded note
		require.NoError(t, json.Unmarshal([]byte(show(JSON)), &decoded))
		assert.Equal(t, string([]rune(text)), decoded.Text, "JSON loses nothing")
	})
}
