package docs

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/config"
)

// A YAML example is a config if its first key is one of the config's.
var configExample = regexp.MustCompile("(?s)```yaml\n((?:#[^\n]*\n|\n)*(?:ruleset|mode|heartbeat|damping|taints|labels|probes|custom|gates|overrides):.*?)```")

func TestEveryConfigExampleIsValid(t *testing.T) {
	examples := 0
	for path, text := range pages(t) {
		for _, m := range configExample.FindAllStringSubmatch(text, -1) {
			_, err := config.Parse([]byte(m[1]))
			assert.NoError(t, err, "%s:\n%s", path, m[1])
			examples++
		}
	}
	assert.Greater(t, examples, 15)
}

var (
	link    = regexp.MustCompile(`\]\(([^):\s]*?)(?:#([^)\s]+))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
	notSlug = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func TestLinksLeadSomewhereAndEveryPageIsLinked(t *testing.T) {
	all, linked := pages(t), map[string]bool{filepath.Join(root, "README.md"): true}
	for path, text := range all {
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			linked[target] = true
			if matches, _ := filepath.Glob(target); assert.NotEmpty(t, matches, "%s links to %s", path, m[1]) && m[2] != "" {
				var anchors []string
				for _, h := range heading.FindAllStringSubmatch(all[target], -1) {
					anchors = append(anchors, strings.ReplaceAll(notSlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
				}
				assert.Contains(t, anchors, m[2], "%s links to %s", path, m[1])
			}
		}
	}
	for path := range all {
		assert.True(t, linked[path], "nothing links to %s", path)
	}
}
