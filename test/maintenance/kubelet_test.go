package maintenance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"nodefit.io/nodefit/internal/nodeapi"
)

const jobManifest = "{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {containers: [{name: work, image: localhost/work:1}]}}}}\n"

func jobFile(t *testing.T, manifest string) string {
	path := filepath.Join(t.TempDir(), "job.yaml")
	require.NoError(t, os.WriteFile(path, []byte(manifest), 0o644))
	return path
}

// playKubelets runs the pod of each Job, by calling its machine's work.
func (s *site) playKubelets(t *testing.T) {
	pods, err := s.Client.CoreV1().Pods("").Watch(t.Context(), metav1.ListOptions{LabelSelector: nodeapi.JobLabel})
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for change := range pods.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok && change.Type == watch.Added {
				running.Go(func() { s.runJob(t, pod) })
			}
		}
	})
}

func (s *site) runJob(t *testing.T, pod *corev1.Pod) {
	m, job := s.machine(pod.Spec.NodeName), pod.OwnerReferences[0].Name
	env := map[string]string{}
	for _, variable := range pod.Spec.Containers[0].Env {
		env[variable.Name] = variable.Value
	}
	if name, isTest := env["NODEFIT_TEST"]; isTest {
		s.runTest(t, m, pod, name)
		return
	}
	m.mu.Lock()
	assert.NotContains(t, m.jobs, job, "a Job has run twice")
	m.jobs, m.envs = append(m.jobs, job), append(m.envs, env)
	work := m.work
	m.mu.Unlock()
	assert.NoError(t, s.checkDrained(t.Context(), m.Node))

	phase := corev1.PodSucceeded
	if work != nil && work(env) != nil {
		phase = corev1.PodFailed
	}
	patch := fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase)
	_, _ = s.Client.CoreV1().Pods(pod.Namespace).Patch(t.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status") // the test may be over
}

func (s *site) checkDrained(ctx context.Context, name string) error {
	node, err := s.GetNode(ctx, name)
	if err != nil {
		return err
	}
	pods, err := s.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name, LabelSelector: "!" + nodeapi.JobLabel})
	if err == nil && (!node.Spec.Unschedulable || len(pods.Items) > 0) {
		return fmt.Errorf("a Job runs on %s, which has %d pods, and is cordoned: %t", name, len(pods.Items), node.Spec.Unschedulable)
	}
	return err
}

// onJob sets what a Job does on the machine. An error fails the Job.
func (m *machine) onJob(work func(env map[string]string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.work = work
}

// given lists the value of one variable in each Job that has run.
func (m *machine) given(variable string) (values []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, env := range slices.Clone(m.envs) {
		values = append(values, env[variable])
	}
	return values
}

func (m *machine) jobCount() int { return len(m.given("NODE")) }
