package deploy

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/nodejob"
	"nodefit.io/nodefit/test/lab"
)

const (
	agentsAskForTests   = "config: {acceptance: {enabled: true}}\n"
	controllerRunsTests = "controller: {enabled: true, config: {acceptance: {enabled: true}}}\n"
)

func TestTheBurnJobGetsTheMinimalImageAndTheStateFolder(t *testing.T) {
	digest := "sha256:" + strings.Repeat("0", 64)
	for image, want := range map[string]string{"tag: v1": "r:v1", "tag: v1, shell: true": "r:v1", "digest: '" + digest + "'": "r@" + digest} {
		files := controllerFiles(t, render(t, agentsAskForTests+controllerRunsTests+"stateDir: /data/state\nimage: {repository: r, "+image+"}"))
		var job batchv1.Job
		require.NoError(t, yaml.UnmarshalStrict([]byte(files["burn.yaml"]), &job))
		pod := job.Spec.Template.Spec
		assert.Equal(t, want, pod.Containers[0].Image)
		assert.Zero(t, pod.Containers[0].Resources, "it would keep real pods off the node")
		require.Len(t, pod.Volumes, 2)
		assert.Equal(t, []string{"/", "/data/state/burn"}, []string{pod.Volumes[0].HostPath.Path, pod.Volumes[1].HostPath.Path})
	}
}

func TestTheBurnJobCanBeReplacedOrTakenAway(t *testing.T) {
	with := func(jobs, tests string) map[string]string {
		return controllerFiles(t, render(t, agentsAskForTests+"controller: {enabled: true, jobs: {"+jobs+"}, config: {acceptance: {enabled: true, tests: {"+tests+"}}}}"))
	}
	assert.Equal(t, "mine", with("burn.yaml: mine", "")["burn.yaml"])
	files := with("own.yaml: mine", "burn: null, old: null, own: {job: own.yaml}")
	assert.NotContains(t, files, "burn.yaml")
	assert.NotRegexp(t, "burn|old", files["config.yaml"])
	assert.NotContains(t, controllerFiles(t, render(t, "controller: {enabled: true}")), "burn.yaml", "tests are off by default")
}

func TestTheControllersTestsNeedAnAgentThatAsksForThem(t *testing.T) {
	for _, agents := range []string{"", "config: {acceptance: {enabled: false}, overrides: [{nodeSelector: {a: b}, mode: enforce}]}"} {
		_, err := helm(t, "template nodefit", controllerRunsTests+agents)
		assert.ErrorContains(t, err, "set config.acceptance.enabled=true", agents)
	}
	render(t, controllerRunsTests+"config: {overrides: [{nodeSelector: {a: b}, acceptance: {enabled: true}}, {nodeSelector: {c: d}, mode: enforce}]}")
}

// warnsOfAGateWithNoTests needs a cluster, since "helm template" prints no notes.
func warnsOfAGateWithNoTests(t *testing.T, c *lab.Cluster) {
	for values, warns := range map[string]bool{
		"":                                      false,
		agentsAskForTests + controllerRunsTests: false,
		agentsAskForTests + "controller: null":  true,
		agentsAskForTests + "controller: {config: {acceptance: {enabled: true}}}":                                 true,
		"controller: {enabled: true}\nconfig: {overrides: [{nodeSelector: {a: b}, acceptance: {enabled: true}}]}": true,
	} {
		out, err := helm(t, "install nodefit --dry-run=server", values, "--kubeconfig", c.Kubeconfig)
		require.NoError(t, err)
		_, notes, _ := strings.Cut(out, "\nNOTES:\n")
		assert.Equal(t, warns, strings.Contains(notes, "this release runs no tests"), "%s\n%s", values, notes)
	}
}

func acceptsEveryJob(t *testing.T, c *lab.Cluster) {
	client, err := cluster.New(c.Config)
	require.NoError(t, err)
	for _, folder := range []string{chart + "/files/jobs", "../../examples/jobs"} {
		files, err := filepath.Glob(folder + "/*.yaml")
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, file := range files {
			template, err := nodejob.ReadTemplate(file)
			require.NoError(t, err)
			assert.NoError(t, nodejob.Runner{Client: client, Namespace: namespace, Template: template}.Check(t.Context(), nodeapi.AcceptanceName), file)
		}
	}
}

// passesItsTest plays the pod of a node's test. The API server has no kubelet to ask for its
// log, so the test must be one whose exit status decides.
func (f fleetLab) passesItsTest(t *testing.T, node string) {
	job := f.awaitJob(t, node, nodeapi.AcceptanceName)
	assert.Equal(t, "burn", job.Spec.Template.Spec.Containers[0].Name)
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Name, pod.Namespace = job.Name, namespace
	pod, err := f.AddPod(t.Context(), pod)
	require.NoError(t, err)
	_, err = f.Kubectl(t.Context(), "--namespace", namespace, "patch", "pod", pod.Name, "--subresource=status", "--patch",
		`{"status": {"phase": "Succeeded", "containerStatuses": [{"name": "burn", "state": {"terminated": {"exitCode": 0}}}]}}`)
	require.NoError(t, err)
	f.complete(t, job)
	f.awaitOutput(t, node, "get", "events", "--field-selector=reason=TestsPassed")
	f.awaitDeletion(t, "job/"+job.Name)
	awaitNode(t, f.Cluster, node, isFit)
}
