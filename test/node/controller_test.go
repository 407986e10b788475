//go:build node

package node

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/nodejob"
	"nodefit.io/nodefit/test/lab"
)

// controllerValues leave one replica to the test, since the lab has no second node for it. Repairs
// are on so that the pod must read the shipped Jobs and the Secret, but they only observe.
const controllerValues = `
controller:
  enabled: true
  replicas: 1
  config: {leader: {leaseDuration: 8s}, repair: {enabled: true, mode: observe}}
  webhook: {secretName: tickets}
`

// addWebhookSecret makes the Secret of controllerValues. Nothing is sent to its address.
func (n *node) addWebhookSecret(t *testing.T) {
	n.kubectl(t, "--namespace=kube-system", "create", "secret", "generic", "tickets", "--from-literal=url=http://127.0.0.1/unused")
}

func (n *node) controllerLeads(t *testing.T) {
	n.kubectl(t, "--namespace=kube-system", "rollout", "status", "deployment/nodefit-controller", "--timeout=2m")
	pods, err := n.Client.CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + nodeapi.ControllerName})
	require.NoError(t, err)
	require.Len(t, pods.Items, 1)
	pod := pods.Items[0]
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		leads, err := n.metric(ctx, pod, "nodefit_controller_leader")
		if err == nil && leads != 1 {
			err = errors.New("it does not lead")
		}
		return err
	}))
	assert.Zero(t, pod.Status.ContainerStatuses[0].RestartCount)
	assert.NotContains(t, n.kubectl(t, "--namespace=kube-system", "logs", pod.Name), "forbidden")
}

// takesAWave drains the leader's own node. The leader evicts itself, and the other replica carries on.
func (n *node) takesAWave(t *testing.T) {
	account, err := n.ServiceAccount(t.Context(), "kube-system", nodeapi.ControllerName, nil)
	require.NoError(t, err)
	other := n.NewController(t, lab.ControllerOptions{As: account, Config: "leader: {leaseDuration: 8s}"})

	// The pod is that of a shipped Job, but its command changes nothing.
	job, err := nodejob.ReadTemplate(filepath.Join(n.checkout, "deploy/chart/files/jobs/gpu-reset.yaml"))
	require.NoError(t, err)
	job.Spec.Template.Spec.Containers[0].Command = []string{"sh", "-ec", `
		test ! -e /var/run/secrets
		read -r boot </host/proc/sys/kernel/random/boot_id
		test "$boot" = "$NODEFIT_BOOT_ID"
		busybox chroot /host /bin/echo "ran on $NODE"`}
	text, err := yaml.Marshal(job)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "job.yaml")
	write(t, file, string(text))

	plugin, err := lab.Build(t.Context(), "./cmd/kubectl-nodefit")
	require.NoError(t, err)
	before := n.current(t)
	n.run(t, plugin, "maintain", n.name, "--reason=trial", "--force", "--release-timeout=1m", "--detach", "--job", file, "--kubeconfig", n.Kubeconfig)
	ended := n.await(t, func(node *corev1.Node) bool {
		record, _ := fleet.MaintenanceOf(node)
		return record.Phase == fleet.Released || record.Failure != ""
	})
	require.False(t, ended.Spec.Unschedulable, ended.Annotations[fleet.MaintenanceAnnotation])

	var jobName string
	for _, node := range n.history(t, before) {
		if record, _ := fleet.MaintenanceOf(node); record.Work != "" {
			jobName = record.Work
			assert.True(t, node.Spec.Unschedulable, "the Job must run under the cordon")
		}
	}
	assert.Equal(t, "ran on "+n.name, strings.TrimSpace(n.kubectl(t, "--namespace=kube-system", "logs", "job/"+jobName)))
	assert.NotContains(t, other.Log(), "forbidden")
	n.kubectl(t, "--namespace=kube-system", "delete", "job", jobName)
}
