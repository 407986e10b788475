//go:build node

package node

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/nodejob"
	"nodefit.io/nodefit/test/lab"
)

const (
	awaitsTestsTaint = "readiness.k8s.io/nodefit-acceptance"
	failedTestsTaint = "nodefit.io/acceptance"
)

// acceptanceValues let the node's label "test" choose its test, so that the controller needs no restart.
// In a cluster of one, the default budget has no room.
const acceptanceValues = `
config:
  acceptance: {enabled: true}
  gates: {acceptance: {maxTainted: 1}}
controller:
  enabled: true
  replicas: 1
  config:
    waves: {enabled: false}
    acceptance:
      enabled: true
      attempts: 1
      tests:
        burn: {selector: "!test"}
        dcgm: {selector: test=dcgm, job: dcgm.yaml, output: dcgmi}
        typo: {selector: test=typo, job: typo.yaml}
  jobs:
`

// acceptanceValuesFile adds the Jobs to acceptanceValues, and returns the file's path.
func (c *cluster) acceptanceValuesFile(t *testing.T) string {
	burn, err := nodejob.ReadTemplate(filepath.Join(c.checkout, "deploy/chart/files/jobs/burn.yaml"))
	require.NoError(t, err)
	shipped := &burn.Spec.Template.Spec.Containers[0]
	shipped.Args = append(shipped.Args, "--duration=3s", "--memory-size=64Mi", "--disk-size=16Mi")

	dcgm := jobOf(corev1.Container{
		Image: "localhost/pause:1", Command: []string{"sh", "-c", `printf %s "$0"; exit 226`, read(t, "testdata/dcgm-slow-link.json")},
	})
	files := map[string]string{}
	for name, job := range map[string]*batchv1.Job{"burn.yaml": burn, "dcgm.yaml": dcgm, "typo.yaml": jobOf(corev1.Container{Image: "localhost/missing:1"})} {
		files[name] = toYAML(t, job)
	}
	path := filepath.Join(t.TempDir(), "acceptance.yaml")
	write(t, path, acceptanceValues+indent(toYAML(t, files), 4))
	return path
}

func jobOf(container corev1.Container) *batchv1.Job {
	container.Name = "test"
	job := &batchv1.Job{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}}
	job.Spec.Template.Spec = corev1.PodSpec{Containers: []corev1.Container{container}, TerminationGracePeriodSeconds: new(int64(1))}
	return job
}

func toYAML(t *testing.T, value any) string {
	text, err := yaml.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func recordOf(t *testing.T, node *corev1.Node) acceptance.Record {
	record, err := acceptance.Read(node.Annotations)
	require.NoError(t, err)
	return record
}

// plugin runs a command of kubectl-nodefit on this node, and returns what it printed.
func (n *node) plugin(t *testing.T, command string, flags ...string) (string, error) {
	program, err := lab.Build(t.Context(), "./cmd/kubectl-nodefit")
	require.NoError(t, err)
	out, err := exec.CommandContext(t.Context(), program, append([]string{command, n.name, "--kubeconfig", n.Kubeconfig}, flags...)...).CombinedOutput()
	t.Logf("%s:\n%s", command, out)
	return string(out), err
}

// joinsAfterItsTests has the shipped burn Job test a new node. The controller's own pod must start on that node first.
func (n *node) joinsAfterItsTests(t *testing.T) {
	before := n.current(t)
	n.joins(t)
	result := recordOf(t, n.current(t)).Result
	require.Len(t, result.Tests, 1)
	require.True(t, result.Tests[0].Passed(), result.Describe())
	var figures []string
	for _, f := range result.Tests[0].Figures {
		assert.Positive(t, f.Value, f.Name)
		figures = append(figures, f.Name)
	}
	assert.Contains(t, figures, "cpu-speed") // so little memory and disk are verified, but not timed

	heldOnlyForTheJob := false
	for _, node := range n.history(t, before) {
		if record := recordOf(t, node); record.Result.ID() == "" {
			require.True(t, lab.HasTaint(node, awaitsTestsTaint), "the gate opened with no result")
			heldOnlyForTheJob = heldOnlyForTheJob || record.Run != nil && record.Run.Job != "" && len(node.Spec.Taints) == 1
		}
	}
	assert.True(t, heldOnlyForTheJob, "no other taint may be what has kept the workload away")
	workload, err := n.Client.CoreV1().Pods(metav1.NamespaceDefault).Get(t.Context(), "workload", metav1.GetOptions{})
	require.NoError(t, err)
	i := slices.IndexFunc(workload.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	assert.WithinRange(t, workload.Status.Conditions[i].LastTransitionTime.Time, result.Finished.Truncate(time.Second), time.Now())

	explanation, _ := n.plugin(t, "explain", "--output=wide") // the exit status is the verdict on this machine
	assert.Contains(t, explanation, "cpu-speed")
	n.kubectl(t, "delete", "pod", "workload")
}

func (n *node) cannotPullItsTest(t *testing.T) {
	before := n.current(t)
	n.kubectl(t, "label", "node", n.name, "--overwrite", "test=typo")
	_, err := n.plugin(t, "accept", "--force", "--timeout=0") // the controller's pod is on the node
	require.NoError(t, err)
	const cause = "the image localhost/missing:1 cannot be pulled"
	says := func(node *corev1.Node, words string) bool {
		return strings.Contains(lab.Condition(node, nodeapi.AcceptanceCondition).Message, words)
	}
	stuck := n.await(t, func(node *corev1.Node) bool { return says(node, cause) })

	// A deadline that is short from the start could pass before a busy kubelet has tried the image.
	n.kubectl(t, "--namespace=kube-system", "patch", "job", recordOf(t, stuck).Run.Job, "--patch", `{"spec": {"activeDeadlineSeconds": 1}}`)
	ended := n.await(t, func(node *corev1.Node) bool { return says(node, "could not be run") })
	assert.Equal(t, nodeapi.Unknown, recordOf(t, ended).Result.Status())
	assert.Contains(t, recordOf(t, ended).Result.Describe(), cause)
	assert.True(t, lab.HasTaint(ended, awaitsTestsTaint), "it is no pass")
	for _, node := range n.history(t, before) {
		assert.False(t, lab.HasTaint(node, failedTestsTaint), "it is no failure")
	}
	// The alert NodefitTestsOverdue goes by this series.
	n.awaitMetric(t, `nodefit_probe_status{probe="acceptance",status="unknown"}`, func(value float64) bool { return value == 1 })
}

func (n *node) failsItsTest(t *testing.T) {
	waiting := n.addPod(t, lab.Pod("waiting"))
	n.kubectl(t, "label", "node", n.name, "--overwrite", "test=dcgm")
	out, err := n.plugin(t, "accept", "--force", "--timeout=2m")
	require.Error(t, err)
	require.Contains(t, out, "has failed its tests")

	n.await(t, func(node *corev1.Node) bool {
		return len(node.Spec.Taints) == 1 && lab.HasTaint(node, failedTestsTaint)
	})
	for _, pod := range []*corev1.Pod{n.addPod(t, lab.Pod("later")), waiting} {
		_, err = n.AwaitUnschedulable(t.Context(), pod)
		require.NoError(t, err)
	}
	explanation, _ := n.plugin(t, "explain")
	for _, words := range []string{"SlowLink", "GPU 1", "1650123000222", "dcgm-gpu-to-host", "12.9 GB/s"} {
		assert.Contains(t, explanation, words)
	}
	assert.NotContains(t, explanation, "1650123000111", "that is the sound GPU")
	assert.NotContains(t, n.kubectl(t, "--namespace=kube-system", "logs", "deployment/nodefit-controller"), "forbidden")
}
