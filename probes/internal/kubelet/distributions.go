package kubelet

import (
	"cmp"
	"maps"
	"path"
	"slices"
)

const defaultRoot = "/var/lib/kubelet"

// standard is a kubelet that runs by itself, as on kubeadm and the cloud providers' images.
var standard = Layout{
	Name: "standard",
	Root: defaultRoot,
	Configs: []string{
		"/var/lib/kubelet/config.yaml",                // kubeadm
		"/etc/kubernetes/kubelet/config.json",         // EKS
		"/etc/kubernetes/kubelet/kubelet-config.json", // older EKS
		"/etc/kubernetes/kubelet/config",              // Bottlerocket, and so EKS Auto Mode
		"/home/kubernetes/kubelet-config.yaml",        // GKE
		"/etc/default/kubeletconfig.json",             // AKS
		"/etc/kubernetes/kubelet.yaml",                // Talos
		"/etc/kubernetes/kubelet-config.yaml",         // Kubespray
		openShiftConfig,
	},
	RuntimeRoots: []string{"/var/lib/containerd", "/var/lib/containers"},
	ServingCerts: []string{"/etc/kubernetes/certs/kubeletserver.crt"}, // AKS
	Runtime: Runtime{
		// containerd is last because Docker brings one along that the kubelet does not use.
		Sockets: []string{"/run/crio/crio.sock", "/run/cri-dockerd.sock", "/run/containerd/containerd.sock"},
		CNIConfigDirs: []string{
			"/etc/kubernetes/cni/net.d", // OpenShift
			"/etc/cni/net.d",
		},
		CNIBinDirs: []string{
			"/opt/cni/bin",
			"/home/kubernetes/bin", // GKE
			"/var/lib/cni/bin",     // OpenShift
			"/usr/libexec/cni",     // Fedora's packages
			"/usr/lib/cni",         // Debian's
		},
		KubeletUnits: []string{"kubelet"},
		Units: map[string]string{
			"/run/crio/crio.sock":             "crio",
			"/run/cri-dockerd.sock":           "cri-docker",
			"/run/containerd/containerd.sock": "containerd",
		},
	},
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

const (
	// Outside of OpenShift, the file of this name is a kubeconfig.
	openShiftConfig  = "/etc/kubernetes/kubelet.conf"
	openShiftDropIns = "/etc/openshift/kubelet.conf.d"
)

// A distribution brings a kubelet of its own, and keeps its files in folders of its own.
type distribution struct {
	// running are paths that it makes when it starts. No flag moves them, and a reboot removes them.
	running []string
	// sharesRuntime says that another distribution makes the same running paths, so that these
	// alone do not prove this one.
	sharesRuntime bool
	// installed are paths of which one exists where it is, or once was, installed.
	installed []string
	// arguments are the files that may hold its flags and the kubelet's.
	arguments []string
	// dataDir is its data folder unless a flag moves it. holdsCNI says that the CNI's folders are in there.
	dataDir  string
	holdsCNI bool
	layout   func(folders) Layout
}

// folders are those that a distribution's flags can move. kubelet is empty unless a flag names it.
type folders struct{ data, kubelet string }

const k3sContainerd = "/run/k3s/containerd"

var distributions = []distribution{
	{
		running: []string{k3sContainerd}, sharesRuntime: true,
		installed: []string{"/etc/rancher/rke2", "/var/lib/rancher/rke2"},
		arguments: []string{"/etc/rancher/rke2/config.yaml", "/etc/systemd/system/rke2-server.service", "/etc/systemd/system/rke2-agent.service"},
		dataDir:   "/var/lib/rancher/rke2",
		layout:    rke2,
	},
	{
		running:   []string{k3sContainerd, "/run/k3s/cri-dockerd"},
		installed: []string{"/etc/rancher", "/var/lib/rancher/k3s"},
		arguments: []string{
			"/etc/rancher/k3s/config.yaml",
			"/etc/systemd/system/k3s.service.env", "/etc/systemd/system/k3s.service",
			"/etc/systemd/system/k3s-agent.service.env", "/etc/systemd/system/k3s-agent.service",
			"/etc/init.d/k3s", "/etc/init.d/k3s-agent",
		},
		dataDir: "/var/lib/rancher/k3s", holdsCNI: true,
		layout: k3s,
	},
	{
		// A controller that is no worker has /run/k0s too, but neither of these.
		running:   []string{"/run/k0s/containerd.sock", "/run/k0s/kubelet"},
		installed: []string{"/var/lib/k0s"},
		arguments: []string{
			"/etc/systemd/system/k0scontroller.service", "/etc/systemd/system/k0sworker.service",
			"/etc/init.d/k0scontroller", "/etc/init.d/k0sworker",
		},
		dataDir: "/var/lib/k0s",
		layout:  k0s,
	},
	{
		installed: []string{microK8sCurrent},
		arguments: []string{microK8sCurrent + "/args/kubelet"},
		layout:    microK8s,
	},
}

// Units returns the systemd units that run a kubelet or its runtime on any distribution.
func Units() (units []string) {
	runtimes := []Runtime{standard.Runtime}
	for _, d := range distributions {
		runtimes = append(runtimes, d.layout(folders{}).Runtime)
	}
	for _, r := range runtimes {
		units = slices.Concat(units, r.KubeletUnits, slices.Sorted(maps.Values(r.Units)))
	}
	return units
}

// rancher is what k3s and RKE2 have in common.
func rancher(name string, where folders, runtime Runtime) Layout {
	agent := path.Join(where.data, "agent")
	return Layout{
		Name:         name,
		marker:       agent,
		Root:         defaultRoot,
		Configs:      []string{agent + "/etc/kubelet.conf.d/00-" + name + "-defaults.conf"},
		RuntimeRoots: []string{agent + "/containerd"},
		ClientCerts:  []string{agent + "/client-kubelet.crt"},
		ServingCerts: []string{agent + "/serving-kubelet.crt"},
		Runtime:      runtime,
	}
}

func k3s(where folders) Layout {
	return rancher("k3s", where, Runtime{
		Sockets:       []string{k3sContainerd + "/containerd.sock", "/run/k3s/cri-dockerd/cri-dockerd.sock"},
		CNIConfigDirs: []string{path.Join(where.data, "agent/etc/cni/net.d"), "/etc/cni/net.d"},
		CNIBinDirs:    []string{path.Join(where.data, "data/cni"), path.Join(where.data, "data/current/bin"), "/opt/cni/bin"},
		KubeletUnits:  []string{"k3s", "k3s-agent"},
	})
}

func rke2(where folders) Layout {
	return rancher("rke2", where, Runtime{
		Sockets:       []string{k3sContainerd + "/containerd.sock"},
		CNIConfigDirs: []string{"/etc/cni/net.d"},
		CNIBinDirs:    []string{"/opt/cni/bin"},
		KubeletUnits:  []string{"rke2-server", "rke2-agent"},
	})
}

func k0s(where folders) Layout {
	root := cmp.Or(where.kubelet, path.Join(where.data, "kubelet"))
	return Layout{
		Name:         "k0s",
		marker:       root,
		Root:         root,
		Configs:      []string{"/run/k0s/kubelet/config.yaml", path.Join(where.data, "kubelet-config.yaml")},
		RuntimeRoots: []string{path.Join(where.data, "containerd")},
		Runtime: Runtime{
			Sockets:       []string{"/run/k0s/containerd.sock"},
			CNIConfigDirs: []string{"/etc/cni/net.d"},
			CNIBinDirs:    []string{"/opt/cni/bin"},
			KubeletUnits:  []string{"k0sworker", "k0scontroller"},
		},
	}
}

const microK8sCurrent = "/var/snap/microk8s/current"

func microK8s(folders) Layout {
	const common, certificate = "/var/snap/microk8s/common", microK8sCurrent + "/certs/kubelet.crt"
	return Layout{
		Name:         "microk8s",
		marker:       microK8sCurrent,
		Root:         common + "/var/lib/kubelet",
		RuntimeRoots: []string{common + "/var/lib/containerd"},
		ClientCerts:  []string{certificate},
		ServingCerts: []string{certificate},
		Runtime: Runtime{
			Sockets:       []string{common + "/run/containerd.sock"},
			CNIConfigDirs: []string{microK8sCurrent + "/args/cni-network"},
			CNIBinDirs:    []string{microK8sCurrent + "/opt/cni/bin"},
			KubeletUnits:  []string{"snap.microk8s.daemon-kubelite"},
			Units:         map[string]string{common + "/run/containerd.sock": "snap.microk8s.daemon-containerd"},
		},
	}
}
