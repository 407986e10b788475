package cni

import (
	"net/http"

	"nodefit.io/nodefit/probes"
)

// multusSocket is the name of the socket in Multus's daemonSocketDir.
const multusSocket = "multus.sock"

// traits are what a config does not say about a plugin.
type traits struct {
	// product is the value of the feature network.cni, where it is not the plugin's type.
	product string
	// runsIPAM says that the plugin runs the program that its ipam.type names.
	// Others may read that key themselves, or leave it to their daemon.
	runsIPAM bool
	// ipam and delegate are the programs that it runs unless the config names others.
	ipam, delegate string
	// wraps marks a plugin that only passes the work on.
	wraps bool

	agent agentSettings
	// olderAgent is where earlier releases of the daemon listen.
	olderAgent agentSettings
	header     http.Header
	// notReady replaces agentNotReady for a daemon that a later ruleset added.
	notReady *probes.Reason
}

var plugins = map[string]traits{
	"bridge":      {runsIPAM: true},
	"host-device": {runsIPAM: true},
	"ipvlan":      {runsIPAM: true},
	"macvlan":     {runsIPAM: true},
	"ptp":         {runsIPAM: true},
	"sriov":       {runsIPAM: true},
	"vlan":        {runsIPAM: true},

	"multus": {wraps: true},
	"multus-shim": {
		wraps: true, product: "multus", notReady: multusNotReady,
		agent: agentSettings{Connect: "/run/multus/" + multusSocket, DaemonSets: []string{"kube-multus-ds", "multus", "rke2-multus"}},
	},

	"antrea": {
		agent: agentSettings{Connect: "/run/antrea/cni.sock", DaemonSets: []string{"antrea-agent"}},
	},
	"aws-cni": {
		product: "aws-vpc",
		agent:   agentSettings{GRPC: "/run/aws-node/ipamd.sock", DaemonSets: []string{"aws-node"}},
		// Before v1.23.0.
		olderAgent: agentSettings{GRPC: "127.0.0.1:50051"},
	},
	"azure-vnet": {product: "azure"},
	"calico": {
		runsIPAM: true,
		agent:    agentSettings{HTTP: "http://127.0.0.1:9099/readiness", DaemonSets: []string{"calico-node", "canal", "rke2-canal"}},
	},
	"cilium-cni": {
		product: "cilium",
		agent:   agentSettings{HTTP: "http://127.0.0.1:9879/healthz", DaemonSets: []string{"cilium", "anetd"}},
		// An outage of the API server is not a fault of every node.
		header: http.Header{"Brief": {"true"}, "Require-K8s-Connectivity": {"false"}},
	},
	"flannel": {
		runsIPAM: true, ipam: "host-local", delegate: "bridge",
		agent: agentSettings{File: "/run/flannel/subnet.env", DaemonSets: []string{"kube-flannel-ds", "kube-flannel"}},
	},
	"kube-ovn": {
		agent: agentSettings{Connect: "/run/openvswitch/kube-ovn-daemon.sock", DaemonSets: []string{"kube-ovn-cni"}},
	},
	"ovn-k8s-cni-overlay": {
		product: "ovn-kubernetes",
		agent:   agentSettings{Connect: "/run/ovn-kubernetes/cni/ovn-cni-server.sock", DaemonSets: []string{"ovnkube-node"}},
	},
	"weave-net": {product: "weave"},
}
