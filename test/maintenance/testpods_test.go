package maintenance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/test/lab"
)

// A testRun is how the container of an acceptance test ends.
type testRun struct {
	log  string
	exit int32
	// neverEnds leaves the pod as it is.
	neverEnds bool
}

// burnRun is what "nodefit burn -o json" leaves in a pod's log.
func burnRun(gbps float64, findings ...testreport.Finding) testRun {
	memory := testreport.Test{Name: "memory", Status: nodeapi.OK}
	memory.Add(findings...)
	for i, value := range []float64{200, gbps} {
		memory.Figures = append(memory.Figures, testreport.Figure{Name: "bandwidth", Subject: fmt.Sprint("node", i), Model: "Xeon", Value: value, Unit: "GB/s"})
	}
	report := testreport.New(memory, testreport.Test{Name: "gpu", Status: nodeapi.Absent})
	text, _ := json.MarshalIndent(report, "", "  ")
	return testRun{log: "memory: testing\n" + string(text) + "\n", exit: map[nodeapi.Status]int32{nodeapi.Warn: 1, nodeapi.Fail: 2, nodeapi.Unknown: 3}[report.Status]}
}

func passes(string) testRun { return burnRun(190) }

// serveLogs is the kubelets' endpoint for the logs of pods, which the API server calls.
func (s *site) serveLogs(t *testing.T) {
	pages := http.NewServeMux()
	pages.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		fmt.Fprint(w, s.logs[r.PathValue("pod")])
	})
	server := httptest.NewTLSServer(pages)
	t.Cleanup(server.Close)
	s.logs, s.kubelet = map[string]string{}, netip.MustParseAddrPort(server.Listener.Addr().String())
}

// runTest plays the pod of an acceptance test.
func (s *site) runTest(t *testing.T, m *machine, pod *corev1.Pod, name string) {
	m.mu.Lock()
	m.tests = append(m.tests, name)
	test := m.test
	m.mu.Unlock()
	run := test(name)
	if run.neverEnds {
		return
	}
	s.mu.Lock()
	s.logs[pod.Name] = run.log
	s.mu.Unlock()
	status := corev1.PodStatus{Phase: corev1.PodSucceeded, ContainerStatuses: []corev1.ContainerStatus{{
		Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: run.exit}},
	}}}
	if run.exit != 0 {
		status.Phase = corev1.PodFailed
	}
	patch, _ := json.Marshal(map[string]corev1.PodStatus{"status": status})
	_, _ = s.Client.CoreV1().Pods(pod.Namespace).Patch(t.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status") // the test may be over
}

// onTest sets what each acceptance test does on the machine.
func (m *machine) onTest(test func(name string) testRun) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.test = test
}

// testsRun names the tests whose pods have come, in order.
func (m *machine) testsRun() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.tests)
}

// acceptingConfig is an agent's, and takes the keys of the acceptance gate.
func acceptingConfig(gate string) string {
	return strings.Replace(agentConfig, "gates: {", "gates: {acceptance: {"+gate+"}, ", 1) + "acceptance: {enabled: true}\n"
}

// join registers a new machine with the join taint, and does not wait for it. Its peers are those of the same model.
func (s *site) join(t *testing.T, name, model, config string, test func(name string) testRun) *machine {
	t.Helper()
	return s.boot(t, server(64), lab.Node(name, map[string]string{corev1.LabelInstanceTypeStable: model}, lab.JoinTaint), config, test)
}

func acceptanceIs(state nodeapi.GateState) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool {
		return node.Labels[nodeapi.GateLabelPrefix+nodeapi.AcceptanceName] == string(state)
	}
}

func acceptanceSays(pattern string) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool {
		c := lab.Condition(node, nodeapi.AcceptanceCondition)
		return mustMatch(pattern, fmt.Sprint(c.Status, " ", c.Reason, ": ", c.Message)) == nil
	}
}

func testsOf(node *corev1.Node) acceptance.Record {
	record, _ := acceptance.Read(node.Annotations)
	return record
}

func isInService(node *corev1.Node) bool {
	return isFit(node) && len(node.Spec.Taints) == 0 && !isCordoned(node)
}

func hasAcceptanceTaint(node *corev1.Node) bool {
	_, found := fleet.Read(node).AcceptanceTaint()
	return found
}

// reboot waits until the agent has reported from the new boot.
func (m *machine) reboot() {
	m.t.Helper()
	require.NoError(m.t, m.Reboot(m.t.Context()))
	boot, err := m.Host.BootID()
	require.NoError(m.t, err)
	m.await(func(node *corev1.Node) bool { return fleet.Read(node).Summary.BootID == boot })
}
