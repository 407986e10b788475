package compat

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

var generate = flag.Bool("generate", false, "make "+firstReleaseData+" again, by running the first release")

// TestGenerate has the first release make every file of its test data, except
// the configs that are its input. Boot ids and times differ from run to run.
func TestGenerate(t *testing.T) {
	if !*generate {
		return // not a skip, which CI would count as a failure
	}
	first := lab.FirstRelease(t)
	t.Run("configs", func(t *testing.T) { generateConfigs(t, first) })
	t.Run("reasons", func(t *testing.T) { write(t, releasedReasons, run(t, buildInside(t, first, "printreasons"))) })
	t.Run("names", func(t *testing.T) {
		names := runIn(t, first.Source, buildInside(t, first, "listnames"), first.Agent, first.Plugin)
		write(t, releasedNames, names)
	})
	t.Run("nodes", func(t *testing.T) {
		c := newCluster(t)
		for name, sample := range sampleNodes {
			t.Run(name, func(t *testing.T) { generateNode(t, c, first, name, sample) })
		}
		t.Run("maintenance", func(t *testing.T) { generateMaintenance(t, c, first) })
	})
}

// buildInside compiles one of this package's programs with a release's code in place of today's.
func buildInside(t *testing.T, release lab.Release, program string) (binary string) {
	t.Helper()
	pkg := filepath.Join("test", "compat", program)
	files, err := filepath.Glob(filepath.Join(checkout(t), pkg, "*.go"))
	require.NoError(t, err)
	added := map[string]string{}
	for _, file := range files {
		added[filepath.Join(release.Source, pkg, filepath.Base(file))] = file
	}
	dir := t.TempDir()
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, program)
	write(t, overlay, encode(t, map[string]any{"Replace": added}))
	runIn(t, release.Source, "go", "build", "-overlay", overlay, "-o", binary, "./"+pkg)
	return binary
}

func generateConfigs(t *testing.T, first lab.Release) {
	write(t, filepath.Join(firstReleaseData, "configs", "default.yaml"), run(t, first.Agent, "config", "default"))
	printConfig := buildInside(t, first, "printconfig")
	for _, config := range samples(t, "configs/*.yaml") {
		run(t, first.Agent, "config", "validate", config)
		// A line for each gate and probe is both short and easy to read.
		lines := strings.NewReplacer(`},`, "},\n", `"Gates":[`, "\n\"Gates\":[\n", `"Probes":{`, "\n\"Probes\":{\n")
		write(t, meaningOf(config), []byte(lines.Replace(string(run(t, printConfig, config)))))
	}
}

func generateNode(t *testing.T, c *lab.Cluster, first lab.Release, name string, sample sampleNode) {
	addNode(t, c, nil)
	host := sample.host(t)
	agent := c.NewAgent(t, lab.AgentOptions{Node: nodeName, Host: host, Config: sample.config, Binary: first.Agent})
	sample.live(t, c, agent)
	require.NoError(t, agent.Stop())

	node, err := c.GetNode(t.Context(), nodeName)
	require.NoError(t, err)
	state := read(t, filepath.Join(agent.StateDir, "state.json"))
	config, capture := nodeFile(name, "config.yaml"), nodeFile(name, "capture.tar.gz")
	write(t, config, []byte(sample.config))
	write(t, nodeFile(name, "state.json"), state)
	write(t, nodeFile(name, "annotation.json"), []byte(node.Annotations["nodefit.io/state"]))

	// A replayed host's clocks stand still while no agent runs, so move them on to just after the stop.
	stopped := parse[struct {
		Verdicts struct{ Uptime time.Duration }
	}](t, state).Verdicts.Uptime
	require.NoError(t, host.Write("proc/uptime", fmt.Sprintf("%.0f.00 0.00\n", stopped.Seconds()+5)))
	edit(t, host, "capture.json", "T12:00:00Z", "T12:01:00Z")

	require.NoError(t, os.RemoveAll(capture))
	run(t, first.Agent, "capture", capture, "--replay", host.Dir, "--config", config)
	write(t, nodeFile(name, "report.json"), compact(t, check(t, first.Agent, capture, "--config", config)))
	write(t, nodeFile(name, "report-no-config.json"), compact(t, check(t, first.Agent, capture)))
}

func compact(t *testing.T, document []byte) []byte {
	var out bytes.Buffer
	require.NoError(t, json.Compact(&out, document))
	return out.Bytes()
}

func generateMaintenance(t *testing.T, c *lab.Cluster, first lab.Release) {
	addNode(t, c, nil)
	require.NoError(t, c.KubeletReports(t.Context(), nodeName, "00000000-0000-4000-8000-000000000001", corev1.ConditionTrue, ""))
	run(t, first.Plugin, "--kubeconfig", c.Kubeconfig, "maintain", nodeName, "--reason", "replace DIMM_A1")
	node, err := c.GetNode(t.Context(), nodeName)
	require.NoError(t, err)
	write(t, maintenanceSample, []byte(node.Annotations[maintenanceKey]))
}
