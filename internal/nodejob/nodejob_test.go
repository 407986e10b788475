package nodejob

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"nodefit.io/nodefit/internal/fleet"
)

const manifest = `apiVersion: batch/v1
kind: Job
spec:
  template:
    spec:
      containers:
        - name: flash
          image: example/flash:1
          command:
            - sh
            - -c
            - |
              flash
              reboot
`

func TestATemplateReadsTheSameHoweverItWasSaved(t *testing.T) {
	want, err := parseTemplate([]byte(manifest))
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(manifest)
	require.NoError(t, err)
	for _, text := range []string{strings.ReplaceAll(manifest, "\n", "\r\n"), "\ufeff" + manifest, utf16, "# BIOS\n---\n\n" + manifest + "---\n"} {
		got, err := parseTemplate([]byte(text))
		require.NoError(t, err, "%q", text)
		assert.Equal(t, want, got)
	}
}

func TestAMistakeInATemplateIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "has 0 documents",
		manifest + "---\n" + manifest:  "has 2 documents",
		"kind: Pod\nspec: {volumes: }": `has "Pod"`,
		"spec: {}":                     `has ""`,
		"kind: Job":                    "no container",
		strings.Replace(manifest, "image", "imgae", 1):           `unknown field "imgae"`,
		manifest + "  completions: 2\n":                          "one pod",
		manifest + "      restartPolicy: OnFailure\n":            "must be Never",
		manifest + "      nodeName: a\n":                         "leave out nodeName",
		manifest + "#" + strings.Repeat("x", maxTemplateBytes+1): "larger than 128 KiB",
	} {
		_, err := parseTemplate([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestEachAttemptHasOneJobThatRunsOnceOnItsNode(t *testing.T) {
	template, err := parseTemplate([]byte(manifest))
	require.NoError(t, err)
	runner := Runner{Template: template, Timeout: time.Hour, Env: map[string]string{"SUBJECT": "$(TOKEN)"}}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: strings.Repeat("long-", 20) + "a.example.com", UID: "1"}}
	record := fleet.Maintenance{Owner: fleet.Owner{Kind: fleet.ByRepair}, Since: time.Now()}

	job := runner.build(node, attemptOf(record))
	assert.Empty(t, validation.IsDNS1123Label(job.Name))
	assert.Equal(t, job.Name, runner.build(node, attemptOf(record)).Name)
	record.Retry()
	assert.NotEqual(t, job.Name, runner.build(node, attemptOf(record)).Name)

	pod := job.Spec.Template.Spec
	assert.True(t, *job.Spec.Suspend)
	assert.Zero(t, *job.Spec.BackoffLimit)
	assert.Equal(t, node.Name, pod.NodeName)
	assert.Equal(t, []corev1.EnvVar{{Name: "NODE", Value: node.Name}, {Name: "NODEFIT_BOOT_ID"}, {Name: "SUBJECT", Value: "$$(TOKEN)"}}, pod.Containers[0].Env)

	template.Annotations = map[string]string{PlacementAnnotation: "elsewhere"}
	assert.Empty(t, runner.build(node, attemptOf(record)).Spec.Template.Spec.NodeName)
}
