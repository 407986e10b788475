package plugin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/ticket"
	"nodefit.io/nodefit/test/lab"
)

// A retiree is a node, and the folder in which "retire" is run for it.
type retiree struct{ node, dir string }

func memberOf(pool string, f fixture) fixture {
	f.Labels["pool"] = pool
	return f
}

// addRetiree adds a node, and a healthy one named NODE-peer, in a pool of their own.
func addRetiree(t *testing.T, f fixture) retiree {
	t.Helper()
	add(t, memberOf(f.Name, f), memberOf(f.Name, healthy(f.Name+"-peer")))
	return retiree{f.Name, t.TempDir()}
}

func (r retiree) startAs(t *testing.T, u user, args ...string) session {
	t.Helper()
	cmd := u.command(t.Context(), append([]string{"retire", r.node}, args...)...)
	cmd.Dir = r.dir
	return startCommand(t, cmd)
}

func (r retiree) exits(t *testing.T, code int, args ...string) string {
	t.Helper()
	return r.startAs(t, retirer, args...).exits(t, code)
}

func (r retiree) read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	require.NoError(t, err)
	return string(text)
}

func (r retiree) saved(t *testing.T, key string) string {
	t.Helper()
	return jsonField(t, r.read(t, r.node+".retired.json"), key)
}

func (r retiree) isGone(t *testing.T) bool {
	t.Helper()
	_, err := cluster.GetNode(t.Context(), r.node)
	return apierrors.IsNotFound(err)
}

func (r retiree) update(t *testing.T, change func(*corev1.Node)) {
	t.Helper()
	require.NoError(t, cluster.UpdateNode(t.Context(), r.node, change))
}

func hasSlot(t *testing.T, number int) bool {
	t.Helper()
	_, err := cluster.Client.CoordinationV1().Leases("kube-system").Get(t.Context(), fmt.Sprint("nodefit.hardware.", number), metav1.GetOptions{})
	return !apierrors.IsNotFound(err)
}

// viaProxy returns the retirer, whose requests first go to intercept. It returns false to have one refused.
func viaProxy(t *testing.T, intercept func(*http.Request) bool) user {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", string(retirer))
	require.NoError(t, err)
	target, err := url.Parse(config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept(r) {
			proxy.ServeHTTP(w, r)
		} else {
			http.Error(w, "refused by the test", http.StatusBadRequest)
		}
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	kubeconfig := fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL)
	require.NoError(t, os.WriteFile(path, []byte(kubeconfig), 0o600))
	return user(path)
}

// addVolume adds a PersistentVolume for the claim of the same name. spec has its source.
func addVolume(t *testing.T, name, spec string) {
	t.Helper()
	apply(t, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 1Gi},
  accessModes: [ReadWriteOnce], claimRef: {namespace: default, name: %[1]s}, %s}}`, name, spec))
	// No controller here would lift the finalizer that admission has added.
	_, err := cluster.Kubectl(t.Context(), "patch", "persistentvolume", name, "--type=merge", `--patch={"metadata":{"finalizers":null}}`)
	require.NoError(t, err)
	deleteLater(t, cluster.Client.CoreV1().PersistentVolumes().Delete, name)
}

// attachVolume stands in for the attach-detach controller.
func attachVolume(t *testing.T, node, name string) {
	t.Helper()
	addVolume(t, name, "csi: {driver: disks.example.com, volumeHandle: h-"+name+"}")
	apply(t, fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: csi-%s},
  spec: {attacher: disks.example.com, nodeName: %s, source: {persistentVolumeName: %[1]s}}}`, name, node))
	deleteLater(t, cluster.Client.StorageV1().VolumeAttachments().Delete, "csi-"+name)
	require.NoError(t, cluster.UpdateNodeStatus(t.Context(), node, func(n *corev1.Node) {
		n.Status.VolumesAttached = append(n.Status.VolumesAttached, corev1.AttachedVolume{Name: corev1.UniqueVolumeName("kubernetes.io/csi/disks.example.com^h-" + name)})
	}))
}

func claim(name string) corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

const oldHistory = `{"version":1,"entries":[{"time":"2026-01-02T03:04:05Z","kind":"boot","id":"b00t","fromALaterRelease":true}]}`

func withRecords(f fixture) {
	f.summary.Parts = nodeapi.PartList{{Part: nodeapi.Part{Kind: nodeapi.MachineKind, Serial: "SN-1"}}, {Part: nodeapi.Part{Kind: "dimm", Serial: "SN-2"}}}
	f.Annotations, f.Spec.ProviderID = map[string]string{nodeapi.HistoryAnnotation: oldHistory}, "metal://7"
}

func TestRetireSavesRunsDeletesAndFreesTheSlots(t *testing.T) {
	t.Parallel()
	r := addRetiree(t, closed("leased", nodeapi.Enforce, "").with(withRecords))
	uid := getNode(t, r.node).UID
	runPod(t, podOn(r.node, "leased-web", "ReplicaSet"))
	addSlot(t, 701, r.node)
	addSlot(t, 702, "leased-peer")
	apply(t, fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule, metadata: {name: nodefit.leased, labels: {%s: %q}},
  spec: {deviceSelector: {pool: leased}, taint: {key: nodefit.io/gpu, effect: NoSchedule}}}`, nodeapi.SlotNodeLabel, uid))

	var kinds []string
	for line := range strings.Lines(r.exits(t, 0, "--reason=end of lease", "-o", "json", "--run", `cp "$NODE.retired.json" before`)) {
		kinds = append(kinds, strings.Trim(jsonField(t, line, "kind"), `"`))
	}
	assert.Equal(t, "Preflight Cordoned Evicting Evicted Drained Saved CommandStarted NodeDeleted KubeletStillReady SlotsFreed Retired",
		strings.Join(slices.DeleteFunc(kinds, func(kind string) bool { return kind == "Waiting" }), " "))
	assert.True(t, r.isGone(t))
	assert.False(t, hasSlot(t, 701))
	assert.True(t, hasSlot(t, 702))
	_, err := cluster.Client.ResourceV1().DeviceTaintRules().Get(t.Context(), "nodefit.leased", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), "%v", err)

	before := r.read(t, "before")
	for key, want := range map[string]string{
		"version": "1", "uid": `"` + string(uid) + `"`, "providerID": `"metal://7"`, "by": `"rita"`, "reason": `"end of lease"`, "history": oldHistory,
		"labels": `{"kubernetes.io/hostname": "leased", "kubernetes.io/os": "linux", "pool": "leased"}`,
	} {
		assert.JSONEq(t, want, jsonField(t, before, key), key)
	}
	var saved ticket.Ticket
	require.NoError(t, json.Unmarshal([]byte(jsonField(t, before, "ticket")), &saved))
	assert.Equal(t, "SN-1", saved.Machine.Serial)
	assert.Len(t, saved.Parts, 2)
	assert.Len(t, saved.Faults, 1)
	assert.Equal(t, `"retired"`, r.saved(t, "stage"))

	assert.Contains(t, r.exits(t, 0), "leased: retired")
	assert.Contains(t, retiree{"leasde", r.dir}.exits(t, 1, "--reason=x", "--save=leased.retired.json"), `there is no node "leasde"`)
	file := r.read(t, "leased.retired.json")
	assert.Contains(t, retiree{"leased-peer", r.dir}.exits(t, 1, "--reason=x", "--save=leased.retired.json"), "the file of another machine")
	add(t, memberOf("leased", healthy("leased")))
	assert.Contains(t, r.exits(t, 1, "--reason=end of lease"), "is of an earlier Node named leased")
	assert.False(t, getNode(t, r.node).Spec.Unschedulable)
	assert.Equal(t, file, r.read(t, "leased.retired.json"))
}

func TestRetireNamesWhatItRefusesAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := retiree{"only", t.TempDir()}
	add(t, memberOf("only", healthy(r.node)).with(func(f fixture) { f.Labels["node-role.kubernetes.io/master"] = "" }),
		memberOf("only", closed("only-closed", nodeapi.Observe, "")),
		memberOf("only", healthy("only-cordoned")).with(func(f fixture) { f.Spec.Unschedulable = true }))
	pinned := func(operator, node string) string {
		return fmt.Sprintf(", nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: %s, values: [%s]}]}]}}", operator, node)
	}
	addVolume(t, "only-unused", "local: {path: /mnt/a}"+pinned("In", "only"))
	addVolume(t, "only-elsewhere", "local: {path: /mnt/a}"+pinned("In", "only-closed"))
	addVolume(t, "only-not-here", "csi: {driver: disks.example.com, volumeHandle: a}"+pinned("NotIn", "only"))
	attachVolume(t, r.node, "only-logs")
	apply(t, daemonSet("only-shipper", "", "shipper", ""), "daemonset/only-shipper")
	runPod(t, withVolume(podOn(r.node, "only-shipper", "DaemonSet"), claim("only-logs")))
	runPod(t, withVolume(podOn(r.node, "only-cache", "ReplicaSet"), corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}))
	runPod(t, withVolume(podOn(r.node, "only-store", "ReplicaSet"), corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/srv/store"}}))
	addRoom(t, r.node)
	before := getNode(t, r.node)
	accept := []string{"--reason=x", "--allow-last-node", "--allow-control-plane", "--delete-local-data", "--delete-emptydir-data", "--leave-attached=only-logs"}

	golden(t, "retire-preflight", r.startAs(t, viewer, "--dry-run").exits(t, 1))
	r.startAs(t, viewer, append(accept, "--dry-run")...).exits(t, 0)
	assert.Contains(t, r.startAs(t, operator, accept...).exits(t, 1), "refuses: you may not delete nodes")
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "notes"), []byte("{}"), 0o600))
	for flag, message := range map[string]string{
		"--machine-is-off": "the kubelet still reports", "--pool-label=poool": `has no label "poool"`, "--save=no/file": "cannot save no/file",
		"--save=notes": "notes was not saved by retire", "--reason=": "say why", "--run=": "--run is empty",
	} {
		assert.Contains(t, r.exits(t, 1, append(accept, flag)...), message)
	}
	assert.Equal(t, before, getNode(t, r.node))
	assert.NoFileExists(t, filepath.Join(r.dir, "only.retired.json"))

	r.exits(t, 1, append(accept, "--run=false")...)
	r.exits(t, 0, accept...)
	assert.JSONEq(t, `[{"kind": "PersistentVolume", "name": "only-unused", "claim": "default/only-unused", "bound": true},
		{"kind": "emptyDir", "name": "data", "pod": "default/only-cache"}, {"kind": "hostPath", "name": "/srv/store", "pod": "default/only-store"}]`,
		r.saved(t, "localData"), "the second run saw neither pod")
	volume, err := cluster.Client.CoreV1().PersistentVolumes().Get(t.Context(), "only-unused", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Nil(t, volume.DeletionTimestamp)
}

func TestRetireResumesAndRunsASuccessfulCommandOnce(t *testing.T) {
	t.Parallel()
	r := addRetiree(t, healthy("resumed").with(withRecords).with(func(f fixture) { f.Finalizers = []string{"karpenter.sh/termination"} }))
	addSlot(t, 703, r.node)
	wipe := []string{"--reason=x", "--run=echo wipe >> runs", "--delete-timeout=1ms"}

	killed := r.startAs(t, retirer, "--reason=x", "--run=while echo wiping; do sleep 0.1; done") // it ends with its reader
	killed.prints(t, `\| wiping`)
	assert.Contains(t, r.exits(t, 1, wipe...), "belongs to a command of rita that is still running")
	require.NoError(t, syscall.Kill(killed.PID(), syscall.SIGKILL))
	r.update(t, func(n *corev1.Node) { // as an agent on a half-wiped machine might
		n.Annotations[nodeapi.StateAnnotation] = healthy(r.node).annotation(t)
		delete(n.Annotations, nodeapi.HistoryAnnotation)
	})

	assert.Contains(t, r.exits(t, 1, append(wipe, "--take-over")...), "still held by its finalizers: karpenter.sh/termination")
	assert.True(t, hasSlot(t, 703), "the Node is still there")
	elsewhere := retiree{r.node, t.TempDir()}
	assert.Contains(t, elsewhere.exits(t, 1, append(wipe, "--reason=other words")...), "is not run again")
	assert.NoFileExists(t, filepath.Join(elsewhere.dir, "runs"))

	r.update(t, func(n *corev1.Node) { n.Finalizers = nil })
	assert.Contains(t, r.startAs(t, viewer, "--dry-run").exits(t, 0), "would be freed")
	assert.True(t, hasSlot(t, 703))
	assert.Contains(t, r.exits(t, 0, wipe...), "freed its slots: deleted 1 Lease")
	assert.False(t, hasSlot(t, 703))
	assert.Equal(t, "wipe\n", r.read(t, "runs"))
	assert.Contains(t, r.saved(t, "ticket"), "SN-2")
	assert.JSONEq(t, oldHistory, r.saved(t, "history"))
}

func TestRetireTakesANodeThatWasLeftToAPerson(t *testing.T) {
	t.Parallel()
	for name, record := range map[string]fleet.Maintenance{
		"held":      {Phase: fleet.Drained, Owner: fleet.Owner{Kind: fleet.ByCommand, ID: "ended"}},
		"abandoned": {Phase: fleet.Worked, Owner: fleet.Owner{Kind: fleet.ByRepair}, Failure: "it still fails"},
	} {
		// It is alone in its pool, and has never had an agent.
		r, f := retiree{name, t.TempDir()}, memberOf(name, withoutAgent(name))
		record.Reason, f.Spec.Unschedulable = "RMA 17", true
		record.Record(f.Node)
		add(t, f)
		assert.Contains(t, r.exits(t, 0, "--run=echo wiped"), "| wiped", "the earlier work is not this command")
		assert.Equal(t, `"RMA 17"`, r.saved(t, "reason"))
		assert.True(t, r.isGone(t))
	}
}

func TestRetireLooksAtThePoolAgainAfterItsCordon(t *testing.T) {
	t.Parallel()
	r := addRetiree(t, healthy("raced"))
	runPod(t, podOn(r.node, "raced-web", "ReplicaSet"))
	cordonPeer := func(cordoned bool) {
		assert.NoError(t, cluster.UpdateNode(t.Context(), "raced-peer", func(n *corev1.Node) { n.Spec.Unschedulable = cordoned }))
	}
	// The other run cordons its node between this one's preflight and its first write.
	var once sync.Once
	slow := viaProxy(t, func(request *http.Request) bool {
		if request.Method == http.MethodPatch {
			once.Do(func() { cordonPeer(true) })
		}
		return true
	})
	assert.Contains(t, r.startAs(t, slow, "--reason=x").exits(t, 1), "error: raced: the node is the last healthy one of the pool pool=raced")
	assert.False(t, getNode(t, r.node).Spec.Unschedulable)
	assert.Equal(t, []string{"raced-web"}, podsOn(t, r.node))

	cordonPeer(false)
	assert.Contains(t, r.exits(t, 1, "--reason=x", "--run=exit 3"), "exit status 3. The Node is not deleted")
	cordonPeer(true)
	assert.Contains(t, r.exits(t, 1), "refuses: the node is the last healthy one", "its own cordon does not count")
}

func TestRetireRemembersASuccessThatTheNodeMissed(t *testing.T) {
	t.Parallel()
	r := addRetiree(t, healthy("cut-off"))
	wipe := []string{"--reason=x", "--run=echo wipe >> runs", "--take-over"}
	untilWiped := viaProxy(t, func(*http.Request) bool {
		_, err := os.Stat(filepath.Join(r.dir, "runs"))
		return err != nil
	})
	r.startAs(t, untilWiped, wipe...).exits(t, 1)
	r.exits(t, 0, wipe...)
	assert.Equal(t, "wipe\n", r.read(t, "runs"))
}

func TestRetireFinishesIfTheCloudDeletesTheNodeDuringTheCommand(t *testing.T) {
	t.Parallel()
	for slot, code := range map[int]int{704: 0, 705: 1} {
		r := addRetiree(t, healthy(fmt.Sprint("ended-", code)))
		addSlot(t, slot, r.node)
		args := []string{"--reason=x", fmt.Sprint("--run=until [ -e ended ]; do echo ending; sleep 0.1; done; exit ", code)}
		run := r.startAs(t, retirer, args...)
		run.prints(t, `\| ending`)
		require.NoError(t, cluster.Client.CoreV1().Nodes().Delete(t.Context(), r.node, metav1.DeleteOptions{}))
		require.NoError(t, os.WriteFile(filepath.Join(r.dir, "ended"), nil, 0o600))
		run.exits(t, code)
		if code != 0 {
			assert.Contains(t, r.exits(t, 1, args...), "does not show that the command succeeded")
		}
		assert.False(t, hasSlot(t, slot))
	}
}

func TestRetireForcesADeadMachineOnlyWhenTold(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	r := addRetiree(t, healthy("burnt"))
	pod := withVolume(podOn(r.node, "burnt-db", "StatefulSet"), claim("burnt-data"))
	pod.Spec.TerminationGracePeriodSeconds = new(int64(30))
	runPod(t, pod)
	attachVolume(t, r.node, "burnt-data")
	require.NoError(t, cluster.KubeletReports(ctx, r.node, "", corev1.ConditionUnknown, ""))
	isOutOfService := func(n *corev1.Node) bool { return lab.HasTaint(n, corev1.TaintNodeOutOfService) }

	assert.Regexp(t, `error: burnt: not drained after .* run this again with --machine-is-off`, r.exits(t, 1, "--reason=fire", "--timeout=1ms"))
	assert.False(t, isOutOfService(getNode(t, r.node)))

	// The test stands in for the controllers that act on the taint.
	run := r.startAs(t, retirer, "--machine-is-off")
	awaitNode(t, r.node, isOutOfService)
	require.NoError(t, cluster.Client.CoreV1().Pods("default").Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)))
	run.prints(t, "waiting for volumes to detach: burnt-data\n")
	require.NoError(t, syscall.Kill(run.PID(), syscall.SIGINT))
	run.exits(t, 1)

	require.NoError(t, cluster.Client.StorageV1().VolumeAttachments().Delete(ctx, "csi-burnt-data", metav1.DeleteOptions{}))
	assert.Contains(t, r.exits(t, 1, "--machine-is-off", "--volume-timeout=1ms"), "still attached: burnt-data.", "the Node's status still has it")
	run = r.startAs(t, retirer, "--machine-is-off")
	run.prints(t, "waiting for volumes to detach")
	require.NoError(t, cluster.UpdateNodeStatus(ctx, r.node, func(n *corev1.Node) { n.Status.VolumesAttached = nil }))
	assert.NotContains(t, run.exits(t, 0), "still Ready")
	assert.True(t, r.isGone(t))
}
