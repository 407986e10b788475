package accept

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/yamlconf"
)

func TestAMistakeInTheConfigNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"enabled: true":                                "needs at least one test",
		"tests: {burn: {}}":                            "needs a job",
		"tests: {Burn_1: {job: a}}":                    "lower-case letters",
		"tests: {burn: {job: a, output: xml}}":         "dcgmi",
		"tests: {burn: {job: a, selector: 'a in b'}}":  "selector",
		"maxAtOnce: 0":                                 "1 or more",
		"attempts: 0":                                  "from 1 to 10",
		"peers: {min: 2}":                              "3 or more",
		"peers: {failBelow: 0.7}":                      "percentage",
		"peers: {failBelow: 90%}":                      "more than warnBelow",
		"peers: {labels: ['a b']}":                     "keys of labels",
		"retest: {every: 24h, windows: [whenever it]}": "is not a window",
	} {
		tree, err := yamlconf.Parse([]byte(text))
		require.NoError(t, err)
		config := yamlconf.Defaults[Config]()
		assert.ErrorContains(t, yamlconf.Decode(tree, &config), want, text)
	}
}
