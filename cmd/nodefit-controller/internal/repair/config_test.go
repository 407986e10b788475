package repair

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/yamlconf"
)

func load(folder, text string) (Config, error) {
	c := yamlconf.Defaults[Config]()
	tree, err := yamlconf.Parse([]byte(text))
	if err == nil {
		err = yamlconf.Decode(tree, &c)
	}
	if err == nil {
		err = c.ReadFiles(folder)
	}
	return c, err
}

func TestAMistakeInTheConfigIsNamed(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "empty"), nil, 0o644))
	for text, want := range map[string]string{
		"mode: on":                                          "mode: must be observe or enforce",
		"selector: 'a in'":                                  "selector: ",
		"windows: [Mondy]":                                  `"Mondy" is not a day`,
		"jobs: {gpu/restart: a}":                            "must be reset, reboot or replace",
		"stop: {alike: 1}":                                  "stop.alike: must be",
		"drain: {timeout: 0s}":                              "drain.timeout: must be 1s or more",
		"webhook: {tokenFile: a}":                           "needs url or urlFile",
		"{enabled: true, jobs: {reboot: none.yaml}}":        "repair.jobs.reboot: open ",
		"{enabled: true, webhook: {urlFile: empty}}":        "empty must hold one word",
		"{enabled: true, webhook: {url: 'example/s3cret'}}": "must be a URL",
	} {
		_, err := load(folder, text)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	c, err := load(folder, "\ufeffenabled: true\r\nmode: Enforce\r\n")
	require.NoError(t, err)
	assert.EqualValues(t, "enforce", c.Mode)
}

func TestARedirectIsNoReceipt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/login" {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	}))
	defer server.Close()
	assert.EqualError(t, WebhookConfig{URL: server.URL}.post(t.Context(), Message{}), "the webhook answered with the status 302")
}
