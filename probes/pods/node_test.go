package pods

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/internal/cri"
	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

const (
	// stuckAfter is the default.
	stuckAfter = 2 * time.Minute
	podsCgroup = "sys/fs/cgroup/kubepods/"
)

var idleNode = files{
	"var/lib/kubelet/":       "",
	"var/log/pods/":          "",
	podsCgroup:               "",
	"answers/cri.json":       `{"value": {"reach": "answered", "runtime": {"ready": true}, "network": {"ready": true}}}`,
	"answers/sandboxes.json": `{}`,
}

// A pod is "namespace/name".
type pod string

func (p pod) uid() string {
	sum := sha256.Sum256([]byte(p))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func (p pod) cgroup() string { return podsCgroup + "besteffort/pod" + p.uid() + "/" }
func (p pod) folder() string { return "var/lib/kubelet/pods/" + p.uid() + "/" }
func (p pod) logs() string {
	return "var/log/pods/" + strings.Replace(string(p), "/", "_", 1) + "_" + p.uid() + "/"
}

// three are pods of unrelated workloads.
var three = []pod{"shop/web-7c5ddbdf54-x2x9q", "shop/db-0", "ci/build-28913400-k7m2p"}

// A node leaves the traces that a kubelet and a runtime do. Its time is virtual, and each step takes a second.
type node struct {
	*probetest.Agent
	t         *testing.T
	sandboxes []cri.Sandbox
}

// onNode runs a test on a node that has no pods.
func onNode(t *testing.T, settings string, test func(*testing.T, *node)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &node{Agent: probetest.Start(t, Definition, settings, idleNode), t: t})
	})
}

// stamp writes files, and gives them the virtual time.
func (n *node) stamp(names ...string) {
	time.Sleep(time.Second)
	for _, name := range names {
		n.Write(files{name: ""})
	}
	for _, name := range names {
		require.NoError(n.t, os.Chtimes(filepath.Join(n.Dir, name), time.Now(), time.Now()))
	}
}

// admit takes pods as far as waiting for their volumes.
func (n *node) admit(pods ...pod) {
	for _, p := range pods {
		n.stamp(p.cgroup(), p.folder()+"volumes/")
	}
}

// ask takes pods as far as waiting for a sandbox.
func (n *node) ask(pods ...pod) {
	for _, p := range pods {
		n.admit(p)
		n.stamp(p.logs())
	}
}

type network bool

const ownNetwork, hostNetwork network = true, false

func (n *node) addSandbox(p pod, net network, ready bool) {
	time.Sleep(time.Second)
	id := fmt.Sprint("sandbox", time.Now().Unix())
	n.Write(files{"answers/sandbox-own-network/" + id + ".json": fmt.Sprintf(`{"value": %t}`, net)})
	n.setSandboxes(append(n.sandboxes, cri.Sandbox{ID: id, PodUID: p.uid(), Ready: ready, Created: time.Now()}))
}

func (n *node) setSandboxes(all []cri.Sandbox) {
	n.sandboxes = all
	data, err := json.Marshal(map[string][]cri.Sandbox{"value": all})
	require.NoError(n.t, err)
	n.Write(files{"answers/sandboxes.json": string(data)})
}

// run gives waiting pods a sandbox and a container.
func (n *node) run(net network, pods ...pod) {
	for _, p := range pods {
		n.addSandbox(p, net, true)
		n.stamp(p.logs(), p.logs()+"main/0.log")
	}
}

func (n *node) start(net network, pods ...pod) {
	n.ask(pods...)
	n.run(net, pods...)
}

func (n *node) stopSandboxes(pods ...pod) {
	for i, s := range n.sandboxes {
		if slices.ContainsFunc(pods, func(p pod) bool { return p.uid() == s.PodUID }) {
			n.sandboxes[i].Ready = false
		}
	}
	n.setSandboxes(n.sandboxes)
}

// finish ends pods as a Job's end. Their sandboxes and logs stay.
func (n *node) finish(pods ...pod) {
	n.stopSandboxes(pods...)
	for _, p := range pods {
		n.Remove(p.cgroup())
	}
}

func (n *node) delete(pods ...pod) {
	for _, p := range pods {
		n.Remove(p.cgroup(), p.logs(), p.folder())
		n.setSandboxes(slices.DeleteFunc(n.sandboxes, func(s cri.Sandbox) bool { return s.PodUID == p.uid() }))
	}
}

// reboot stops the pods, and has the kubelet take them up again.
func (n *node) reboot(pods ...pod) {
	n.finish(pods...)
	time.Sleep(10 * time.Minute)
	n.Reboot()
	n.admit(pods...)
}

// verdict returns the reason of the probe's one finding, or else its status.
func (n *node) verdict() string {
	n.t.Helper()
	got := n.Check()
	require.NoError(n.t, got.Err)
	if len(got.Findings) == 0 {
		return string(got.Status)
	}
	require.Len(n.t, got.Findings, 1)
	return got.Findings[0].Reason
}
