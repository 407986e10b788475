package controller

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

const (
	fleetSize = 5000
	// deadPerRun agents die in each run, so that the peak includes some work.
	deadPerRun = 100
	idleWindow = 30 * time.Second
)

// BenchmarkFleet measures the controller on 5,000 copies of the Node that a real agent makes of a
// GPU host, each with the 50 images that a kubelet lists and an agent's pod. Run it with -benchtime 1x.
func BenchmarkFleet(b *testing.B) {
	model := modelNode(b)
	for name, flags := range map[string][]string{"streamed": nil, "paged": {"--feature-gates=WatchList=false"}} {
		b.Run(name, func(b *testing.B) {
			large := lab.New(b, lab.Options{NoScheduler: true, Audit: true, APIServerFlags: flags})
			pods := addCopies(b, large, model)
			for run := 0; b.Loop(); run++ {
				measure(b, large, pods[:(run+1)*deadPerRun], name == "paged")
			}
		})
	}
}

func modelNode(b *testing.B) *corev1.Node {
	n, dir := newNode(b), b.TempDir()
	require.NoError(b, hosts.NVIDIA().Write(dir))
	host, err := lab.CreateHost(dir)
	require.NoError(b, err)
	agent := cluster.NewAgent(b, lab.AgentOptions{Node: n.name, Host: host, Config: "acceptance: {enabled: true}"})
	model := n.await(hasCondition(nodeapi.ReadyCondition, corev1.ConditionTrue), func(node *corev1.Node) bool {
		summary, _ := nodeapi.ReadSummary(node.Annotations)
		return !slices.ContainsFunc(summary.Probes, func(p nodeapi.Probe) bool { return p.Status == nodeapi.Unknown })
	})
	agent.Kill()
	model.Annotations[nodeapi.AcceptanceAnnotation] = passedTests().Encode()
	b.Logf("its tests take %d bytes", len(model.Annotations[nodeapi.AcceptanceAnnotation]))
	for i := range 50 {
		name := fmt.Sprint("registry.example/team/service-", i)
		model.Status.Images = append(model.Status.Images, corev1.ContainerImage{Names: []string{name + ":1.2.3", name + "@sha256:" + strings.Repeat("ab", 32)}})
	}
	return model
}

// passedTests has as many figures as "nodefit burn" gives on a GPU host.
func passedTests() acceptance.Record {
	test := acceptance.Test{Name: "burn", Status: nodeapi.OK}
	for i := range 9 {
		test.Figures = append(test.Figures, acceptance.Figure{Peers: fleetSize - 1, Median: 1234.56, Figure: testreport.Figure{
			Name: fmt.Sprint("gpu-memory-bandwidth-", i), Subject: "0000:4a:00.0", Model: "NVIDIA H100 80GB HBM3, 132 SMs", Value: 1234.56, Unit: "GB/s",
			Part: nodeapi.Part{Kind: "gpu", Location: "SXM 3", Serial: "1654123456789", Model: "NVIDIA H100 80GB HBM3"},
		}})
	}
	return acceptance.Record{Tried: time.Now(), Result: acceptance.Result{Finished: time.Now(), Model: "Dell Inc. PowerEdge XE9680", Tests: []acceptance.Test{test}}}
}

// addCopies returns the agents' pods, which are all ready.
func addCopies(b *testing.B, large *lab.Cluster, model *corev1.Node) []*corev1.Pod {
	pods := make([]*corev1.Pod, fleetSize)
	var group errgroup.Group
	group.SetLimit(16)
	for i := range fleetSize {
		group.Go(func() (err error) {
			node := model.DeepCopy()
			node.ObjectMeta = metav1.ObjectMeta{Name: fmt.Sprintf("gpu-%04d", i), Labels: node.Labels, Annotations: node.Annotations}
			if node, err = large.Client.CoreV1().Nodes().Create(b.Context(), node, metav1.CreateOptions{}); err != nil {
				return err
			}
			if i == 0 {
				b.Logf("a Node is %d bytes", node.Size())
			}
			if pods[i], err = large.Client.CoreV1().Pods("default").Create(b.Context(), agentPod(node.Name), metav1.CreateOptions{}); err != nil {
				return err
			}
			return large.MarkRunning(b.Context(), pods[i])
		})
	}
	require.NoError(b, group.Wait())
	return pods
}

// measure starts a controller, leaves it idle, and then has it find that the last deadPerRun of the pods have died.
func measure(b *testing.B, large *lab.Cluster, dead []*corev1.Pod, wantPages bool) {
	started := time.Now()
	c := large.NewController(b, lab.ControllerOptions{
		Config: shortDelay + "\nrepair: {enabled: true, mode: enforce}\nacceptance: {enabled: true, tests: {burn: {job: job.yaml}}, retest: {every: 168h}}",
		Files:  map[string]string{"job.yaml": "{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {containers: [{name: burn, image: localhost/burn}]}}}}"},
	})
	b.ReportMetric(time.Since(started).Seconds(), "s-to-ready")
	require.NoError(b, c.AwaitLeading(b.Context()))

	time.Sleep(idleWindow)
	all, err := large.Requests()
	require.NoError(b, err)
	sent := all.By(c.Username).Where(func(r lab.Request) bool { return r.Time.After(started) })
	b.Logf("requests from the start until the end of the idle time: %v", sent.Count())
	assert.Equal(b, wantPages, sent.Count()["list nodes"] > 0)
	others := sent.Writes().Where(func(r lab.Request) bool { return r.Name != nodeapi.ControllerName && r.Resource != "events" })
	assert.Empty(b, others.Count(), "it writes only its Lease")
	assert.LessOrEqual(b, sent.Count()["create events"], 1, "and one Event on becoming the leader")

	for _, pod := range dead[len(dead)-deadPerRun:] {
		const notReady = `{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`
		_, err := large.Client.CoreV1().Pods(pod.Namespace).Patch(b.Context(), pod.Name, types.StrategicMergePatchType, []byte(notReady), metav1.PatchOptions{}, "status")
		require.NoError(b, err)
	}
	awaitMetric(b, c, fmt.Sprint("silent_agents ", len(dead)))
	peak := c.PeakMiB(b)
	b.ReportMetric(peak, "peak-MiB")
	assert.Less(b, peak, 150.0)
	require.NoError(b, c.Stop())
}
