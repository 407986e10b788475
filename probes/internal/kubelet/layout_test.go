package kubelet_test

import (
	"cmp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/internal/kubelet"
	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

func TestFindingTheDistribution(t *testing.T) {
	const usualRoot = "/var/lib/kubelet"
	var (
		k3sRuns  = files{"run/k3s/containerd/containerd.sock": "", "var/lib/kubelet/": ""}
		k0sRuns  = files{"run/k0s/containerd.sock": ""}
		movedK3s = k3sRuns.With(files{"data/k/agent/": ""})
	)
	for name, tt := range map[string]struct {
		files                   files
		name, root, runtimeRoot string
		absent, cniMoved        bool
	}{
		"no kubelet": {name: "standard", runtimeRoot: "/var/lib/containerd", absent: true},
		"kubeadm, with Rancher's agent": {
			files: files{"var/lib/kubelet/": "", "etc/rancher/agent/": ""}, name: "standard", runtimeRoot: "/var/lib/containerd",
		},
		"k3s": {
			files: k3sRuns.With(files{"var/lib/rancher/k3s/agent/": ""}), name: "k3s", runtimeRoot: "/var/lib/rancher/k3s/agent/containerd",
		},
		"k3s moved by its installer's unit": {
			files: movedK3s.With(files{"etc/systemd/system/k3s.service": "ExecStart=/usr/local/bin/k3s \\\n    server \\\n\t'--data-dir' \\\n\t'/data/k' \\\n\n"}),
			name:  "k3s", runtimeRoot: "/data/k/agent/containerd",
		},
		"k3s moved by the short flag, on OpenRC": {
			files: movedK3s.With(files{"etc/init.d/k3s-agent": "command_args=\"agent \\\n\t'-d' \\\n\t'/data/k/' \\\n >>/var/log/k3s.log\"\n"}),
			name:  "k3s", runtimeRoot: "/data/k/agent/containerd",
		},
		"k3s moved by its variable": {
			files: movedK3s.With(files{"etc/systemd/system/k3s.service.env": "K3S_DATA_DIR='/data/k'\n"}), name: "k3s", runtimeRoot: "/data/k/agent/containerd",
		},
		"k3s moved by a config saved on Windows, with the old folder left": {
			files: movedK3s.With(files{"etc/rancher/k3s/config.yaml": "\ufeffdata-dir: \"/data/k\"\r\n", "var/lib/rancher/k3s/agent/": ""}),
			name:  "k3s", runtimeRoot: "/data/k/agent/containerd",
		},
		"k3s moved, with a runtime of the host's": {
			files: files{"etc/rancher/k3s/config.yaml.d/1.yaml": "data-dir: /data/k", "data/k/agent/": "", "var/lib/kubelet/": ""},
			name:  "k3s", runtimeRoot: "/data/k/agent/containerd",
		},
		"k3s moved by hand": {files: movedK3s, name: "k3s", runtimeRoot: "/var/lib/rancher/k3s/agent/containerd", cniMoved: true},
		"k3s whose unit tests another folder": {
			files: k3sRuns.With(files{"etc/systemd/system/k3s.service": "ExecStartPre=test -d /mnt", "var/lib/rancher/k3s/agent/": ""}),
			name:  "k3s", runtimeRoot: "/var/lib/rancher/k3s/agent/containerd",
		},
		"RKE2 moved by its config": {
			files: movedK3s.With(files{"etc/rancher/rke2/config.yaml": "data-dir: /data/k"}), name: "rke2", runtimeRoot: "/data/k/agent/containerd",
		},
		"RKE2 moved by hand": {files: movedK3s.With(files{"etc/rancher/rke2/": ""}), name: "rke2", runtimeRoot: "/var/lib/rancher/rke2/agent/containerd"},
		"k0s": {
			files: k0sRuns.With(files{"var/lib/k0s/kubelet/": ""}), name: "k0s", root: "/var/lib/k0s/kubelet", runtimeRoot: "/var/lib/k0s/containerd",
		},
		"k0s with the kubelet's root moved": {
			files: k0sRuns.With(files{"etc/systemd/system/k0sworker.service": "ExecStart=k0s worker --kubelet-root-dir=/srv/kubelet", "srv/kubelet/": ""}),
			name:  "k0s", root: "/srv/kubelet", runtimeRoot: "/var/lib/k0s/containerd",
		},
		"k0s with its data moved": {
			files: k0sRuns.With(files{"etc/systemd/system/k0scontroller.service": "ExecStart=k0s controller --data-dir=/srv --single=true", "srv/kubelet/": ""}),
			name:  "k0s", root: "/srv/kubelet", runtimeRoot: "/srv/containerd",
		},
		"k0s moved by hand, after k3s": {
			files: k0sRuns.With(files{"var/lib/rancher/k3s/agent/": ""}), name: "k0s", runtimeRoot: "/var/lib/k0s/containerd",
		},
		"a k0s controller that is no worker": {
			files: files{"run/k0s/status.sock": "", "var/lib/k0s/pki/": ""}, name: "standard", runtimeRoot: "/var/lib/containerd", absent: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			layout, installed := kubelet.Find(probetest.New(t, tt.files).Env().Host, "")
			assert.NoError(t, layout.Err)
			assert.Equal(t, tt.name, layout.Name)
			assert.Equal(t, cmp.Or(tt.root, usualRoot), layout.Root)
			assert.Equal(t, tt.runtimeRoot, layout.RuntimeRoots[0])
			assert.Equal(t, tt.cniMoved, layout.Runtime.CNIDirsMoved)
			assert.Equal(t, !tt.absent, installed)
		})
	}
}

func TestASearchThatFailsDoesNotSayThatThereIsNoKubelet(t *testing.T) {
	layout, installed := kubelet.Find(probetest.New(t, files{"var/snap": "-> snap"}).Env().Host, "")
	assert.ErrorIs(t, layout.Err, syscall.ELOOP)
	assert.True(t, installed)
}
