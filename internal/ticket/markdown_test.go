package ticket

import (
	"html"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestASlotCanBeCopiedFromTheSource(t *testing.T) {
	for _, text := range []string{"DIMM_A1", "CPU_SrcID#0_MC#0_Chan#1_DIMM#0", "0000:3b:00.0", "M321R2GA3BB6-CQK (rev. 2)"} {
		assert.Equal(t, text, Escape(text))
	}
}

func TestTextFromFirmwareRendersAsItself(t *testing.T) {
	pieces := []string{
		"<script>", "</b>", "![x](http://a.example/b)", "https://a.example", "www.a.example", "a@b.example", "[x]", "[x]: y", "&lt;", "&",
		"`", "**", "*", "_", "__", "~~", "|", `\`, "\n# ", "\n- ", "\x1b[2J", "a", "B1", " ", "#", "$",
	}
	markdown := goldmark.New(goldmark.WithExtensions(extension.GFM))
	random := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		text := "x"
		for range 1 + random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		var page strings.Builder
		require.NoError(t, markdown.Convert([]byte(Escape(text)), &page))
		shown := strings.TrimSuffix(strings.TrimPrefix(page.String(), "<p>"), "</p>\n")
		require.NotContains(t, shown, "<", "%q", text)
		require.Equal(t, nodeapi.Clean(text), html.UnescapeString(shown))
	}
}
