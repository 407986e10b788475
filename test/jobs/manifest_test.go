package jobs

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/internal/nodejob"
)

const (
	chart  = "../../deploy/chart"
	folder = chart + "/files/jobs"
)

func podOf(t *testing.T, file string) corev1.PodTemplateSpec {
	t.Helper()
	job, err := nodejob.ReadTemplate(filepath.Join(folder, file))
	require.NoError(t, err)
	require.Len(t, job.Spec.Template.Spec.Containers, 1)
	return job.Spec.Template
}

// commandOf returns a Job's command, and the environment that its image and its manifest give it.
func commandOf(t *testing.T, file string) (command, env []string) {
	t.Helper()
	container := podOf(t, file).Spec.Containers[0]
	env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	for _, v := range container.Env {
		env = append(env, v.Name+"="+v.Value)
	}
	return container.Command, env
}

func TestEveryShippedJobKeepsTheRules(t *testing.T) {
	text, err := os.ReadFile(chart + "/Chart.yaml")
	require.NoError(t, err)
	var release struct{ AppVersion string }
	require.NoError(t, yaml.Unmarshal(text, &release))
	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			pod := podOf(t, file.Name())
			assert.Equal(t, new(false), pod.Spec.AutomountServiceAccountToken)
			assert.NotEqual(t, "nodefit", pod.Labels["app.kubernetes.io/name"], "it would count as an agent")
			image := "localhost/nodefit:" + release.AppVersion
			if slices.Contains(pod.Spec.Containers[0].Command, "sh") {
				image += "-shell"
			}
			assert.Equal(t, image, pod.Spec.Containers[0].Image)
			for _, word := range pod.Spec.Containers[0].Command {
				assert.NotRegexp(t, `\$\$|\$\(\w+\)`, word, "the kubelet would rewrite this before the shell reads it")
			}
		})
	}
}
