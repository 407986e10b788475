package kubelet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/host"
)

const (
	kubeadmConfig = "var/lib/kubelet/config.yaml"
	configHeader  = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
)

func settingsOf(t *testing.T, files map[string]string) (Settings, bool, error) {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		name = filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	h, err := host.Replay(root)
	require.NoError(t, err)
	layout, _ := Find(h, "")
	return layout.Settings(h)
}

func TestSettingsAreMergedAsTheKubeletDoes(t *testing.T) {
	const k3s = "var/lib/rancher/k3s/agent/etc/kubelet.conf.d/"
	for name, tc := range map[string]struct {
		files         map[string]string
		missing       bool
		policy, limit string
	}{
		"no kubelet":            {missing: true},
		"a file being written":  {files: map[string]string{kubeadmConfig: ""}, missing: true},
		"only a kubeconfig":     {files: map[string]string{"etc/kubernetes/kubelet.conf": "kind: Config\nusers: []\n"}, missing: true},
		"a file with no policy": {files: map[string]string{kubeadmConfig: configHeader}},
		"EKS's JSON and its drop-in": {
			files: map[string]string{
				"etc/kubernetes/kubelet/config.json":                   `{"kind":"KubeletConfiguration","topologyManagerPolicyOptions":{"max-allowable-numa-nodes":"16"}}`,
				"etc/kubernetes/kubelet/config.json.d/40-nodeadm.conf": `{"topologyManagerPolicy":"restricted","topologyManagerPolicyOptions":{"prefer-closest-numa-nodes":"true"}}`,
			},
			policy: "restricted", limit: "16",
		},
		"the last drop-in wins, and only .conf counts": {
			files: map[string]string{
				k3s + "00-k3s-defaults.conf": configHeader,
				k3s + "10-numa.conf":         "topologyManagerPolicy: restricted",
				k3s + "20-numa.conf":         "topologyManagerPolicy: best-effort",
				k3s + "30-numa.conf.bak":     "topologyManagerPolicy: none",
			},
			policy: "best-effort",
		},
		"flags win": {
			files: map[string]string{
				kubeadmConfig: configHeader + "topologyManagerPolicy: restricted",
				"etc/default/kubelet": `KUBELET_EXTRA_ARGS="--topology-manager-policy single-numa-node --topology-manager-policy-options=max-allowable-numa-nodes=34"` +
					"\n#KUBELET_EXTRA_ARGS=--topology-manager-policy=none\n",
			},
			policy: "single-numa-node", limit: "34",
		},
		"flags in a unit and its drop-in": {
			files: map[string]string{
				kubeadmConfig:                                       configHeader,
				"etc/systemd/system/kubelet.service":                "[Service]\nExecStart=/usr/bin/kubelet \\\n  --topology-manager-policy=restricted \\\n  --v=2\n",
				"etc/systemd/system/kubelet.service.d/20-numa.conf": `Environment="ARGS=--topology-manager-policy=${POLICY} --topology-manager-policy-options=max-allowable-numa-nodes=16"`,
			},
			policy: "restricted", limit: "16",
		},
		"k3s's kubelet-arg": {
			files: map[string]string{
				k3s + "00-k3s-defaults.conf":            configHeader,
				"etc/rancher/k3s/config.yaml.d/50.yaml": "token: hunter2\nkubelet-arg:\n  - topology-manager-policy=best-effort\n",
				"etc/systemd/system/k3s.service":        "ExecStart=k3s server \\\n\t'--kubelet-arg=topology-manager-policy-options=max-allowable-numa-nodes=12' \\\n",
			},
			policy: "best-effort", limit: "12",
		},
		"a flag and its value on two lines": {
			files:  map[string]string{"etc/systemd/system/kubelet.service": "ExecStart=kubelet \\\r\n --topology-manager-policy \\\r\n restricted\r\n"},
			policy: "restricted",
		},
		"Bottlerocket": {
			files:  map[string]string{"etc/kubernetes/kubelet/config": "---\n" + configHeader + "topologyManagerPolicy: restricted"},
			policy: "restricted",
		},
		"AKS with a custom kubelet config": {
			files: map[string]string{
				"etc/default/kubelet":            "KUBELET_FLAGS=--address=0.0.0.0 --max-pods=110\n",
				"etc/default/kubeletconfig.json": `{"kind": "KubeletConfiguration", "topologyManagerPolicy": "best-effort"}`,
			},
			policy: "best-effort",
		},
		"OpenShift's drop-in": {
			files: map[string]string{
				"etc/kubernetes/kubelet.conf":               configHeader,
				"etc/openshift/kubelet.conf.d/50-numa.conf": "topologyManagerPolicy: single-numa-node",
			},
			policy: "single-numa-node",
		},
		"flags alone": {
			files:  map[string]string{"etc/default/kubelet": "KUBELET_FLAGS=--topology-manager-policy=best-effort --v=2"},
			policy: "best-effort",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, found, err := settingsOf(t, tc.files)
			require.NoError(t, err)
			assert.Equal(t, !tc.missing, found)
			assert.Equal(t, tc.policy, s.TopologyManagerPolicy)
			assert.Equal(t, tc.limit, s.TopologyManagerPolicyOptions["max-allowable-numa-nodes"])
		})
	}
}

func TestAnInvalidFileIsNamedAndNotQuoted(t *testing.T) {
	_, _, err := settingsOf(t, map[string]string{kubeadmConfig: "reservedMemory: hunter2"})
	assert.EqualError(t, err, "/var/lib/kubelet/config.yaml is not a valid kubelet configuration")
}

func TestOnlySettingsAreKept(t *testing.T) {
	assert.Equal(t, "kind: KubeletConfiguration\ntopologyManagerPolicy: restricted\n",
		string(keepSettings([]byte(configHeader+"staticPodURLHeader: {Authorization: [hunter2]}\ntopologyManagerPolicy: restricted"))))
	assert.Equal(t, "kind: Config\n", string(keepSettings([]byte("kind: Config\nusers: [{user: {token: hunter2}}]"))))
	assert.Equal(t, "--topology-manager-policy=restricted\n",
		string(keepFlags([]byte(`ARGS='--manifest-url-header=a:hunter2 --topology-manager-policy="restricted"'`))))
	assert.Empty(t, keepFlags([]byte("ExecStartPre=curl -d hunter2\nARGS=--data-dir\n/hunter2")))
}

// A capture holds the redacted file, and replay redacts it again.
func FuzzRedactionKeepsWhatItKept(f *testing.F) {
	f.Add(configHeader + "memoryManagerPolicy: Static\nreservedMemory: [{numaNode: 1, limits: {memory: 1Gi}}]")
	f.Add(`ARGS="--topology-manager-policy restricted --topology-manager-policy-options=a=1,b=2"`)
	f.Add("--topology-manager-policy")
	f.Fuzz(func(t *testing.T, text string) {
		flags := keepFlags([]byte(text))
		require.Equal(t, string(flags), string(keepFlags(flags)))
		for line := range strings.Lines(string(flags)) {
			name, _, _ := strings.Cut(line, "=")
			require.Contains(t, keptFlags, name)
		}
		new(Settings).mergeFlags(strings.Fields(string(flags)))
		require.NotEmpty(t, keepSettings(keepSettings([]byte(text))))
	})
}
