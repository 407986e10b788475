package kubelet

// Runtime says where a distribution keeps the container runtime's things, and
// what runs the kubelet. Lists are candidates, in order.
type Runtime struct {
	Sockets       []string
	CNIConfigDirs []string
	CNIBinDirs    []string
	// KubeletUnits are systemd units. Several distributions embed the kubelet in their own.
	KubeletUnits []string
	// Units gives the systemd unit behind each socket that has one of its own.
	Units map[string]string
}

var standardRuntime = Runtime{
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
}

var runtimes = map[string]Runtime{
	"k3s": {
		Sockets:       []string{"/run/k3s/containerd/containerd.sock", "/run/k3s/cri-dockerd/cri-dockerd.sock"},
		CNIConfigDirs: []string{"/var/lib/rancher/k3s/agent/etc/cni/net.d", "/etc/cni/net.d"},
		CNIBinDirs:    []string{"/var/lib/rancher/k3s/data/cni", "/var/lib/rancher/k3s/data/current/bin", "/opt/cni/bin"},
		KubeletUnits:  []string{"k3s", "k3s-agent"},
	},
	"rke2": {
		Sockets:       []string{"/run/k3s/containerd/containerd.sock"},
		CNIConfigDirs: []string{"/etc/cni/net.d"},
		CNIBinDirs:    []string{"/opt/cni/bin"},
		KubeletUnits:  []string{"rke2-server", "rke2-agent"},
	},
	"k0s": {
		Sockets:       []string{"/run/k0s/containerd.sock"},
		CNIConfigDirs: []string{"/etc/cni/net.d"},
		CNIBinDirs:    []string{"/opt/cni/bin"},
		KubeletUnits:  []string{"k0sworker", "k0scontroller"},
	},
	"microk8s": {
		Sockets:       []string{"/var/snap/microk8s/common/run/containerd.sock"},
		CNIConfigDirs: []string{"/var/snap/microk8s/current/args/cni-network"},
		CNIBinDirs:    []string{"/var/snap/microk8s/current/opt/cni/bin"},
		KubeletUnits:  []string{"snap.microk8s.daemon-kubelite"},
		Units:         map[string]string{"/var/snap/microk8s/common/run/containerd.sock": "snap.microk8s.daemon-containerd"},
	},
}

// Runtime returns the layout's container runtime.
func (l Layout) Runtime() Runtime {
	if r, ok := runtimes[l.Name]; ok {
		return r
	}
	return standardRuntime
}
