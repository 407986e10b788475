package cni

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

func multusNode(keys string) tree {
	return kubeletRoot.With(bins("multus-shim"), tree{netD + "00-multus.conf": `{"type": "multus-shim"` + keys + `}`})
}

func TestMultusIsAskedWhereItsConfigSays(t *testing.T) {
	for dir, keys := range map[string]string{
		"run/multus/":        "",
		"run/multus/socket/": `, "daemonSocketDir": "/run/multus/socket"`,
	} {
		t.Run(dir, func(t *testing.T) {
			root := probetest.New(t, multusNode(keys).With(tree{dir: ""})).Dir
			h, err := host.Live(root)
			require.NoError(t, err)
			t.Chdir(root) // keeps the socket's address short
			p := New(probes.Env{Host: h}, Config{})
			down := func() bool {
				res, err := p.Check(t.Context(), probes.Request{})
				require.NoError(t, err)
				for _, f := range res.Findings {
					if f.Reason == multusNotReady {
						return true
					}
				}
				return false
			}

			socket := serve(t, dir+"multus.sock", healthpb.HealthCheckResponse_SERVING)
			assert.False(t, down())
			require.NoError(t, socket.Close())
			assert.True(t, down())
			assert.True(t, p.(*probe).awaitingAgent.Load(), "a change of its pod wakes the probe")
		})
	}
}

func TestMultusFailsFromRuleset2UnlessTheUserNamedIt(t *testing.T) {
	files := multusNode("").With(tree{"answers/cni/multus-shim.json": `{"value": {"health": "silent", "problem": "why"}}`})
	agent := probetest.Start(t, Definition, "", files)
	agent.Cluster = &cluster{pods: []probes.Pod{{Namespace: "kube-system", DaemonSet: "kube-multus-ds"}}}
	got := agent.Check()
	assert.Equal(t, probetest.Fail, got.Status)
	assert.Equal(t, []string{"MultusNotReady multus-shim"}, got.Problems())
	agent.UseRuleset(1)
	assert.Equal(t, probetest.Warn, agent.Check().Status)

	agent = probetest.Start(t, Definition, "agents: {multus-shim: {connect: /run/multus/multus.sock}}", files)
	agent.UseRuleset(1)
	got = agent.Check()
	assert.Equal(t, probetest.Fail, got.Status)
	assert.Equal(t, []string{"AgentNotReady multus-shim"}, got.Problems())
}
