package plugin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

const scanImage = "registry.example.com/nodefit:test"

// scannerRole has just the rights that docs/scan.md names, and that to read Events.
const scannerRole = `
apiVersion: v1
kind: Namespace
metadata: {name: SITE}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: SITE}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: SITE}
rules: [{apiGroups: [""], resources: [nodes], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: scanner, namespace: SITE}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, list, watch, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: scanner, namespace: SITE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: scanner}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: SITE}]
`

// A podFate is what a node does with a pod: the status that it reports, and the pod's log.
type podFate func(*corev1.Pod) (status corev1.PodStatus, log string)

// A scanSite is a namespace, a user who may scan in it, and a stand-in for the kubelets of some nodes.
// The real API server fetches the logs from that.
type scanSite struct {
	user
	name string
	port int32

	mu    sync.Mutex
	fates map[string]podFate // by node
	logs  map[string]string  // by pod
	// seen has every pod that was ever created. present counts those not yet deleted, and peak is the most at once.
	seen          []*corev1.Pod
	present, peak int
}

func newScanSite(t *testing.T, name string) *scanSite {
	s := &scanSite{name: name, fates: map[string]podFate{}, logs: map[string]string{}}
	apply(t, strings.ReplaceAll(scannerRole, "SITE", name)+binding(name))
	access, err := cluster.User("scanner", name)
	require.NoError(t, err)
	s.user = user(access.Kubeconfig)
	require.NoError(t, awaitRight(t.Context(), access, "list"))
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		_, err := access.Client.CoreV1().Pods(name).List(ctx, metav1.ListOptions{})
		return err
	}))

	pages := http.NewServeMux()
	pages.HandleFunc("/containerLogs/"+name+"/{pod}/nodefit", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		log := s.logs[r.PathValue("pod")]
		s.mu.Unlock()
		fmt.Fprint(w, log) // whatever limit was asked for
	})
	server := httptest.NewTLSServer(pages)
	t.Cleanup(server.Close)
	s.port = int32(server.Listener.Addr().(*net.TCPAddr).Port)

	// The API server ends a watch that falls behind, so this one resumes.
	none, err := cluster.Client.CoreV1().Pods(name).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	pods, err := watchtools.NewRetryWatcherWithContext(t.Context(), none.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: cluster.Client.CoreV1().Pods(name).Watch})
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for event := range pods.ResultChan() {
			if fate := s.record(event); fate != nil {
				running.Go(func() { s.carryOut(t.Context(), event.Object.(*corev1.Pod).DeepCopy(), fate) })
			}
		}
	})
	return s
}

// record returns the fate of a pod that is new.
func (s *scanSite) record(event watch.Event) podFate {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch pod, _ := event.Object.(*corev1.Pod); event.Type {
	case watch.Added:
		s.seen = append(s.seen, pod)
		s.present++
		s.peak = max(s.peak, s.present)
		return s.fates[pod.Spec.NodeName]
	case watch.Deleted:
		s.present--
	}
	return nil
}

func (s *scanSite) carryOut(ctx context.Context, pod *corev1.Pod, fate podFate) {
	status, log := fate(pod)
	s.mu.Lock()
	s.logs[pod.Name] = log
	s.mu.Unlock()
	status.StartTime, status.QOSClass = new(metav1.Now()), pod.Status.QOSClass
	pod.Status = status
	_, _ = cluster.Client.CoreV1().Pods(s.name).UpdateStatus(ctx, pod, metav1.UpdateOptions{}) // the scan may have deleted it
}

// addNode adds a node whose pods meet a fate. With none, they are never taken.
func (s *scanSite) addNode(t *testing.T, name string, fate podFate, changes ...func(*corev1.Node)) {
	node := lab.Node(name, map[string]string{"site": s.name})
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = s.port
	for _, change := range changes {
		change(node)
	}
	s.mu.Lock()
	s.fates[name] = fate
	s.mu.Unlock()
	add(t, fixture{Node: node})
}

// scan gives the arguments that scan the site's nodes.
func (s *scanSite) scan(more ...string) []string {
	return append([]string{"scan", "-n", s.name, "-l", "site=" + s.name, "--image", scanImage}, more...)
}

// scanUntil repeats a scan until it prints some text.
func (s *scanSite) scanUntil(t *testing.T, want string, args ...string) {
	t.Helper()
	var output []byte
	err := wait.PollUntilContextTimeout(t.Context(), 2*time.Second, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		output, _ = s.command(ctx, args...).CombinedOutput()
		return strings.Contains(string(output), want), nil
	})
	require.NoError(t, err, "%s", output)
}

func (s *scanSite) pods(t *testing.T) []corev1.Pod {
	t.Helper()
	list, err := cluster.Client.CoreV1().Pods(s.name).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	return list.Items
}

// created waits until that many pods have been created in all, and returns them.
func (s *scanSite) created(t *testing.T, count int) (pods []*corev1.Pod) {
	t.Helper()
	require.NoError(t, lab.Await(t.Context(), func(context.Context) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if pods = slices.Clone(s.seen); len(pods) < count {
			return errors.New("too few pods have been created")
		}
		return nil
	}))
	return pods
}

func inState(phase corev1.PodPhase, state corev1.ContainerState) corev1.PodStatus {
	return corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{Name: "nodefit", State: state}}}
}

func exitsWith(code int, log string) podFate {
	phase, reason := corev1.PodSucceeded, "Completed"
	if code != 0 {
		phase, reason = corev1.PodFailed, "Error"
	}
	return func(*corev1.Pod) (corev1.PodStatus, string) {
		return inState(phase, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: int32(code), Reason: reason}}), log
	}
}

func waitsFor(reason, message string) podFate {
	return func(*corev1.Pod) (corev1.PodStatus, string) {
		return inState(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}), ""
	}
}

func hangs(*corev1.Pod) (corev1.PodStatus, string) {
	return inState(corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}), ""
}

var passes = exitsWith(0, `{"probes": [{"name": "cpu", "status": "ok"}]}`)

// checks runs the real program with the pod's arguments, on a replayed host that has these lines in its kernel log.
func checks(t *testing.T, spec hosts.Spec, kernelLog ...string) podFate {
	dir, configDir := t.TempDir(), t.TempDir()
	require.NoError(t, spec.Write(dir))
	host, err := lab.CreateHost(dir)
	require.NoError(t, err)
	for _, line := range kernelLog {
		require.NoError(t, host.Log(3, line))
	}
	program, err := lab.Build(t.Context(), "./cmd/nodefit")
	require.NoError(t, err)
	return func(pod *corev1.Pod) (corev1.PodStatus, string) {
		assert.NoError(t, os.WriteFile(filepath.Join(configDir, "config.yaml"), []byte(pod.Annotations["nodefit.io/scan-config"]), 0o644))
		cmd := exec.CommandContext(t.Context(), program)
		for _, arg := range pod.Spec.Containers[0].Args {
			cmd.Args = append(cmd.Args, strings.NewReplacer("--host-root=/host", "--replay="+dir, "/etc/nodefit", configDir).Replace(arg))
		}
		log, _ := cmd.CombinedOutput() // the code says how it ended
		return exitsWith(cmd.ProcessState.ExitCode(), string(log))(pod)
	}
}
