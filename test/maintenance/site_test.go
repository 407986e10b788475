package maintenance

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

var pluginPath string

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run at once than there are cores.
	err := flag.Set("test.parallel", "16")
	for _, program := range []string{"./cmd/nodefit", "./cmd/nodefit-controller", "./cmd/kubectl-nodefit"} {
		if err == nil {
			pluginPath, err = lab.Build(context.Background(), program)
		}
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// A site is a cluster with its machines. The limits count every node of a cluster, so few tests can share one.
type site struct {
	*lab.Cluster
	witness *witness

	mu       sync.Mutex
	machines map[string]*machine
	// logs has what each pod has printed, by its name. The API server finds them at the address kubelet.
	logs    map[string]string
	kubelet netip.AddrPort
}

func newSite(t *testing.T) *site {
	s := &site{machines: map[string]*machine{}, Cluster: lab.New(t, lab.Options{
		NoScheduler: true, Audit: true, ControllerManager: true, Controllers: "job-controller,disruption-controller,serviceaccount-controller",
	})}
	s.witness = newWitness(t, s)
	s.serveLogs(t)
	s.playKubelets(t)
	return s
}

func (s *site) machine(name string) *machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machines[name]
}

// A machine is a Node with a real agent.
type machine struct {
	*lab.Agent
	site *site
	t    *testing.T

	mu sync.Mutex
	// work is what a Job does on it. jobs has the names and the variables of those that have run.
	work func(env map[string]string) error
	jobs []string
	envs []map[string]string
	// test is what an acceptance test does on it, and tests names those that have run.
	test  func(name string) testRun
	tests []string
}

const agentConfig = `ruleset: 2
mode: enforce
damping: {failAfter: 1s, recoverAfter: 1s}
pools: {maxTainted: 100%}
gates: {hardware: {maxTainted: 100%}, gpu: {maxTainted: 100%}}
`

func server(gib int) hosts.Spec {
	spec := hosts.SmallVM()
	spec.Virtual, spec.NICGbps, spec.MemoryGiB = false, 25, gib
	return spec
}

// add starts machines, and waits until each has passed every probe. Labels are "key=value".
func (s *site) add(t *testing.T, spec hosts.Spec, names []string, labels ...string) (added []*machine) {
	t.Helper()
	for _, name := range names {
		node := lab.Node(name, nil)
		for _, label := range labels {
			key, value, _ := strings.Cut(label, "=")
			node.Labels[key] = value
		}
		added = append(added, s.boot(t, spec, node, agentConfig, passes))
	}
	for _, m := range added {
		m.await(isFit)
	}
	return added
}

// boot registers a Node, and starts its agent.
func (s *site) boot(t *testing.T, spec hosts.Spec, node *corev1.Node, config string, test func(name string) testRun) *machine {
	t.Helper()
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: s.kubelet.Addr().String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(s.kubelet.Port())
	require.NoError(t, s.AddNode(t.Context(), node))
	dir := t.TempDir()
	require.NoError(t, spec.Write(dir))
	host, err := lab.CreateHost(dir)
	require.NoError(t, err)
	m := &machine{site: s, t: t, test: test}
	s.mu.Lock()
	s.machines[node.Name] = m // first, since a test may come as soon as the agent has reported
	s.mu.Unlock()
	m.Agent = s.NewAgent(t, lab.AgentOptions{Node: node.Name, Host: host, Config: config})
	return m
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%s%02d", prefix, i))
	}
	return names
}

func (m *machine) node() *corev1.Node {
	m.t.Helper()
	node, err := m.site.GetNode(m.t.Context(), m.Node)
	require.NoError(m.t, err)
	return node
}

func (m *machine) await(wanted ...func(*corev1.Node) bool) *corev1.Node {
	m.t.Helper()
	node, err := m.site.AwaitNode(m.t.Context(), m.Node, func(node *corev1.Node) bool {
		return !slices.ContainsFunc(wanted, func(is func(*corev1.Node) bool) bool { return !is(node) })
	})
	require.NoError(m.t, err, "maintenance: %s", m.node().Annotations[nodeapi.MaintenanceAnnotation])
	return node
}

// rebootWith reboots the machine with some amount of memory.
func (m *machine) rebootWith(gib int) error {
	m.Kill()
	files := server(gib).Files()
	for _, name := range []string{"proc/meminfo", "proc/zoneinfo"} {
		if err := m.Host.Write(name, files[name]); err != nil {
			return err
		}
	}
	return m.Reboot(m.t.Context())
}

// runPod gives the machine a running pod that a controller would replace.
func (m *machine) runPod(name string, change ...func(*corev1.Pod)) {
	m.t.Helper()
	pod := lab.Pod(name)
	pod.Spec.NodeName, pod.Labels = m.Node, map[string]string{"app": name}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: name, UID: "1", Controller: new(true)}}
	for _, c := range change {
		c(pod)
	}
	pod, err := m.site.AddPod(m.t.Context(), pod)
	require.NoError(m.t, err)
	require.NoError(m.t, m.site.MarkRunning(m.t.Context(), pod))
}

func disruptionBudget(app string, minAvailable int) string {
	return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {minAvailable: %d, selector: {matchLabels: {app: %[1]s}}}}", app, minAvailable)
}

func isFit(node *corev1.Node) bool {
	summary := fleet.Read(node).Summary
	return summary != nil && lab.Condition(node, nodeapi.ReadyCondition).Status == corev1.ConditionTrue &&
		!slices.ContainsFunc(summary.Probes, func(p nodeapi.Probe) bool { return p.Status == nodeapi.Unknown })
}

func recordOf(node *corev1.Node) fleet.Maintenance {
	m, _ := fleet.MaintenanceOf(node)
	return m
}

func inPhase(phase fleet.Phase) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool { return recordOf(node).Phase == phase }
}

func isCordoned(node *corev1.Node) bool { return node.Spec.Unschedulable }

func hasFailed(node *corev1.Node) bool { return recordOf(node).Failure != "" }

// A command is a run of the plugin.
type command struct {
	*lab.Process
	t   *testing.T
	cmd *exec.Cmd
}

func (s *site) start(t *testing.T, args ...string) command {
	t.Helper()
	return s.startAs(t, s.Access, args...)
}

func (s *site) startAs(t *testing.T, who *lab.Access, args ...string) command {
	t.Helper()
	cmd := exec.Command(pluginPath, args...)
	cmd.Env = []string{"KUBECONFIG=" + who.Kubeconfig, "HOME=" + s.Dir, "PATH=" + os.Getenv("PATH")}
	process, err := lab.StartProcess(cmd, filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	return command{process, t, cmd}
}

func (s *site) succeeds(t *testing.T, args ...string) string {
	t.Helper()
	return s.start(t, args...).exits(0)
}

func (s *site) fails(t *testing.T, args ...string) string {
	t.Helper()
	return s.start(t, args...).exits(1)
}

// shows runs a command again and again, until what it prints matches.
func (s *site) shows(t *testing.T, pattern string, args ...string) {
	t.Helper()
	require.NoError(t, lab.Await(t.Context(), func(context.Context) error {
		err := mustMatch(pattern, s.succeeds(t, args...))
		if err != nil {
			time.Sleep(time.Second / 2) // each try is a process, and the other tests need the cores
		}
		return err
	}))
}

func mustMatch(pattern, text string) error {
	if !regexp.MustCompile(pattern).MatchString(text) {
		return fmt.Errorf("%q does not match:\n%s", pattern, text)
	}
	return nil
}

func awaitLog(t *testing.T, p *lab.Process, pattern string) {
	t.Helper()
	require.NoError(t, p.Await(t.Context(), func(context.Context) error { return mustMatch(pattern, p.Log()) }))
}

func (c command) prints(pattern string) {
	c.t.Helper()
	awaitLog(c.t, c.Process, pattern)
}

// interrupt is Ctrl-C.
func (c command) interrupt() {
	c.t.Helper()
	require.NoError(c.t, c.cmd.Process.Signal(os.Interrupt))
	require.Contains(c.t, c.exits(1), "Interrupted")
}

// wait returns the exit code, which is -1 after a kill.
func (c command) wait() int {
	c.t.Helper()
	require.NoError(c.t, lab.Await(c.t.Context(), func(context.Context) error {
		select {
		case <-c.Done():
			return nil
		default:
			return fmt.Errorf("it still runs, having printed:\n%s", c.Log())
		}
	}))
	return c.cmd.ProcessState.ExitCode()
}

func (c command) exits(code int) string {
	c.t.Helper()
	require.Equal(c.t, code, c.wait(), "%q printed:\n%s", c.cmd.Args[1:], c.Log())
	return c.Log()
}
