package plugin

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

// BenchmarkFleet runs "status" and "doctor --config" on 5,000 copies of the Node that a real agent
// makes of a GPU host, each with the 50 images that a kubelet lists and an agent's pod.
func BenchmarkFleet(b *testing.B) {
	const size = 5000
	agent := startAgent(b, lab.Node("model", nil), hosts.NVIDIA(), "")
	agent.Kill()
	model := getNode(b, "model")
	for i := range 50 {
		name := fmt.Sprint("registry.example/team/service-", i)
		model.Status.Images = append(model.Status.Images, corev1.ContainerImage{Names: []string{name + ":1.2.3", name + "@sha256:" + strings.Repeat("ab", 32)}})
	}
	var group errgroup.Group
	group.SetLimit(16)
	for i := range size - 1 {
		group.Go(func() error {
			node := model.DeepCopy()
			node.ObjectMeta = metav1.ObjectMeta{Name: fmt.Sprintf("gpu-%04d", i), Labels: node.Labels, Annotations: node.Annotations}
			if _, err := cluster.Client.CoreV1().Nodes().Create(b.Context(), node, metav1.CreateOptions{}); err != nil {
				return err
			}
			pod, err := cluster.Client.CoreV1().Pods("default").Create(b.Context(), agentPod(node.Name), metav1.CreateOptions{})
			if err != nil || i%50 == 0 { // some are never ready
				return err
			}
			return cluster.MarkRunning(b.Context(), pod)
		})
	}
	require.NoError(b, group.Wait())
	sample := getNode(b, "gpu-0001")
	b.Logf("a Node is %d bytes, with %d labels and a state of %d bytes", sample.Size(), len(sample.Labels), len(sample.Annotations[nodeapi.StateAnnotation]))

	b.Run("status", func(b *testing.B) { measure(b, "5000 nodes: 100 unwatched, 4900 ok", "status") })
	b.Run("preview", func(b *testing.B) {
		measure(b, "and 4897 more", "doctor", "--config", configFile(b, expecting(hosts.NVIDIA(), 1)))
	})
}

// measure runs the plugin, which must print want.
func measure(b *testing.B, want string, args ...string) {
	var peakKiB int64
	var cpu time.Duration
	for b.Loop() {
		cmd := viewer.command(b.Context(), args...)
		output, _ := cmd.CombinedOutput() // doctor exits 1
		require.Contains(b, string(output), want)
		peakKiB = max(peakKiB, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(float64(peakKiB)/1024, "peak-MiB")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	assert.Less(b, b.Elapsed()/time.Duration(b.N), 5*time.Second)
	assert.Less(b, peakKiB, int64(200<<10))
}
