//go:build node

package node

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/test/lab"
)

// atLimit is what a heavy pod prints once the kernel has held it to its limit.
const atLimit = "at its limit"

// heavyPods each reach a limit of their own, and stay there.
func heavyPods() []*corev1.Pod {
	// Its page cache keeps it at the limit. An OOM kill would fill the log of this machine's kernel.
	memory := scriptPod("memory", `busybox truncate -s 128M /data/file
		while busybox cat /data/file >/dev/null; do
			peak=$(busybox cat /sys/fs/cgroup/memory.peak /sys/fs/cgroup/memory/memory.max_usage_in_bytes)
			[ "$peak" -ge $((31 << 20)) ] && echo `+atLimit+`
			sleep 1
		done`)
	memory.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")}

	// It asks for more than the kubelet's podPidsLimit.
	pids := scriptPod("pids", `(for i in $(busybox seq 300); do sleep 3600 & done) || echo `+atLimit+`; exec sleep 3600`)

	volume := scriptPod("volume", `busybox dd if=/dev/zero of=/data/file bs=1M count=16 2>&1 | busybox grep -q 'No space' && echo `+atLimit+`; exec sleep 3600`)
	volume.Spec.Volumes[0].EmptyDir = &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: new(resource.MustParse("8Mi"))}
	return []*corev1.Pod{memory, pids, volume}
}

// scriptPod runs a script once, with an emptyDir at /data.
func scriptPod(name, script string) *corev1.Pod {
	pod := lab.Pod(name)
	pod.Labels = map[string]string{"work": "heavy"}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	pod.Spec.Containers[0].Command = []string{"sh", "-c", script}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	return pod
}

func (n *node) worksHard(t *testing.T) {
	before := n.current(t)
	for _, pod := range heavyPods() {
		n.addPod(t, pod)
	}
	for _, pod := range heavyPods() {
		require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
			printed, err := n.Kubectl(ctx, "logs", pod.Name)
			if err == nil && !strings.Contains(printed, atLimit) {
				err = fmt.Errorf("pod %s is not at its limit: %s", pod.Name, printed)
			}
			return err
		}))
	}
	n.churn(t)
	n.kubectl(t, "wait", "pods", "--selector=work=heavy", "--for=condition=Ready", "--timeout=0s")

	versions := append(n.history(t, before), before)
	for _, d := range config.Builtins() {
		condition := "nodefit.io/" + d.Condition
		if d.Gate == "hardware" && lab.Condition(before, condition).Status == corev1.ConditionFalse {
			t.Logf("this machine's own hardware fails %s: %s", d.Name, lab.Condition(before, condition).Message)
			continue
		}
		for _, node := range versions {
			if got := lab.Condition(node, condition); !assert.NotEqual(t, corev1.ConditionFalse, got.Status, "%s: %s", d.Name, got.Message) {
				break
			}
		}
	}
	n.kubectl(t, "delete", "pods", "--selector=work=heavy")
}

// churn runs waves of short pods of unrelated workloads. It lasts for many checks of each probe.
func (n *node) churn(t *testing.T) {
	for wave := range 4 {
		var pods []string
		for _, workload := range []string{"build", "lint", "report", "import", "mail"} {
			pods = append(pods, "pod/"+n.addPod(t, scriptPod(fmt.Sprintf("%s-%d", workload, wave), "sleep 1")).Name)
		}
		n.kubectl(t, append([]string{"wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=3m"}, pods...)...)
		n.kubectl(t, append([]string{"delete"}, pods...)...)
	}
}
