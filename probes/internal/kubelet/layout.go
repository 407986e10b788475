// Package kubelet finds the kubelet's files, wherever a distribution keeps them.
package kubelet

import (
	"path"
	"slices"

	"nodefit.io/nodefit/probes/host"
)

// A Layout says where one distribution keeps things. Lists are candidates, in order.
type Layout struct {
	Name string
	// Root is the kubelet's root folder.
	Root string
	// Configs are the kubelet's configuration file.
	Configs []string
	// RuntimeRoots are the container runtime's data folder.
	RuntimeRoots []string
	// arguments are the files that may hold the kubelet's flags, and later ones override
	// earlier ones. Any may have drop-ins.
	arguments []string
	// marker is a path that exists only on this distribution.
	marker string
}

const defaultRoot = "/var/lib/kubelet"

var standard = Layout{
	Name: "standard",
	Root: defaultRoot,
	Configs: []string{
		"/var/lib/kubelet/config.yaml",                // kubeadm
		"/etc/kubernetes/kubelet/config.json",         // EKS
		"/etc/kubernetes/kubelet/kubelet-config.json", // older EKS
		"/home/kubernetes/kubelet-config.yaml",        // GKE
		"/etc/kubernetes/kubelet.yaml",                // Talos
		"/etc/kubernetes/kubelet-config.yaml",         // Kubespray
		"/etc/kubernetes/kubelet.conf",                // OpenShift; elsewhere this is a kubeconfig
	},
	RuntimeRoots: []string{"/var/lib/containerd", "/var/lib/containers"},
	arguments: []string{
		"/usr/lib/systemd/system/kubelet.service",
		"/etc/systemd/system/kubelet.service",
		"/var/lib/kubelet/kubeadm-flags.env",
		"/etc/kubernetes/kubelet.env", // Kubespray
		"/etc/default/kubelet",
		"/etc/sysconfig/kubelet",
		"/etc/eks/kubelet/environment",
	},
}

var distributions = []Layout{
	rancher("rke2"),
	rancher("k3s"),
	{
		Name:         "k0s",
		marker:       "/var/lib/k0s/kubelet",
		Root:         "/var/lib/k0s/kubelet",
		Configs:      []string{"/run/k0s/kubelet/config.yaml", "/var/lib/k0s/kubelet-config.yaml"},
		RuntimeRoots: []string{"/var/lib/k0s/containerd"},
		arguments:    []string{"/etc/systemd/system/k0scontroller.service", "/etc/systemd/system/k0sworker.service"},
	},
	{
		Name:         "microk8s",
		marker:       "/var/snap/microk8s/current",
		Root:         "/var/snap/microk8s/common/var/lib/kubelet",
		RuntimeRoots: []string{"/var/snap/microk8s/common/var/lib/containerd"},
		arguments:    []string{"/var/snap/microk8s/current/args/kubelet"},
	},
}

func rancher(name string) Layout {
	agent := path.Join("/var/lib/rancher", name, "agent")
	return Layout{
		Name:         name,
		marker:       agent,
		Root:         defaultRoot,
		Configs:      []string{agent + "/etc/kubelet.conf.d/00-" + name + "-defaults.conf"},
		RuntimeRoots: []string{agent + "/containerd"},
		arguments: []string{
			"/etc/rancher/" + name + "/config.yaml",
			"/etc/systemd/system/" + name + ".service",
			"/etc/systemd/system/" + name + "-agent.service",
		},
	}
}

// Find returns the host's layout, and whether it may have a kubelet. A root that
// is not empty is the user's setting. It replaces the layout's own, and says that
// there is a kubelet, so that a typo or a missing mount cannot switch probes off.
func Find(h *host.Host, root string) (layout Layout, installed bool) {
	layout = standard
	if i := slices.IndexFunc(distributions, func(l Layout) bool { return h.Exists(l.marker) }); i >= 0 {
		layout = distributions[i]
	}
	if root != "" {
		layout.Root = root
	}
	return layout, root != "" || !h.Missing(layout.Root)
}
