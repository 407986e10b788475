package compat

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// meaningOf returns the path of what printconfig said of a config under the first release.
func meaningOf(config string) string { return strings.TrimSuffix(config, ".yaml") + ".json" }

// There may be more probes than before, but no other gates and no other members in them.
func TestOldConfigsMeanTheSame(t *testing.T) {
	nodefit, printConfig := today(t, "./cmd/nodefit"), today(t, "./test/compat/printconfig")
	for _, config := range samples(t, "configs/*.yaml") {
		t.Run(filepath.Base(config), func(t *testing.T) {
			// An empty file still means the defaults, but validate refuses it, as the agent does.
			if filepath.Base(config) != "empty.yaml" {
				run(t, nodefit, "config", "validate", config)
			}
			assertNothingLost(t, read(t, meaningOf(config)), run(t, printConfig, config))
		})
	}
}

func TestOneOldConfigUsesEveryKeyOfTheFirstRelease(t *testing.T) {
	var config any
	require.NoError(t, yaml.Unmarshal(read(t, filepath.Join(firstReleaseData, "configs", "every-key.yaml")), &config))
	keys := 0
	for _, name := range parseNames(read(t, releasedNames)) {
		if path, ok := strings.CutPrefix(name, "config "); ok {
			assert.True(t, hasPath(config, strings.Split(strings.ReplaceAll(path, "[]", ".*"), ".")), path)
			keys++
		}
	}
	assert.NotZero(t, keys)
}

// hasPath takes "*" for any key of a map or any item of a list.
func hasPath(value any, path []string) bool {
	if len(path) == 0 {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			if (path[0] == key || path[0] == "*") && hasPath(inner, path[1:]) {
				return true
			}
		}
	case []any:
		for _, item := range value {
			if path[0] == "*" && hasPath(item, path[1:]) {
				return true
			}
		}
	}
	return false
}
