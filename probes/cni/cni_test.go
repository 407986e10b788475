package cni

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

type tree = probetest.Files

const (
	netD    = "etc/cni/net.d/"
	program = "#!/bin/sh\n"
	bridge  = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "ipam": {"type": "host-local"}}, {"type": "portmap"}]}`
	calico  = `{"name": "k8s", "plugins": [{"type": "calico", "ipam": {"type": "calico-ipam"}, "policy": {"type": "k8s", "k8s_auth_token": "hunter2"}}]}`
)

var kubeletRoot = tree{"var/lib/kubelet/": ""}

func installed(dir string, names ...string) tree {
	files := tree{}
	for _, name := range names {
		files[dir+"/"+name] = program
	}
	return files
}

func bins(names ...string) tree { return installed("opt/cni/bin", names...) }

func runtimeSays(value string) tree { return tree{"answers/cri.json": `{"value": ` + value + `}`} }

var (
	bridgeNode = tree{netD + "10-pods.conflist": bridge}.With(bins("bridge", "host-local", "portmap"))
	calicoNode = tree{netD + "10-calico.conflist": calico}.With(bins("calico", "calico-ipam"))

	crioReady = runtimeSays(`{"reach": "answered", "network": {"ready": true}, "setup": {"name": "cri-o"}}`)
	noRuntime = runtimeSays(`{"reach": "hidden", "problem": "permission denied"}`)
	// containerdReady has folders of its own.
	containerdReady = runtimeSays(`{"reach": "answered", "network": {"ready": true},
		"setup": {"name": "containerd", "cniConfigDir": "/srv/net.d", "cniBinDirs": ["/srv/bin"], "runsLoopback": true}}`)
)

// The folders are only a guess while the runtime cannot be asked, so a fault in them can wait for it.
func TestANewAgentKnowsThatARuntimeWithNoSocketIsRestarting(t *testing.T) {
	node := probetest.New(t, kubeletRoot.With(tree{netD: "", "run/containerd/": ""},
		runtimeSays(`{"reach": "answered", "socket": "/run/containerd/containerd.sock"}`)))
	earlier := node.Check(New(node.Env(), Config{})).Result.Memories

	live, err := host.Live(node.Dir)
	require.NoError(t, err)
	reasons := func(memories probes.Memories) (names []string) {
		res, _ := New(probes.Env{Host: live}, Config{}).Check(t.Context(), probes.Request{Memories: memories})
		for _, f := range res.Findings {
			names = append(names, f.Reason.Name)
		}
		return names
	}
	assert.Contains(t, reasons(nil), "ConfigMissing")
	assert.NotContains(t, reasons(earlier), "ConfigMissing")
}

func TestFilesAndRuntime(t *testing.T) {
	for name, tt := range map[string]struct {
		files           tree
		config          Config
		problems, notes []string
		product         string
		unknown         bool
	}{
		"a whole chain":          {files: bridgeNode, product: "bridge"},
		"no folder":              {problems: []string{"ConfigMissing /etc/cni/net.d"}},
		"only other files":       {files: tree{netD + "calico-kubeconfig": "token: x", netD + "old.conf/": ""}, problems: []string{"ConfigMissing /etc/cni/net.d"}},
		"only loopback":          {files: tree{netD + "99-lo.conf": `{"type": "loopback"}`}, problems: []string{"ConfigMissing /etc/cni/net.d"}},
		"a file being written":   {files: bridgeNode.With(tree{netD + "05-new.conflist": ""}), problems: []string{"ConfigInvalid 05-new.conflist"}},
		"a list in a .conf":      {files: tree{netD + "10-pods.conf": bridge}, problems: []string{"ConfigInvalid 10-pods.conf"}},
		"a list with no plugins": {files: tree{netD + "10-pods.conflist": `{"name": "pods"}`}, problems: []string{"ConfigInvalid 10-pods.conflist"}},
		"a bad later file":       {files: bridgeNode.With(tree{netD + "20-old.conf": "{"}), product: "bridge"},
		"CRI-O skips what it cannot use": {
			files: bridgeNode.With(crioReady, tree{netD + "01-bad.conf": "{", netD + "02-gone.conf": `{"type": "gone"}`}), product: "bridge",
		},
		"broken programs": {
			files:    tree{netD + "10-pods.conflist": bridge, "opt/cni/bin/bridge": "", "opt/cni/bin/portmap": "text"},
			problems: []string{"PluginMissing bridge", "PluginMissing host-local", "PluginMissing portmap"}, product: "bridge",
		},
		"a type that is a path": {
			files:    tree{netD + "10.conf": `{"type": "../bin/ptp"}`}.With(bins("ptp")),
			problems: []string{"PluginMissing ../bin/ptp"}, product: "../bin/ptp",
		},
		"Flannel's unnamed programs": {
			files:    tree{netD + "10.conf": `{"type": "flannel"}`}.With(bins("flannel")),
			problems: []string{"PluginMissing bridge", "PluginMissing host-local"}, product: "flannel",
		},
		"an IPAM that is not a program": {
			files: tree{netD + "10.conf": `{"type": "azure-vnet", "ipam": {"type": "azure-cns"}}`}.With(bins("azure-vnet")), product: "azure",
		},
		"plugins in the network's folder": {
			files:    bridgeNode.With(tree{netD + "pods/a.conf": `{"type": "tuning"}`}),
			problems: []string{"PluginMissing tuning"}, product: "bridge",
		},
		"Multus with delegates": {
			files:    tree{netD + "00.conf": `{"type": "multus", "delegates": [` + calico + `]}`}.With(bins("multus", "calico")),
			problems: []string{"PluginMissing calico-ipam"}, product: "calico",
		},
		"Multus with a path in its pod": {
			files:   calicoNode.With(bins("multus-shim"), tree{netD + "00.conf": `{"type": "multus-shim", "clusterNetwork": "/host/etc/cni/net.d/10-calico.conflist"}`}),
			product: "calico",
		},
		"Multus that names itself": {
			files: bins("multus").With(tree{netD + "00.conf": `{"type": "multus", "clusterNetwork": "/etc/cni/net.d/00.conf"}`}),
		},
		"k3s": {
			files: installed("var/lib/rancher/k3s/data/abc/bin", "bridge", "host-local", "portmap").With(tree{
				"var/lib/rancher/k3s/agent/etc/cni/net.d/10.conflist": bridge, "var/lib/rancher/k3s/data/current": "-> /var/lib/rancher/k3s/data/abc",
			}),
			product: "bridge",
		},
		"GKE": {files: installed("home/kubernetes/bin", "bridge", "host-local", "portmap").With(tree{netD + "10.conflist": bridge}), product: "bridge"},
		"containerd's own folders": {
			files:    calicoNode.With(containerdReady, tree{"srv/net.d/10.conflist": bridge}, installed("srv/bin", "bridge", "host-local", "portmap")),
			problems: []string{"PluginMissing loopback"}, product: "bridge",
		},
		"the user's folders": {
			files:  containerdReady.With(tree{"a/10.conf": `{"type": "ptp"}`}, installed("b", "ptp", "loopback")),
			config: Config{ConfigDir: "/a", BinDirs: []string{"/b"}}, product: "ptp",
		},
		"good files and a runtime that disagrees": {
			files:    bridgeNode.With(runtimeSays(`{"reach": "answered", "network": {"ready": false, "message": "STATUS failed"}}`)),
			problems: []string{"NetworkNotReady runtime"}, product: "bridge",
		},
		"a content runtime outranks a guess at the config": {files: crioReady.With(tree{netD: ""}), notes: []string{"SourceUnreadable config"}},
		"a content runtime outranks a guess at the programs": {
			files: crioReady.With(bins("portmap"), tree{netD + "10.conflist": bridge}), notes: []string{"SourceUnreadable plugins"}, product: "bridge",
		},
		"no socket": {files: bridgeNode.With(noRuntime), notes: []string{"SourceUnreadable runtime"}, product: "bridge"},
		"no socket and an empty folder": {
			files: noRuntime.With(tree{netD: ""}), problems: []string{"ConfigMissing /etc/cni/net.d"}, notes: []string{"SourceUnreadable runtime"},
		},
		"programs not mounted": {
			files: noRuntime.With(tree{netD + "10.conflist": bridge}),
			notes: []string{"SourceUnreadable plugins", "SourceUnreadable runtime"}, product: "bridge",
		},
		"programs linked to what is not mounted": {
			files: bridgeNode.With(noRuntime, tree{"opt/cni/bin/bridge": "-> /nix/store/abc/bin/bridge"}),
			notes: []string{"SourceUnreadable plugins", "SourceUnreadable runtime"}, product: "bridge",
		},
		"a link to a program that is gone": {
			files:    bridgeNode.With(noRuntime, tree{"opt/cni/bin/bridge": "-> cni"}),
			problems: []string{"PluginMissing bridge"}, notes: []string{"SourceUnreadable runtime"}, product: "bridge",
		},
		"k3s in the folder that its config names": {
			files: installed("data/data/cni", "bridge", "host-local", "portmap").With(tree{
				"etc/rancher/k3s/config.yaml": "data-dir: /data", "data/agent/etc/cni/net.d/10.conflist": bridge, netD: "",
			}),
			product: "bridge",
		},
		"k3s in an unknown folder": {
			files: noRuntime.With(tree{"run/k3s/containerd/": "", netD: ""}),
			notes: []string{"SourceUnreadable config", "SourceUnreadable runtime"}, unknown: true,
		},
		"a config that fails to be read": {
			files: crioReady.With(tree{netD + "10.conflist": "-> 10.conflist"}), notes: []string{"SourceUnreadable config"}, unknown: true,
		},
		"a network's folder that fails to be read": {
			files: bridgeNode.With(crioReady, tree{netD + "pods": "-> pods"}), notes: []string{"SourceUnreadable config"}, unknown: true,
		},
		"Multus's network that fails to be read": {
			files:   bins("multus").With(tree{netD + "00.conf": `{"type": "multus", "clusterNetwork": "/run/10.conf"}`, "run/10.conf": "-> 10.conf"}),
			unknown: true,
		},
		"a program that fails to be looked up": {
			files: bridgeNode.With(tree{"opt/cni/bin/bridge": "-> bridge"}), notes: []string{"SourceUnreadable plugins"}, product: "bridge", unknown: true,
		},
		"a distribution that cannot be told": {files: bridgeNode.With(tree{"var/snap": "-> snap"}), product: "bridge", unknown: true},
		"nothing mounted":                    {files: noRuntime, notes: []string{"SourceUnreadable config", "SourceUnreadable runtime"}, unknown: true},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, kubeletRoot.With(tt.files))
			got := n.Check(New(n.Env(), tt.config))
			assert.ElementsMatch(t, tt.problems, got.Problems())
			assert.Subset(t, got.Notes(), tt.notes)
			assert.Len(t, got.Result.Findings, len(tt.problems)+len(tt.notes))
			assert.Equal(t, tt.product, got.Features[feature])
			assert.Equal(t, tt.unknown, got.Status == probetest.Unknown)
		})
	}
}

func TestAMachineWithoutAKubeletHasNoCNI(t *testing.T) {
	n := probetest.New(t, tree{netD + "87-podman.conflist": "{"})
	assert.Equal(t, probetest.Absent, n.Check(New(n.Env(), Config{})).Status)

	for _, named := range []Config{{KubeletRoot: "/typo"}, {ConfigDir: "/etc/cni/net.d"}, {RuntimeSocket: "/run/cri.sock"}} {
		assert.Equal(t, probetest.Fail, n.Check(New(n.Env(), named)).Status, "%+v", named)
	}
}

func TestTheFeatureOutlastsTheConfig(t *testing.T) {
	n := probetest.New(t, kubeletRoot.With(calicoNode))
	p := New(n.Env(), Config{})
	n.Check(p)
	n.Remove(netD + "10-calico.conflist")
	got := n.Check(p)
	assert.Equal(t, probetest.Fail, got.Status)
	assert.Equal(t, "calico", got.Features[feature])
}

type cluster struct {
	probes.Cluster
	pods  []probes.Pod
	err   error
	asked bool
}

func (c *cluster) Pods(context.Context) ([]probes.Pod, error) {
	c.asked = true
	return c.pods, c.err
}

func TestSilenceAloneIsNoFault(t *testing.T) {
	says := func(h health) tree {
		return tree{"answers/cni/calico.json": `{"value": {"health": "` + string(h) + `", "problem": "why"}}`}
	}
	pod := func(ready bool) *cluster {
		return &cluster{pods: []probes.Pod{{DaemonSet: "other", Ready: true}, {Namespace: "calico-system", DaemonSet: "calico-node", Ready: ready}}}
	}
	for name, tt := range map[string]struct {
		health         health
		answeredBefore bool
		cluster        *cluster
		own            *agentSettings
		fails, listed  bool
	}{
		"healthy":                        {health: healthy, cluster: pod(false)},
		"unhealthy":                      {health: unhealthy, cluster: pod(true), fails: true},
		"switched off":                   {health: silent},
		"switched off, pods forbidden":   {health: silent, cluster: &cluster{err: errors.New("forbidden")}, listed: true},
		"switched off, pod named oddly":  {health: silent, cluster: &cluster{}, listed: true},
		"switched off later":             {health: silent, answeredBefore: true, cluster: pod(true), listed: true},
		"still starting":                 {health: silent, cluster: pod(false), fails: true, listed: true},
		"killed":                         {health: silent, answeredBefore: true, fails: true},
		"evicted":                        {health: silent, answeredBefore: true, cluster: &cluster{}, fails: true, listed: true},
		"no longer mounted":              {health: inaccessible, answeredBefore: true},
		"not mounted, pod not Ready":     {health: inaccessible, cluster: pod(false), fails: true, listed: true},
		"the user's endpoint":            {health: silent, own: &agentSettings{File: "/run/up"}, fails: true},
		"switched off by the user":       {health: unhealthy, own: &agentSettings{}},
		"the user's DaemonSet, Ready":    {own: &agentSettings{DaemonSets: []string{"other"}}, cluster: pod(false), listed: true},
		"the user's DaemonSet, not here": {own: &agentSettings{DaemonSets: []string{"absent"}}, cluster: pod(true), fails: true, listed: true},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, kubeletRoot.With(calicoNode, says(healthy)))
			if tt.answeredBefore {
				n.Check(New(n.Env(), Config{}))
				n.Reboot()
			}
			n.Write(says(tt.health))
			if tt.cluster != nil {
				n.Cluster = tt.cluster
			}
			var config Config
			if tt.own != nil {
				config.Agents = map[string]agentSettings{"calico": *tt.own}
			}
			if got := n.Check(New(n.Env(), config)); tt.fails {
				assert.Equal(t, []string{"AgentNotReady calico"}, got.Problems())
			} else {
				assert.Equal(t, probetest.OK, got.Status)
			}
			assert.Equal(t, tt.listed, tt.cluster != nil && tt.cluster.asked, "whether the pods were listed")
		})
	}
}

func TestValidate(t *testing.T) {
	for want, settings := range map[string]interface{ Validate() error }{
		`configDir: "net.d" is not an absolute path`:                      &Config{ConfigDir: "net.d"},
		`binDirs: "bin" is not an absolute path`:                          &Config{BinDirs: []string{"/a", "bin"}},
		`runtimeSocket: "tcp://a:1" is not the absolute path of a socket`: &Config{RuntimeSocket: "tcp://a:1"},
		`http: must be a URL that starts with http:// or https://`:        &agentSettings{HTTP: "localhost:9099"},
		`file: cannot be set together with grpc`:                          &agentSettings{GRPC: "/run/a", File: "/run/b"},
	} {
		assert.EqualError(t, settings.Validate(), want)
	}
	for plugin, traits := range plugins {
		assert.NoError(t, traits.agent.Validate(), plugin)
	}
}
