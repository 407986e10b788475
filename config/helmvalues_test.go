package config

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/helmvalues"
	"nodefit.io/nodefit/internal/yamlconf"
)

func TestHelmValuesAreToldApartByAllOfTheConfigsKeys(t *testing.T) {
	assert.Equal(t, yamlconf.KeysOf(&settings{}), helmvalues.ConfigKeys)
}

func TestHelmValuesAreRefusedAsSuch(t *testing.T) {
	for text, complaint := range map[string]string{
		"image: {}\nconfig: {mode: enforce}": "line 1: image: unknown key; the file looks like Helm values",
		"profile: unprivileged":              "line 1: profile: unknown key; the file looks like Helm values",
		"mode: enforce\nnodeSelector: {}":    "line 2: nodeSelector: unknown key",
	} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, complaint)
	}
}
