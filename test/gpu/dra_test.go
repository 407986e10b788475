package gpu_test

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/lab/proxy"
)

const doubleBitOnGPU3 = xidOnGPU3 + "48, pid=811, name=train, An uncorrectable double bit error (DBE) has been detected"

// deviceScope is a config for ruleset 2, with more settings of the gpu gate.
func deviceScope(gate string) string {
	return `ruleset: 2
mode: enforce
damping: {failAfter: 1h, recoverAfter: 1s}
gates: {gpu: {scope: device, ` + gate + `}}
probes:
  gpu: {interval: 1h, linkGrace: 0s}
` + lab.ProbesOff("gpu", "devices")
}

// eightGPUs have other numbers than NVML gives them, and no PCI address: gpu3 is gpu-4.
func eightGPUs() (devices []resourcev1.Device) {
	for i := range 8 {
		devices = append(devices, lab.Device(fmt.Sprint("gpu-", 7-i), "uuid", fmt.Sprint(uuid3[:len(uuid3)-1], i)))
	}
	return devices
}

// joinWithDRA starts a healthy node that offers its GPUs through DRA. Its slots go with the test.
func joinWithDRA(t *testing.T, c *lab.Cluster, name, gate string) (gpuNode, *corev1.Node) {
	return joinOffering(t, c, name, gate, eightGPUs()...)
}

func joinOffering(t *testing.T, c *lab.Cluster, name, gate string, devices ...resourcev1.Device) (gpuNode, *corev1.Node) {
	require.NoError(t, c.OfferGPUs(t.Context(), name, devices...))
	n := joinConfined(c, name, newBoard(t).install(current), deviceScope(gate))
	t.Cleanup(func() {
		n.agent.Kill()
		_, err := c.Kubectl(context.Background(), "delete", "leases", "--all-namespaces", "--selector", nodeapi.SlotNodeLabel)
		assert.NoError(t, err)
	})
	return n, n.awaitGate("open", "Healthy")
}

// awaitRules waits until exactly these devices of the node have a rule.
func (n gpuNode) awaitRules(want ...string) {
	n.t.Helper()
	require.NoError(n.t, n.agent.Await(n.t.Context(), func(ctx context.Context) error {
		rules, err := n.cluster.Client.ResourceV1().DeviceTaintRules().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		var got []string
		for _, rule := range rules.Items {
			if *rule.Spec.DeviceSelector.Pool == n.agent.Node {
				got = append(got, *rule.Spec.DeviceSelector.Device)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("there are rules for %v, and not %v", got, want)
		}
		return nil
	}))
}

func gpuGate(node *corev1.Node) (gate nodeapi.Gate) {
	if summary, _ := nodeapi.ReadSummary(node.Annotations); summary != nil {
		gate, _ = summary.Gate("gpu")
	}
	return gate
}

func devicesTainted(node *corev1.Node) bool {
	return gpuGate(node).SparesNode() && gpuGate(node).Devices.Tainted && len(node.Spec.Taints) == 0
}

// claim adds a pod that needs some of the node's GPUs.
func (n gpuNode) claim(name string, count int64) *corev1.Pod {
	ctx := n.t.Context()
	_, err := n.cluster.Client.ResourceV1().ResourceClaims(metav1.NamespaceDefault).Create(ctx, &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{
			{Name: "gpus", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", Count: count}},
		}}},
	}, metav1.CreateOptions{})
	require.NoError(n.t, err)
	pod := lab.Pod(name)
	pod.Spec.NodeSelector = map[string]string{"kubernetes.io/hostname": n.agent.Node}
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpus", ResourceClaimName: &name}}
	pod, err = n.cluster.AddPod(ctx, pod)
	require.NoError(n.t, err)
	return pod
}

func kubectl(t *testing.T, c *lab.Cluster, args ...string) string {
	t.Helper()
	out, err := c.Kubectl(t.Context(), args...)
	require.NoError(t, err)
	return out
}

func plugin(t *testing.T, c *lab.Cluster, args ...string) string {
	t.Helper()
	program, err := lab.Build(t.Context(), "./cmd/kubectl-nodefit")
	require.NoError(t, err)
	out, err := exec.CommandContext(t.Context(), program, append(args, "--kubeconfig", c.Kubeconfig)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func heldSlots(t *testing.T, c *lab.Cluster) []string {
	return strings.Fields(kubectl(t, c, "get", "leases", "--all-namespaces", "--selector", nodeapi.SlotNodeLabel, "--output=name"))
}

func awaitNoSlots(t *testing.T, c *lab.Cluster) {
	t.Helper()
	require.NoError(t, lab.Await(t.Context(), func(context.Context) error {
		if slots := heldSlots(t, c); len(slots) > 0 {
			return fmt.Errorf("%v are still held", slots)
		}
		return nil
	}))
}

func losesOneGPU(t *testing.T, c *lab.Cluster) {
	require.NoError(t, c.Apply(t.Context(), `{"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": {}}`))

	t.Run("one Xid leaves seven GPUs to the scheduler until it clears", func(t *testing.T) {
		ctx := t.Context()
		n, healthy := joinWithDRA(t, c, "seven", "maxTainted: 1")
		require.NoError(t, n.Log(4, doubleBitOnGPU3))
		n.awaitRules("gpu-4")
		tainted := n.await(devicesTainted)
		assert.Equal(t, corev1.ConditionTrue, lab.Condition(tainted, nodeapi.ResetCondition).Status)
		assert.Equal(t, corev1.ConditionFalse, lab.Condition(tainted, nodeapi.RebootCondition).Status)
		assert.Len(t, heldSlots(t, c), 1)
		assert.Contains(t, plugin(t, c, "explain", "seven"), "only the DRA devices gpu.nvidia.com/gpu-4")
		assert.Contains(t, plugin(t, c, "status"), "devices tainted")
		n.awaitMetric(`nodefit_gate_devices_tainted{gate="gpu"} 1`)

		eight := n.claim("eight", 8)
		_, err := c.AwaitUnschedulable(ctx, eight)
		require.NoError(t, err)
		_, err = c.AwaitScheduled(ctx, n.claim("seven", 7))
		require.NoError(t, err)
		assert.NotContains(t, kubectl(t, c, "get", "resourceclaim", "seven", "--output=jsonpath={.status.allocation.devices.results[*].device}"), "gpu-4")
		// This lab has no controller to free the claim.
		kubectl(t, c, "delete", "pod", "seven")
		kubectl(t, c, "patch", "resourceclaim", "seven", "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
		kubectl(t, c, "delete", "resourceclaim", "seven")

		// Neither the agent nor the DRA driver moves the taint by restarting.
		require.NoError(t, c.OfferGPUs(ctx, "seven"))
		require.NoError(t, n.agent.Restart(ctx))
		n.awaitMetric(`nodefit_gate_devices_tainted{gate="gpu"} 1`)
		require.NoError(t, c.OfferGPUs(ctx, "seven", eightGPUs()...))
		require.NoError(t, c.AwaitScheduler(ctx, "seven"))
		_, err = c.AwaitUnschedulable(ctx, eight)
		require.NoError(t, err)

		plugin(t, c, "ack", "seven", "gpu")
		_, err = c.AwaitScheduled(ctx, eight)
		require.NoError(t, err)
		n.awaitRules()
		awaitNoSlots(t, c)
		for _, node := range n.history(healthy) {
			assert.Empty(t, node.Spec.Taints)
		}
	})

	t.Run("the taint follows MIG, and obeys observe", func(t *testing.T) {
		n, _ := joinWithDRA(t, c, "sliced", "maxTainted: 1")
		require.NoError(t, n.Log(4, doubleBitOnGPU3))
		n.awaitRules("gpu-4")
		require.NoError(t, c.OfferGPUs(t.Context(), "sliced", slices.Concat(eightGPUs()[:3], eightGPUs()[4:], []resourcev1.Device{
			lab.Device("gpu-4-mig-3g40gb-9-0", "uuid", "MIG-1", "parentUUID", uuid3),
			lab.Device("gpu-4-mig-3g40gb-9-4", "resource.kubernetes.io/pciBusID", gpu3),
		})...))
		n.awaitRules("gpu-4-mig-3g40gb-9-0", "gpu-4-mig-3g40gb-9-4")

		require.NoError(t, c.Annotate(t.Context(), "sliced", nodeapi.ModeAnnotation, "observe"))
		n.awaitRules()
		awaitNoSlots(t, c)
	})

	t.Run("the node is tainted when a device's taint would not do", func(t *testing.T) {
		ctx := t.Context()
		n, _ := joinOffering(t, c, "whole", "maxTainted: 1", lab.Device("gpu-0"), lab.Device("gpu-4"))
		awaitWhyNot := func(text string) {
			t.Helper()
			n.await(func(node *corev1.Node) bool {
				d := gpuGate(node).Devices
				return d != nil && strings.Contains(d.WhyNot, text) && lab.HasTaint(node, failedTaint)
			})
		}
		offerByPlugin := func(count string) {
			require.NoError(t, c.UpdateNodeStatus(ctx, "whole", func(node *corev1.Node) {
				node.Status.Capacity["nvidia.com/gpu"], node.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse(count), resource.MustParse(count)
			}))
		}
		require.NoError(t, n.Log(4, doubleBitOnGPU3))
		awaitWhyNot("no DRA device is known to be " + gpu3)

		offerByPlugin("8")
		require.NoError(t, c.OfferGPUs(ctx, "whole", eightGPUs()...))
		awaitWhyNot("a device plugin also offers nvidia.com/gpu")

		offerByPlugin("0")
		n.await(devicesTainted)
		require.NoError(t, n.Log(4, xidOnGPU3+"74, NVLink: fatal error detected on link 3"))
		assert.Nil(t, gpuGate(n.awaitGate("closed", "XidNeedsReset")).Devices)
		assert.Len(t, heldSlots(t, c), 1)
	})

	t.Run("a busy API server does not cost the node, and one that refuses does", func(t *testing.T) {
		n, healthy := joinWithDRA(t, c, "busy", "maxTainted: 1")
		creates, lists := proxy.Calls(http.MethodPost, nodeapi.DeviceRules), proxy.Calls(http.MethodGet, nodeapi.DeviceRules)
		n.proxy.Inject(proxy.First(1, creates), proxy.LoseAnswer)
		require.NoError(t, n.Log(4, doubleBitOnGPU3))
		n.await(devicesTainted)

		n.agent.Kill()
		n.proxy.Inject(proxy.First(2, lists), proxy.Throttle(1))
		require.NoError(t, n.agent.Restart(t.Context()))
		n.awaitMetric(`nodefit_gate_devices_tainted{gate="gpu"} 1`)
		plugin(t, c, "ack", "busy", "gpu")
		n.awaitRules()
		awaitNoSlots(t, c)
		for _, node := range n.history(healthy) {
			assert.Empty(t, node.Spec.Taints)
		}

		n.proxy.Inject(creates, proxy.Forbid)
		require.NoError(t, n.Log(4, doubleBitOnGPU3))
		assert.Contains(t, gpuGate(n.awaitGate("closed", "XidNeedsReset")).Devices.WhyNot, "forbidden")
	})

	t.Run("the budget withholds a device's taint, and cleanup removes one", func(t *testing.T) {
		first, _ := joinWithDRA(t, c, "first", "maxTainted: 1")
		second, _ := joinWithDRA(t, c, "second", "maxTainted: 1")
		require.NoError(t, first.Log(4, doubleBitOnGPU3))
		first.await(devicesTainted)
		require.NoError(t, second.Log(4, doubleBitOnGPU3))
		assert.Empty(t, second.await(func(node *corev1.Node) bool { return gpuGate(node).Withheld == nodeapi.BudgetSpent }).Spec.Taints)
		second.awaitRules()

		first.agent.Kill()
		kubectl(t, c, "delete", "pods", "--namespace", metav1.NamespaceSystem, "--field-selector", "spec.nodeName=first")
		assert.Contains(t, plugin(t, c, "cleanup", "--selector", "kubernetes.io/hostname=first", "--yes"), "1 DeviceTaintRule")
		assert.NotContains(t, kubectl(t, c, "get", "devicetaintrules", "--output=jsonpath={.items[*].spec.deviceSelector.pool}"), "first")
	})
}
