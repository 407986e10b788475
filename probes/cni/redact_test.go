package cni

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/probetest"
)

func TestRedactKeepsOnlyStructure(t *testing.T) {
	assert.JSONEq(t, `{"name": "k8s", "plugins": [{"type": "calico", "ipam": {"type": "calico-ipam"}}]}`, string(redact([]byte(calico))))
	assert.Equal(t, "\n\n?", string(redact([]byte("{\n\"token\": \"hunter2\",\n\"mtu\": __MTU__\n}"))))
}

func TestAnInvalidConfigIsPointedAtAndNotQuoted(t *testing.T) {
	n := probetest.New(t, kubeletRoot.With(tree{netD + "10.conflist": "{\n\"token\": hunter2\n}"}))
	got := n.Check(New(n.Env(), Config{}))
	assert.Equal(t, "/etc/cni/net.d/10.conflist: line 2 is not valid JSON", got.Findings[0].Message)
}

// A capture holds what redact returns, and a replay redacts that again.
func FuzzConfig(f *testing.F) {
	for _, seed := range []string{
		bridge, calico, "", "{\n\"a\": b}", "null", `{"name": "../..", "cniVersions": ["1.1.0", "x"]}`,
		`{"name": "m", "plugins": [{"Type": "multus", "clusterNetwork": "/etc/cni/net.d/10.conflist", "delegates": [{"plugins": 1}]}]}`,
	} {
		f.Add(seed)
	}
	n := probetest.New(f, kubeletRoot.With(tree{netD: ""}))
	f.Fuzz(func(t *testing.T, config string) {
		kept := redact([]byte(config))
		assert.Equal(t, string(kept), string(redact(kept)))
		if !json.Valid(kept) {
			assert.Equal(t, "?", strings.TrimSpace(string(kept)))
		}
		read := func(data []byte) network {
			assert.NoError(t, os.WriteFile(filepath.Join(n.Dir, netD, "10.conflist"), data, 0o644))
			got, _ := readNetwork(n.Env().Host, netD+"10.conflist")
			return got
		}
		assert.Equal(t, read([]byte(config)), read(kept))
	})
}
