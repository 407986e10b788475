package yamlconf

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func countNodes(node *yaml.Node) int {
	count := 1
	for _, inner := range node.Content {
		count += countNodes(inner)
	}
	return count
}

func TestPunctuationBoundsTheNodesOfAnyText(t *testing.T) {
	pieces := []string{"a", "a", `"b"`, `":"`, `","`, "'{'", ": ", ":", ",", ",", "- ", "-", "? ", "{", "}", "[", "]", "\n", "\n ", "\r", "\u0085", " #,\n", "&x ", "*x ", "!t "}
	r := rand.New(rand.NewPCG(14, 3))
	parsed := 0
	for range 100_000 {
		var b strings.Builder
		for range 1 + r.IntN(9) {
			b.WriteString(pieces[r.IntN(len(pieces))])
		}
		text := []string{b.String(), "[" + b.String() + "]", "{" + b.String() + "}"}[r.IntN(3)] + "\n"
		var document yaml.Node
		if yaml.Unmarshal([]byte(text), &document) != nil {
			continue
		}
		parsed++
		const documentAndRoot = 2
		bound, _ := mostNodes([]byte(text))
		require.GreaterOrEqual(t, bound+documentAndRoot, countNodes(&document), "%q", text)
	}
	assert.Greater(t, parsed, 10_000)
}
