package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/test/lab"
)

// examples returns the manual's YAML blocks whose first key matches a pattern.
func examples(t *testing.T, firstKey string) (blocks []string) {
	t.Helper()
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```yaml\n( *(?:" + firstKey + "):.*?) *```")
	for _, page := range append(pages, "../../README.md") {
		for _, m := range block.FindAllStringSubmatch(read(t, page), -1) {
			blocks = append(blocks, m[1])
		}
	}
	require.NotEmpty(t, blocks)
	return blocks
}

func TestTheManualsValuesRenderWithAValidConfig(t *testing.T) {
	for _, values := range examples(t, "admissionPolicy|config|controller|image|metrics|mountPropagation|unprivileged") {
		_, err := config.Parse([]byte(find[corev1.ConfigMap](t, render(t, values), "ConfigMap").Data["config.yaml"]))
		assert.NoError(t, err, values)
	}
}

// Debian's Prometheus is built without Kubernetes discovery, so it cannot be asked.
func TestTheManualsScrapeConfigSelectsEachAgentOnce(t *testing.T) {
	match := regexp.MustCompile(`role: pod, label: (.*?)}`).FindStringSubmatch(examples(t, "scrape_configs")[0])
	require.NotNil(t, match)
	selector, err := labels.Parse(match[1])
	require.NoError(t, err)
	pod := find[appsv1.DaemonSet](t, render(t, ""), "DaemonSet").Spec.Template
	assert.True(t, selector.Matches(labels.Set(pod.Labels)), "%v", pod.Labels)
	require.Len(t, pod.Spec.Containers, 1)
	assert.Len(t, pod.Spec.Containers[0].Ports, 1, "each port becomes a target")
}

func TestTheManualsKustomizationReplacesTheImageAndTheConfig(t *testing.T) {
	kubectl, err := lab.Tool(t.Context(), "kubectl")
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, "nodefit/deploy"), os.DirFS("../../deploy")))
	site := filepath.Join(dir, "site")
	require.NoError(t, os.Mkdir(site, 0o755))
	for name, text := range map[string]string{"kustomization.yaml": examples(t, "resources")[0], "config.yaml": "mode: enforce\n"} {
		require.NoError(t, os.WriteFile(filepath.Join(site, name), []byte(text), 0o644))
	}

	manifests := run(t, kubectl, "kustomize", site)
	assert.Contains(t, find[appsv1.DaemonSet](t, manifests, "DaemonSet").Spec.Template.Spec.Containers[0].Image, "registry.example.com/nodefit:")
	configMap := find[corev1.ConfigMap](t, manifests, "ConfigMap")
	assert.Equal(t, "nodefit", configMap.Name, "a hash in its name would restart the agents at each change")
	assert.Equal(t, "mode: enforce\n", configMap.Data["config.yaml"])
}
