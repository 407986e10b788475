//go:build linux

package configfile

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/config"
)

// A key that no Node could ever tell of still needs a judge, which gives the reason.
func TestEveryExpectKeyHasAJudge(t *testing.T) {
	for _, d := range config.Builtins() {
		var keys []string
		for _, s := range defaultsOf(d) {
			if strings.HasPrefix(s.key, "expect") {
				keys = append(keys, s.key)
			}
		}
		assert.ElementsMatch(t, keys, slices.Collect(maps.Keys(expectations[d.Name].judges)), "probe %s", d.Name)
	}
}
