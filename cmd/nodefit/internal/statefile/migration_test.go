package statefile

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
)

// withoutMemories returns a state file as the first release would write it back: it drops the field.
func withoutMemories(t *testing.T, data []byte) []byte {
	t.Helper()
	var content Content
	require.NoError(t, json.Unmarshal(data, &content))
	content.Verdicts = content.Verdicts.Rewrite(func(_ string, stored probes.Request) probes.Request { return probes.Request{Known: stored.Known} })
	data, err := json.Marshal(content)
	require.NoError(t, err)
	return data
}

func storedFor(content Content, probe string) (found probes.Request) {
	content.Verdicts.Rewrite(func(name string, stored probes.Request) probes.Request {
		if name == probe {
			found = stored
		}
		return stored
	})
	return found
}

func openWith(t *testing.T, probe, fields string) Content {
	t.Helper()
	_, content, err := Open(folderWith(t, fmt.Sprintf(`{"version": 1, "verdicts": {"probes": {%q: {%s}}}}`, probe, fields)))
	require.NoError(t, err)
	return content
}

// rolledBack returns a probe's inventory as the first release would read it from the file.
func rolledBack(t *testing.T, content Content, probe string) probes.Inventory {
	t.Helper()
	data, err := content.Encode()
	require.NoError(t, err)
	var raw Content
	require.NoError(t, json.Unmarshal(data, &raw))
	return storedFor(raw, probe).Known
}

func TestHistoryMovesFromTheInventoryToMemoriesAndBack(t *testing.T) {
	for _, tt := range []struct {
		probe, kind, list, value string
		lifetime                 probes.Lifetime
	}{
		{"facts", "boot", `["b-1"]`, `"b-1"`, probes.UntilAcknowledged},
		{"facts", "speeds", `["eth0=25000", "eth=1=-1"]`, `{"eth0": 25000, "eth=1": -1}`, probes.UntilAcknowledged},
		{"memory", "mib", `["524288"]`, `524288`, probes.UntilAcknowledged},
		{"gpu", "nvlinks", `["GPU-a=3ffff", "GPU-b=f"]`, `{"GPU-a": 262143, "GPU-b": 15}`, probes.UntilAcknowledged},
		{"gpu", "containedErrors", `["0000:18:00.0"]`, `["0000:18:00.0"]`, probes.ThisBoot},
		{"gpu", "daemons", `["fabricmanager"]`, `["fabricmanager"]`, probes.UntilAcknowledged},
		{"services", "kubelet", `["127.0.0.1:10248"]`, `"127.0.0.1:10248"`, probes.UntilAcknowledged},
		{"services", "runtime", `["/run/crio/crio.sock"]`, `"/run/crio/crio.sock"`, probes.UntilAcknowledged},
		{"cni", "agents", `["calico", "cilium-cni"]`, `["calico", "cilium-cni"]`, probes.UntilAcknowledged},
		{"backup", "log-0a1b2c3d", `["2030-01-01T00:00:00.5Z"]`, `"2030-01-01T00:00:00.5Z"`, probes.ThisBoot},
	} {
		t.Run(tt.probe+" "+tt.kind, func(t *testing.T) {
			inventory := fmt.Sprintf(`{"parts": ["a"], %q: %s}`, tt.kind, tt.list)
			content := openWith(t, tt.probe, `"inventory": `+inventory)
			stored := storedFor(content, tt.probe)
			assert.Equal(t, tt.lifetime, stored.Memories[tt.kind].Lifetime)
			assert.JSONEq(t, tt.value, string(stored.Memories[tt.kind].Value))

			written, err := json.Marshal(rolledBack(t, content, tt.probe))
			require.NoError(t, err)
			assert.JSONEq(t, inventory, string(written))
			assert.Equal(t, probes.Inventory{"parts": {"a"}}, storedFor(content, tt.probe).Known, "the agent's own copy holds only parts")
		})
	}
}

func TestAMemoryOutranksItsCopyInTheInventory(t *testing.T) {
	content := openWith(t, "memory", `"inventory": {"mib": ["1024"]}, "memory": {"mib": {"lifetime": "acknowledgement", "value": 2048}}`)
	assert.Equal(t, probes.Inventory{"mib": {"2048"}}, rolledBack(t, content, "memory"))
}

func TestAnotherProbesKindOfTheSameNameIsLeftAlone(t *testing.T) {
	stored := storedFor(openWith(t, "raid", `"inventory": {"agents": ["a"], "log-files": ["b"]}`), "raid")
	assert.Equal(t, probes.Inventory{"agents": {"a"}, "log-files": {"b"}}, stored.Known)
	assert.Empty(t, stored.Memories)
}
