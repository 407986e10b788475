package plugin

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

var scanNodes = flag.Int("scan-nodes", 60, "how many nodes the large scan has")

const fellOffTheBus = "NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus."

type scanReport struct {
	Image, Namespace string
	Statuses         map[string]int
	Nodes            []struct {
		Name, Status string
		Unscanned    struct{ Reason, Message string }
	}
	Notes []string
}

// outcomes gives each node's status, and why it was not scanned.
func (r scanReport) outcomes() map[string]string {
	outcomes := map[string]string{}
	for _, n := range r.Nodes {
		outcomes[n.Name] = n.Status
		if n.Unscanned.Reason != "" {
			outcomes[n.Name] += " " + n.Unscanned.Reason + ": " + n.Unscanned.Message
		}
	}
	return outcomes
}

func TestScanRunsCheckOnEveryNodeAndGroupsTheFindings(t *testing.T) {
	s := newScanSite(t, "scan-fleet")
	assert.Contains(t, s.fails(t, "scan", "-n", s.name, "--image", scanImage), "the cluster has no nodes")
	s.addNode(t, "gpu-1", checks(t, hosts.NVIDIA(), fellOffTheBus))
	s.addNode(t, "gpu-2", checks(t, hosts.NVIDIA(), fellOffTheBus), func(n *corev1.Node) {
		n.Spec.Unschedulable, n.Spec.Taints = true, []corev1.Taint{{Key: "example.com/broken", Effect: corev1.TaintEffectNoExecute}}
		n.Status.Conditions[0].Status = corev1.ConditionFalse
	})
	s.addNode(t, "small", checks(t, hosts.SmallVM()))
	s.addNode(t, "windows", passes, func(n *corev1.Node) { n.Labels[corev1.LabelOSStable] = "windows" })
	s.addNode(t, "powered-off", passes, func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
	scan := func(more ...string) []string {
		return append([]string{"scan", "-n", s.name, "--image", scanImage}, more...)
	}

	stdout, stderr := s.streams(t, 2, "", scan()...)
	golden(t, "scan", stdout)
	assert.Contains(t, stderr, "Scanning 5 nodes with "+scanImage+", in the namespace scan-fleet.\n")
	assert.Len(t, s.created(t, 3), 3, "a node that cannot run a pod gets none")
	assert.Empty(t, s.pods(t))

	stdout, _ = s.streams(t, 2, "", scan("gpu-1", "windows", "-o", "json")...)
	golden(t, "scan-json", stdout)
	stdout, _ = s.streams(t, 2, "", scan("gpu-1", "node/small", "-o", "wide")...)
	golden(t, "scan-wide", stdout)
	stdout, _ = s.streams(t, 0, "", scan("small")...)
	assert.Contains(t, stdout, "1 node: 1 ok.\n")
	s.streams(t, 3, "", scan("small", "windows")...)
	assert.Contains(t, s.fails(t, scan("smal")...), `did you mean "small"?`)
}

func TestScanGivesItsConfigToCheck(t *testing.T) {
	t.Parallel()
	s := newScanSite(t, "scan-config")
	s.addNode(t, "scan-configured", checks(t, hosts.SmallVM()))
	scan := func(code int, config string) string {
		file := filepath.Join(t.TempDir(), "nodefit.yaml")
		require.NoError(t, os.WriteFile(file, []byte(config), 0o644))
		return s.start(t, s.scan("--config", file)...).exits(t, code)
	}
	const warns = "custom:\n  tuned: {file: {path: /run/tuned}, severities: {FileCheckFailed: warn}}\n"
	assert.Contains(t, scan(0, warns), "WARN tuned FileCheckFailed on 1 node")
	output := scan(3, warns+"  script: {exec: {command: [\"true\"]}}\n")
	assert.Contains(t, output, "UNKNOWN script CheckFailed on 1 node")
	assert.Contains(t, output, "1 node: 1 unknown.", "a warning does not hide that")
	assert.Regexp(t, `(?s)UNSCANNED NoReport.*exited with code 64: .*line 1.*probs`, scan(3, "probs: {}\n"))
	const values = "image: {tag: x}\nconfig:\n  custom:\n    tuned: {file: {path: /run/tuned}, severities: {FileCheckFailed: warn}}\n"
	assert.Contains(t, scan(0, values), "WARN tuned FileCheckFailed on 1 node")
	assert.Regexp(t, `(?s)UNSCANNED NoReport.*line 5.*probs`, scan(3, values+"  probs: {}\n"))
	assert.Contains(t, scan(1, values+"mode: enforce\n"), `line 5: "mode" is a key of the agent's config`)
	assert.Contains(t, scan(1, strings.Repeat("#", 201<<10)), "is larger than the 200 KiB")
	assert.Contains(t, scan(1, "\xff"), "invalid leading UTF-8 octet")
	assert.Contains(t, scan(1, "\ufeff# nothing\r\n"), "the file is empty")
	assert.Contains(t, scan(0, "image: {tag: x}\n"), "the chart's default config applies")
	asWindowsSavesIt, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(warns, "\n", "\r\n"))
	require.NoError(t, err)
	assert.Contains(t, scan(0, asWindowsSavesIt), "WARN tuned FileCheckFailed on 1 node")
}

func TestScanNeverPassesANodeThatItCouldNotScan(t *testing.T) {
	t.Parallel()
	s := newScanSite(t, "scan-mishaps")
	const report = `{"probes": [{"name": "cpu", "status": "ok"}]}`
	refusing := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer refusing.Close()
	cases := map[string]struct {
		fate podFate
		want string
	}{
		"noisy":     {exitsWith(0, "a warning\n"+report+"\nand another\n"), "^ok$"},
		"newer":     {exitsWith(3, `{"probes": [{"name": "cpu", "status": "puzzled"}]}`), "^unknown$"},
		"no-pull":   {waitsFor("ErrImagePull", "401 Unauthorized"), "^unscanned ImageNotPulled: ErrImagePull: 401 Unauthorized$"},
		"no-start":  {waitsFor("CreateContainerError", "disk full"), "^unscanned PodFailed: CreateContainerError: disk full$"},
		"silent":    {exitsWith(0, ""), "^unscanned NoReport: .* printed nothing$"},
		"empty":     {exitsWith(0, "{}"), "^unscanned NoReport"},
		"cut-short": {exitsWith(0, report[:len(report)-1]), "^unscanned NoReport"},
		"crashed":   {exitsWith(139, report), "^unscanned NoReport: .* 139, which does not agree"},
		"flood":     {exitsWith(0, report+strings.Repeat(" ", 4<<20)), "^unscanned NoReport: .* more than 1 MiB$"},
		"no-log":    {passes, "^unscanned LogUnreadable: check exited with code 0, but its report cannot be read"},
		"full": {func(*corev1.Pod) (corev1.PodStatus, string) {
			return corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfpods", Message: "Pod was rejected"}, ""
		}, "^unscanned PodFailed: OutOfpods: Pod was rejected$"},
		"killed": {func(*corev1.Pod) (corev1.PodStatus, string) {
			return inState(corev1.PodFailed, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}}), report
		}, "^unscanned PodFailed: OOMKilled"},
		"deleted": {func(pod *corev1.Pod) (corev1.PodStatus, string) {
			assert.NoError(t, cluster.Client.CoreV1().Pods(s.name).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
			return hangs(pod)
		}, "^unscanned PodFailed: someone else deleted the pod$"},
		"private-root": {func(pod *corev1.Pod) (corev1.PodStatus, string) {
			if *pod.Spec.Containers[0].VolumeMounts[0].MountPropagation == corev1.MountPropagationNone {
				return passes(pod)
			}
			return waitsFor("CreateContainerError", `path "/" is mounted on "/" but it is not a shared or slave mount`)(pod)
		}, "^ok$"},
	}
	for name, c := range cases {
		s.addNode(t, "scan-"+name, c.fate, func(n *corev1.Node) {
			if name == "no-log" {
				n.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(refusing.Listener.Addr().(*net.TCPAddr).Port)
			}
		})
	}
	got, _ := document[scanReport](t, s.user, 3, "", s.scan("--timeout=1h")...) // so none may wait for the timeout
	for name, c := range cases {
		assert.Regexp(t, c.want, got.outcomes()["scan-"+name], name)
	}
	assert.Empty(t, s.pods(t))
}

func TestScanNamesANodeWhoseProbeGivesNoFinding(t *testing.T) {
	t.Parallel()
	s := newScanSite(t, "scan-terse")
	s.addNode(t, "scan-terse", exitsWith(3, `{"probes": [{"name": "cpu", "status": "puzzled"}, {"name": "gpu", "status": "absent"}]}`))
	stdout, _ := s.streams(t, 3, "", s.scan()...)
	assert.Equal(t, "UNKNOWN cpu on 1 node\n  scan-terse: the probe says \"puzzled\", and gives no reason\n\n1 node: 1 unknown.\n", stdout)
}

func TestScanSaysHowFarAPodGotInItsTime(t *testing.T) {
	t.Parallel()
	s := newScanSite(t, "scan-slow")
	s.addNode(t, "scan-deaf", nil)
	s.addNode(t, "scan-hung", hangs)
	s.addNode(t, "scan-no-sandbox", func(pod *corev1.Pod) (corev1.PodStatus, string) {
		_, err := cluster.Client.CoreV1().Events(s.name).Create(t.Context(), &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Name: pod.Name},
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: s.name, Name: pod.Name, UID: pod.UID},
			Reason:         "FailedCreatePodSandBox", Message: "no pause image",
		}, metav1.CreateOptions{})
		assert.NoError(t, err)
		return waitsFor("ContainerCreating", "")(pod)
	})
	got, _ := document[scanReport](t, s.user, 3, "", s.scan("--timeout=8s")...)
	assert.Equal(t, map[string]string{
		"scan-deaf":       "unscanned TimedOut: after 8s, the kubelet had not taken the pod",
		"scan-hung":       "unscanned TimedOut: after 8s, check was still running",
		"scan-no-sandbox": "unscanned TimedOut: after 8s, the pod had not started: no pause image",
	}, got.outcomes())
	assert.Empty(t, s.pods(t))
}

func TestALargeScanIsBoundedAndShort(t *testing.T) {
	s := newScanSite(t, "scan-large")
	worn := exitsWith(1, `{"probes": [{"name": "nvme", "status": "warn", "findings": [
		{"reason": "WornOut", "severity": "warn", "subject": "nvme0", "message": "95% used", "remedy": "Replace it."},
		{"reason": "WornOut", "severity": "warn", "subject": "nvme1", "message": "97% used", "remedy": "Replace it."}]}]}`)
	for i := range *scanNodes {
		s.addNode(t, fmt.Sprintf("n%04d", i), func(pod *corev1.Pod) (corev1.PodStatus, string) {
			if pod.Spec.Containers[0].Image != scanImage {
				return waitsFor("ErrImagePull", "not found")(pod)
			}
			return worn(pod)
		})
	}
	stdout, _ := s.streams(t, 0, "", s.scan("--parallel=7")...)
	assert.Equal(t, fmt.Sprintf(`WARN nvme WornOut on %d nodes
  n0000: nvme0: 95%% used
  n0001: nvme0: 95%% used
  n0002: nvme0: 95%% used
  Also on n0003, n0004, n0005 and %d more.
  Remedy: Replace it.

With -o wide or -o json, a scan shows every node and finding.
%[1]d nodes: %[1]d warn.
`, *scanNodes, *scanNodes-6), stdout)
	assert.Len(t, s.created(t, *scanNodes), *scanNodes)
	s.mu.Lock()
	assert.LessOrEqual(t, s.peak, 7)
	s.mu.Unlock()

	stdout, _ = s.streams(t, 3, "", s.scan("--parallel=7", "--image=registry.example.com/typo:1")...)
	assert.Contains(t, stdout, "UNSCANNED ImageNotPulled on 20 nodes")
	assert.Contains(t, stdout, fmt.Sprintf("UNSCANNED NotTried on %d nodes", *scanNodes-20))
	assert.Empty(t, s.pods(t))
}

func TestScanShowsHostTextAsText(t *testing.T) {
	t.Parallel()
	s := newScanSite(t, "scan-text")
	const text = `"a\u001b[2J\nb%s"`
	s.addNode(t, "scan-text-1", exitsWith(2, strings.ReplaceAll(`{"gates": [{"name": TEXT, "state": "closed"}], "probes": [{"name": TEXT, "status": "fail", "findings": [
		{"reason": TEXT, "severity": "fail", "subject": TEXT, "message": TEXT, "remedy": TEXT, "part": {"serial": TEXT}}]}]}`, "TEXT", text)))
	s.addNode(t, "scan-text-2", exitsWith(1, "a\x1b[2J\nb%s"))
	for _, format := range []string{"", "wide", "json"} {
		stdout, _ := s.streams(t, 2, "", s.scan("--output="+format)...)
		assert.Contains(t, stdout, "b%s")
		assert.NotContains(t, stdout, "\x1b")
		assert.NotContains(t, stdout, "\nb")
	}
}

func TestScanSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	s := newScanSite(t, "scan-refused")
	s.addNode(t, "scan-refused", passes)
	admin := user(cluster.Kubeconfig)
	for want, args := range map[string][]string{
		"either name the nodes":  {"scan-refused"},
		"--selector is empty":    {"-l", ""},
		"--image is empty":       {"--image="},
		"no node matches":        {"-l", "site=nowhere"},
		"--parallel must be":     {"--parallel=0"},
		"--timeout must be":      {"--timeout=0"},
		"no such file":           {"--config=/no/such/file"},
		`no namespace "nowhere"`: {"-n", "nowhere"},
		"must not have leading":  {"--image= nodefit"},
	} {
		assert.Contains(t, admin.fails(t, s.scan(args...)...), want)
	}
	assert.Contains(t, viewer.fails(t, s.scan()...), `in the namespace "scan-refused" you may not: create pods, delete pods, get pods/log.`)
	assert.Contains(t, s.fails(t, "scan", "-n", s.name, "scan-refused"), "pass it as --image")
	assert.Empty(t, s.created(t, 0))

	_, err := cluster.Kubectl(t.Context(), "label", "namespace", s.name, "pod-security.kubernetes.io/enforce=baseline")
	require.NoError(t, err)
	s.scanUntil(t, `the namespace "scan-refused" does not allow privileged pods`, s.scan()...)
}

func TestScanTakesItsImageFromTheReleaseOrFromATrustedAgent(t *testing.T) {
	s := newScanSite(t, "scan-image")
	s.addNode(t, "scan-image", passes)
	admin := user(cluster.Kubeconfig)
	install := func(namespace, image string) {
		apply(t, fmt.Sprintf(`apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nodefit, namespace: %s, labels: {app.kubernetes.io/name: nodefit}}
spec:
  selector: {matchLabels: {app: nodefit}}
  template:
    metadata: {labels: {app: nodefit}}
    spec: {imagePullSecrets: [{name: agents}], containers: [{name: nodefit, image: %q}]}
`, namespace, image))
		t.Cleanup(func() {
			assert.NoError(t, cluster.Client.AppsV1().DaemonSets(namespace).Delete(context.Background(), "nodefit", metav1.DeleteOptions{}))
		})
	}
	scans := 0
	pulls := func(cmd *exec.Cmd) string {
		startCommand(t, cmd).exits(t, 0)
		scans++
		spec := s.created(t, scans)[scans-1].Spec
		return fmt.Sprint(spec.Containers[0].Image, " ", spec.ImagePullSecrets)
	}
	scan := func(more ...string) *exec.Cmd {
		return admin.command(t.Context(), append([]string{"scan", "-n", s.name}, more...)...)
	}

	install("kube-system", "example.com/system:1")
	assert.Equal(t, "example.com/system:1 []", pulls(scan()), "a Secret of another namespace is of no use")
	install(s.name, "example.com/own:1")
	assert.Equal(t, "example.com/own:1 [{agents}]", pulls(scan()))
	assert.Equal(t, "example.com/mine:1 [{a} {b}]", pulls(scan("--image=example.com/mine:1", "--image-pull-secret=a,b")))

	apply(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: kube-system}}")
	got, _ := document[scanReport](t, admin, 3, "", "scan", "--timeout=1s")
	assert.Equal(t, "kube-system example.com/system:1", got.Namespace+" "+got.Image, "with no -n it joins the agent")

	release := scan()
	release.Path = filepath.Join(t.TempDir(), "kubectl-nodefit")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-tags", lab.BuildTags, "-o", release.Path,
		"-ldflags=-s -w -X nodefit.io/nodefit/internal/version.image=example.com/release:1", "../../cmd/kubectl-nodefit").CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, "example.com/release:1 []", pulls(release))

	_, err = cluster.Kubectl(t.Context(), "label", "--namespace=kube-system", "daemonset/nodefit", "app.kubernetes.io/name-")
	require.NoError(t, err)
	assert.Contains(t, admin.fails(t, "scan"), `The DaemonSet scan-image/nodefit runs "example.com/own:1"; if you trust that, pass -n scan-image.`)
}
