package features

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/labels"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

const prefix = "declared.feature.node.kubernetes.io/"

var update = flag.Bool("update", false, "rewrite the golden labels")

var machines = map[string]hosts.Spec{"nvidia": hosts.NVIDIA(), "amd": hosts.AMD(), "storage": hosts.Storage(), "vm": hosts.SmallVM()}

type report struct {
	Probes []struct {
		Name, Status string
		Findings     []struct{ Reason, Subject, Message string }
	}
	Labels map[string]string
}

// nodefit runs the real binary. Any Nagios status will do.
func nodefit(t *testing.T, args ...string) []byte {
	t.Helper()
	binary, err := lab.Build(t.Context(), "./cmd/nodefit")
	require.NoError(t, err)
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if code := cmd.ProcessState.ExitCode(); args[0] != "check" || code < 0 || code > 3 {
		require.NoError(t, err, stderr.String())
	}
	return out
}

func check(t *testing.T, args ...string) (r report) {
	t.Helper()
	require.NoError(t, json.Unmarshal(nodefit(t, append([]string{"check", "-o", "json"}, args...)...), &r))
	return r
}

func layOut(t *testing.T, spec hosts.Spec) (dir string) {
	dir = t.TempDir()
	require.NoError(t, spec.Write(dir))
	return dir
}

// listing writes the labels under our prefix as a golden file has them.
func listing(all map[string]string) (text string) {
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if name, ours := strings.CutPrefix(key, prefix); ours {
			text += fmt.Sprintf("%s=%s\n", name, all[key])
		}
	}
	return text
}

func golden(t *testing.T, machine string) string {
	want, err := os.ReadFile(filepath.Join("testdata", machine+".labels"))
	require.NoError(t, err)
	return string(want)
}

func assertHealthy(t *testing.T, r report) {
	t.Helper()
	for _, p := range r.Probes {
		assert.Contains(t, []string{"ok", "absent"}, p.Status, "%+v", p)
		for _, f := range p.Findings {
			assert.NotEqual(t, "SourceUnreadable", f.Reason, "%+v", p)
		}
	}
}

func TestEachHostIsHealthyAndHasItsGoldenLabels(t *testing.T) {
	for name, spec := range machines {
		t.Run(name, func(t *testing.T) {
			r := check(t, "--replay", layOut(t, spec))
			assertHealthy(t, r)
			if *update {
				require.NoError(t, os.WriteFile(filepath.Join("testdata", name+".labels"), []byte(listing(r.Labels)), 0o644))
			}
			assert.Equal(t, golden(t, name), listing(r.Labels))

			for key, value := range r.Labels {
				term, known := labels.Lookup(strings.TrimPrefix(key, prefix))
				assert.True(t, known, "%s is not in the vocabulary", key)
				form := map[labels.Type]string{labels.Boolean: `^true$`, labels.Integer: `^[1-9][0-9]*$`, labels.Text: `^[a-z0-9._-]+$`}[term.Type]
				assert.Regexp(t, form, value, key)
			}
		})
	}
}

func TestTheBenchmarksHostIsHealthyAtTenTimesTheDevices(t *testing.T) {
	spec := hosts.Large().Times(10)
	spec.Veths = 10 // they cost only time to lay out
	r := check(t, "--replay", layOut(t, spec))
	assertHealthy(t, r)
	for key, want := range map[string]string{"gpu.count": "80", "storage.nvme-count": "240", "numa.nodes": "8", "cpu.cores": "192"} {
		assert.Equal(t, want, r.Labels[prefix+key], key)
	}
}

func TestFeatureFilesAreOptInAndFeedClasses(t *testing.T) {
	dir := layOut(t, hosts.SmallVM())
	require.NoError(t, (&lab.Host{Dir: dir}).WriteAll(map[string]string{
		"etc/kubernetes/node-feature-discovery/features.d/vendor": "fpga.example.com/model=U250\nnodefit.io/gate.gpu=open\n",
		"config.yaml": "labels:\n  prefix: example.com/\n  exclude: ['*.*-*', cpu.*, kernel.*, memory.*, n*, os.*, platform.*]\n" +
			"  featureFiles: {enabled: true}\n  classes: {fpga: 'fpga.example.com/model, cpu.avx2'}\n",
	}))
	assert.NotContains(t, check(t, "--replay", dir).Labels, "fpga.example.com/model")

	r := check(t, "--replay", dir, "--config", filepath.Join(dir, "config.yaml"))
	assert.Equal(t, map[string]string{"fpga.example.com/model": "U250", "example.com/class.fpga": "true"}, r.Labels)
	assert.Contains(t, fmt.Sprint(r.Probes), "line 2: labels under nodefit.io are reserved")
}
