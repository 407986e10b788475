package kubelet_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/internal/kubelet"
	"nodefit.io/nodefit/probes/probetest"
)

func TestEndpoints(t *testing.T) {
	for name, tt := range map[string]struct{ config, flags, socket, healthz string }{
		"defaults":        {healthz: "http://127.0.0.1:10248/healthz"},
		"switched off":    {config: "healthzPort: 0"},
		"off by flag":     {config: "healthzPort: 9", flags: "--healthz-port=0"},
		"every address":   {config: "healthzBindAddress: 0.0.0.0\nhealthzPort: 9", healthz: "http://127.0.0.1:9/healthz"},
		"an IPv6 address": {flags: "--healthz-bind-address ::1", healthz: "http://[::1]:10248/healthz"},
		"a flag outranks the file": {
			config: "healthzPort: 0\ncontainerRuntimeEndpoint: unix:///run/containerd/containerd.sock",
			flags:  "--container-runtime-endpoint=unix:///var/run/crio/crio.sock", socket: "/run/crio/crio.sock",
		},
		"a runtime over TCP": {config: "healthzPort: 0\ncontainerRuntimeEndpoint: tcp://localhost:3735"},
	} {
		t.Run(name, func(t *testing.T) {
			h := probetest.New(t, probetest.Files{
				"var/lib/kubelet/config.yaml":       "kind: KubeletConfiguration\n" + tt.config,
				"var/lib/kubelet/kubeadm-flags.env": `KUBELET_KUBEADM_ARGS="` + tt.flags + `"`,
			}).Env().Host
			layout, _ := kubelet.Find(h, "")
			s, _, err := layout.Settings(h)
			require.NoError(t, err)
			assert.Equal(t, tt.socket, s.RuntimeSocket())
			assert.Equal(t, tt.healthz, s.Healthz())
		})
	}
}
