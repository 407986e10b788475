package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/test/lab"
)

// chartDaemonSet is from deploy/nodefit.yaml, which another test keeps equal to the chart's defaults.
func chartDaemonSet(t *testing.T) (d appsv1.DaemonSet) {
	manifests, err := os.ReadFile("../../deploy/nodefit.yaml")
	require.NoError(t, err)
	documents := strings.Split(string(manifests), "\n---\n")
	at := slices.IndexFunc(documents, func(text string) bool { return strings.Contains(text, "\nkind: DaemonSet\n") })
	require.NoError(t, yaml.Unmarshal([]byte(documents[at]), &d))
	return d
}

// Whatever the chart's pod gains fails this test, until a scan's pod has it too or it is listed here.
func TestAScansPodSeesTheHostAsTheChartsDoes(t *testing.T) {
	t.Parallel()
	s := newScanSite(t, "scan-pod")
	s.addNode(t, "scan-pod", passes)
	s.succeeds(t, s.scan("--timeout=90s")...)
	got := s.created(t, 1)[0]

	chart := chartDaemonSet(t)
	want := chart.Spec.Template.Spec
	container := &want.Containers[0]
	// A scan keeps no state, serves nothing, and has no access to the API.
	isAgentsOwn := func(name string) bool { return name == "state" || name == "config" }
	want.Volumes = slices.DeleteFunc(want.Volumes, func(v corev1.Volume) bool { return isAgentsOwn(v.Name) })
	container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return isAgentsOwn(m.Name) })
	container.Env = slices.DeleteFunc(container.Env, func(e corev1.EnvVar) bool {
		return slices.Contains([]string{"NODE_NAME", "NODE_IP", "POD_NAMESPACE"}, e.Name)
	})
	container.Ports, container.StartupProbe, container.ReadinessProbe, container.TerminationMessagePolicy = nil, nil, nil, ""
	want.ServiceAccountName, want.AutomountServiceAccountToken = "", new(false)
	// It runs once, on one node, and takes no other pod's room.
	want.NodeName, want.NodeSelector, want.Affinity, want.PriorityClassName = "scan-pod", nil, nil, ""
	want.RestartPolicy, want.ActiveDeadlineSeconds, want.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, new(int64(90)), new(int64(1))
	for name, amount := range container.Resources.Requests {
		amount.Set(0)
		container.Resources.Requests[name] = amount
	}
	container.Image, container.Args = scanImage, []string{"check", "--host-root=/host", "--output=json"}

	defaulted, err := cluster.Client.CoreV1().Pods(s.name).Create(t.Context(),
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "chart"}, Spec: want}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)
	assert.Equal(t, defaulted.Spec, got.Spec)
	assert.False(t, labels.SelectorFromSet(chart.Spec.Selector.MatchLabels).Matches(labels.Set(got.Labels)), "the DaemonSet would adopt it")
}

func TestScanLeavesOutTheNodesThatTheChartDoes(t *testing.T) {
	t.Parallel()
	s := newScanSite(t, "scan-virtual")
	terms := chartDaemonSet(t).Spec.Template.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	count := 0
	for _, rule := range terms[0].MatchExpressions {
		excluded := rule.Values
		if rule.Operator == corev1.NodeSelectorOpIn {
			excluded = []string{"other"}
		}
		for _, value := range excluded {
			s.addNode(t, fmt.Sprint("scan-virtual-", count), passes, func(n *corev1.Node) { n.Labels[rule.Key] = value })
			count++
		}
	}
	stdout, _ := s.streams(t, 3, "", s.scan()...)
	assert.Contains(t, stdout, fmt.Sprintf("UNSCANNED NodeUnsupported on %d nodes", count))
}

func TestAnInterruptedScanRemovesItsPods(t *testing.T) {
	t.Parallel()
	s := newScanSite(t, "scan-stopped")
	for i := range 4 {
		s.addNode(t, fmt.Sprint("scan-stopped-", i), hangs)
	}
	args, created := s.scan("--parallel=3", "--timeout=1h"), 0
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		scan := s.start(t, args...)
		created += 3
		s.created(t, created)
		require.NoError(t, scan.cmd.Process.Signal(signal))
		output := scan.exits(t, 1)
		assert.Contains(t, output, "UNSCANNED Interrupted on 4 nodes", signal)
		assert.Empty(t, s.pods(t), signal)
	}

	t.Run("by a closed pipe", func(t *testing.T) {
		reader, writer, err := os.Pipe()
		require.NoError(t, err)
		defer writer.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		cmd := s.command(ctx, args...)
		cmd.Stdout, cmd.Stderr = writer, writer
		require.NoError(t, cmd.Start())
		created += 3
		s.created(t, created)
		require.NoError(t, reader.Close())
		assert.Error(t, cmd.Wait())
		assert.Empty(t, s.pods(t))
	})

	t.Run("by signals that keep coming", func(t *testing.T) {
		scan := s.start(t, args...)
		created += 3
		s.created(t, created)
		for scan.cmd.Process.Signal(syscall.SIGHUP) == nil && scan.cmd.Process.Signal(syscall.SIGTERM) == nil {
		}
		assert.Empty(t, s.pods(t))
	})

	t.Run("and says so if it cannot", func(t *testing.T) {
		scan := s.start(t, args...)
		s.created(t, created+3)
		require.NoError(t, cluster.Client.RbacV1().RoleBindings(s.name).Delete(t.Context(), "scanner", metav1.DeleteOptions{}))
		require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
			if _, err := cluster.Kubectl(ctx, "get", "pods", "-n", s.name, "--as=scanner", "--as-group="+s.name); err == nil {
				return errors.New("the right has not gone yet")
			}
			return nil
		}))
		require.NoError(t, scan.cmd.Process.Signal(syscall.SIGINT))
		assert.Contains(t, scan.exits(t, 1), "kubectl delete pods -n scan-stopped -l nodefit.io/scan="+s.pods(t)[0].Labels["nodefit.io/scan"])
		require.NoError(t, cluster.Client.CoreV1().Pods(s.name).DeleteCollection(t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	})
}

func TestScanRemovesThePodsOfAKilledScanAndNotOfALiveOne(t *testing.T) {
	t.Parallel()
	s := newScanSite(t, "scan-killed")
	s.addNode(t, "scan-killed-hung", hangs)
	s.addNode(t, "scan-killed-fine", passes)
	scan := func(more ...string) []string {
		return append([]string{"scan", "-n", s.name, "--image", scanImage}, more...)
	}

	live := s.start(t, scan("scan-killed-hung", "--timeout=1h")...)
	livePod := s.created(t, 1)[0]
	killed := s.start(t, scan("scan-killed-hung", "--timeout=1h")...)
	left := s.created(t, 2)[1]
	killed.Kill()
	got, _ := document[scanReport](t, s.user, 0, "", scan("scan-killed-fine")...)
	assert.Contains(t, strings.Join(got.Notes, ""), "Left alone: 2 pods of another scan")

	// A pod's deadline may be brought forward, which saves waiting for an hour.
	_, err := cluster.Kubectl(t.Context(), "patch", "pod", "-n", s.name, left.Name, "--patch", `{"spec": {"activeDeadlineSeconds": 1}}`)
	require.NoError(t, err)
	s.scanUntil(t, "Removed 1 pod that an earlier scan had left.", scan("scan-killed-fine")...)
	pods := s.pods(t)
	require.Len(t, pods, 1)
	assert.Equal(t, livePod.UID, pods[0].UID)
	require.NoError(t, live.cmd.Process.Signal(syscall.SIGINT))
	live.exits(t, 1)
}

func TestScanWaitsForRoomInAQuota(t *testing.T) {
	t.Parallel()
	s := newScanSite(t, "scan-quota")
	for i := range 3 {
		s.addNode(t, fmt.Sprint("scan-quota-", i), passes)
	}
	apply(t, "{apiVersion: v1, kind: ResourceQuota, metadata: {name: one, namespace: scan-quota}, spec: {hard: {pods: 1}}}")
	// Admission counts a pod in, and the lab has no controller to count it out.
	setUsed := func(pods int) error {
		status := fmt.Sprintf(`{"status": {"hard": {"pods": "1"}, "used": {"pods": "%d"}}}`, pods)
		_, err := cluster.Client.CoreV1().ResourceQuotas(s.name).Patch(t.Context(), "one", types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
		return err
	}
	require.NoError(t, setUsed(1))
	s.scanUntil(t, "exceeded quota: one", s.scan("--timeout=3s")...)

	require.NoError(t, setUsed(0))
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		_, err := cluster.Client.CoreV1().Pods(s.name).Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: lab.Pod("").Spec},
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}))
	before := len(s.created(t, 0))
	scan := s.start(t, s.scan()...)
	for i := range 2 {
		s.created(t, before+i+1)
		require.NoError(t, setUsed(0))
	}
	assert.Contains(t, scan.exits(t, 0), "3 nodes: 3 ok.")
}

func TestScanGoesOnIfASlowNodeReportsAfterManyHaveFailed(t *testing.T) {
	s := newScanSite(t, "scan-patient")
	var pods atomic.Int64
	othersFailed := make(chan struct{})
	for i := range 25 {
		s.addNode(t, fmt.Sprint("scan-patient-", i), func(pod *corev1.Pod) (corev1.PodStatus, string) {
			if pods.Add(1) > 1 {
				return waitsFor("ErrImagePull", "no route")(pod)
			}
			select {
			case <-othersFailed:
			case <-t.Context().Done():
			}
			return passes(pod)
		})
	}
	scan := s.start(t, s.scan("--parallel=2")...)
	s.created(t, 20)
	scan.prints(t, "19 of 25 done")
	close(othersFailed)
	assert.Contains(t, scan.exits(t, 3), "UNSCANNED ImageNotPulled on 24 nodes")
}
