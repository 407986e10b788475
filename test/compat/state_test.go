package compat

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

// resume starts today's agent on a sample's state file. The Node is fresh and
// the kernel log is empty, so the file is all that it can know the past from.
func resume(t *testing.T, c *lab.Cluster, sample string, host *lab.Host) *lab.Agent {
	t.Helper()
	addNode(t, c, nil)
	return startOnSample(t, c, sample, host, justWritten(t, nodeFile(sample, "state.json"), host))
}

// adopt starts today's agent with nothing but a sample's annotation.
func adopt(t *testing.T, c *lab.Cluster, sample string, host *lab.Host) *lab.Agent {
	t.Helper()
	addNode(t, c, map[string]string{stateKey: justWritten(t, nodeFile(sample, "annotation.json"), host)})
	return startOnSample(t, c, sample, host, "")
}

var bootedKey = regexp.MustCompile(`"booted":"[^"]+"`)

// justWritten returns a state file or annotation with its boot time moved to that
// of the host. An agent adds the real time since then to a replayed host's uptime,
// so every timer in a sample would otherwise have run out.
func justWritten(t *testing.T, path string, host *lab.Host) string {
	t.Helper()
	text := string(read(t, path))
	require.Regexp(t, bootedKey, text)
	return bootedKey.ReplaceAllString(text, `"booted":"`+host.Booted().UTC().Format(time.RFC3339)+`"`)
}

func startOnSample(t *testing.T, c *lab.Cluster, sample string, host *lab.Host, state string) *lab.Agent {
	t.Helper()
	require.NoError(t, host.Write("dev/kmsg", ""))
	return c.NewAgent(t, lab.AgentOptions{Node: nodeName, Host: host, Config: string(read(t, nodeFile(sample, "config.yaml"))), State: state})
}

func awaitTaint(t *testing.T, c *lab.Cluster, key string) {
	t.Helper()
	awaitNode(t, c, func(n *corev1.Node) bool { return lab.HasTaint(n, key) })
}

func TestTodaysAgentCarriesOnFromOldState(t *testing.T) {
	c := newCluster(t)
	sources := map[string]func(*testing.T, *lab.Cluster, string, *lab.Host) *lab.Agent{"state file": resume, "annotation": adopt}
	for source, start := range sources {
		t.Run("latches in the "+source+" stand", func(t *testing.T) {
			host := unpackHost(t, "latched")
			require.NoError(t, host.Write(dimm+"dimm_ue_count", "0\n"))
			status := awaitFreshVerdicts(t, c, start(t, c, "latched", host), "kernel", "memory")
			require.Subset(t, status.reasons("kernel"), []string{"HardLockup", "SoftLockup"})
			require.Contains(t, status.reasons("memory"), "UncorrectedMemoryError")
			awaitTaint(t, c, "nodefit.io/system")
			awaitTaint(t, c, "nodefit.io/hardware")
		})
		t.Run("a hold in the "+source+" stands", func(t *testing.T) {
			status := awaitFreshVerdicts(t, c, start(t, c, "flapping", unpackHost(t, "flapping")), "sensor")
			require.Equal(t, []string{"Flapping"}, status.reasons("sensor"))
			awaitTaint(t, c, "nodefit.io/site")
		})
	}

	t.Run("a reboot clears all but the repeat offender", func(t *testing.T) {
		host := unpackHost(t, "latched")
		require.NoError(t, host.Reboot())
		require.NoError(t, host.Write(dimm+"dimm_ue_count", "0\n"))
		status := awaitFreshVerdicts(t, c, resume(t, c, "latched", host), "kernel", "memory")
		assert.Contains(t, status.reasons("kernel"), "HardLockup")
		assert.NotContains(t, status.reasons("kernel"), "SoftLockup")
		assert.NotContains(t, status.reasons("memory"), "UncorrectedMemoryError")
	})

	// The file holds a baseline of 3 and a tally of 3, and the threshold is 10. Without the
	// baseline the first rise would reach it, and without the tally the second would not.
	t.Run("errors are counted on, and not twice", func(t *testing.T) {
		host := unpackHost(t, "latched")
		require.NoError(t, host.Write(dimm+"dimm_ce_count", "9\n"))
		agent := resume(t, c, "latched", host)
		require.NotContains(t, awaitFreshVerdicts(t, c, agent, "memory").reasons("memory"), "CorrectedMemoryErrors")
		require.NoError(t, host.Write(dimm+"dimm_ce_count", "10\n"))
		awaitFreshVerdicts(t, c, agent, "memory") // a check may have been under way
		assert.Contains(t, awaitFreshVerdicts(t, c, agent, "memory").reasons("memory"), "CorrectedMemoryErrors")
	})

	// The first release must find these where it left them after a rollback.
	for _, dir := range samples(t, "nodes/*") {
		sample := filepath.Base(dir)
		t.Run("what the "+sample+" node remembers is saved again", func(t *testing.T) {
			if sample == "inventories" {
				registerCSIDriver(t, c)
			}
			agent := resume(t, c, sample, unpackHost(t, sample))
			awaitFreshVerdicts(t, c, agent)
			require.NoError(t, agent.Stop())
			old, saved := read(t, nodeFile(sample, "state.json")), read(t, filepath.Join(agent.StateDir, "state.json"))
			node, err := c.GetNode(t.Context(), nodeName)
			require.NoError(t, err)
			require.Contains(t, string(saved), string(node.UID), "the agent has saved nothing")
			assertNothingLost(t, remembered(t, old), remembered(t, saved))
		})
	}
}

// remembered returns the parts of a state file that the mere passing of time does not change.
func remembered(t *testing.T, state []byte) []byte {
	t.Helper()
	type probe struct {
		Evidence, Inventory, Features json.RawMessage `json:",omitempty"`
	}
	return encode(t, parse[struct {
		Version  int
		Verdicts struct{ Probes map[string]probe }
	}](t, state))
}
