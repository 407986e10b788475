package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/internal/labels"
)

// vocabularyTable lists every feature label.
func vocabularyTable() string {
	table := "| Key | Type | Meaning | Source |\n|---|---|---|---|\n"
	for _, term := range labels.Vocabulary {
		table += row("`"+term.Key+"`", fmt.Sprint(term.Type), term.Meaning, term.Source)
	}
	return table
}

// alertTable lists the alerts in one of the chart's rule files.
func alertTable(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, "deploy/chart/files", name))
	require.NoError(t, err)
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert  string
				For    string
				Labels map[string]string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(text, &file))
	require.NotEmpty(t, file.Groups, name)
	table := "| Alert | Fires after | Severity |\n|---|---|---|\n"
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			table += row("`"+rule.Alert+"`", rule.For, rule.Labels["severity"])
		}
	}
	return table
}

// The generated parts are compared only where a page has their markers.
func TestTheManualListsTheVocabulary(t *testing.T) {
	assert.Contains(t, pages(t)[filepath.Join(root, "docs/labels.md")], vocabularyTable())
}
