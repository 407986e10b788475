package plugin

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

func configFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nodefit.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text+"\n"), 0o644))
	return path
}

// A previewedPool is a part of the JSON of "doctor --config".
type previewedPool struct {
	Pool                                     string
	NewlyFailing, AlreadyFailing, Recovering []string
	Failures                                 []struct{ Probe, Reason string }
	Untold                                   []struct{ What string }
}

func previewPools(t *testing.T, selector, path string) []previewedPool {
	t.Helper()
	output, _ := viewer.command(t.Context(), "doctor", "--config", path, "-l", selector, "-o", "json").Output() // it exits 1 if a node would fail
	var report struct {
		Preview struct{ Pools []previewedPool }
	}
	require.NoError(t, json.Unmarshal(output, &report))
	return report.Preview.Pools
}

// failingReasons lists the failures, as "probe reason", among those that a report has.
func failingReasons(probes []nodeapi.Probe) (reasons []string) {
	for _, p := range probes {
		for _, f := range p.Findings {
			if f.Severity == "fail" {
				reasons = append(reasons, p.Name+" "+f.Reason)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(reasons)))
}

// expecting writes a config that expects a machine, with more or fewer of everything.
func expecting(s hosts.Spec, more int) string {
	drivers := []string{s.CSIDriver, "ebs.csi.aws.com"}[:1+min(more, 1)]
	drivers = slices.DeleteFunc(drivers, func(name string) bool { return name == "" })
	n := func(have int) int { return max(0, have+more) }
	return fmt.Sprintf(`damping: {failAfter: 0s}
probes:
  gpu: {expect: {count: %d}}
  infiniband: {expect: {activePorts: %d}}
  bond: {expect: {members: {bond0: %d}}}
  csi: {expect: {drivers: [%s]}}
  memory: {expect: {gib: %d}}
  nvme: {expect: {count: %d}}
  numa: {expect: {nodes: %d, cpus: %d}}`,
		n(s.GPUs), n(s.RDMAAdapters), n(2), strings.Join(drivers, ", "), s.MemoryGiB+more*s.MemoryGiB/8, n(s.Drives), n(s.NUMANodes), n(s.CPUs))
}

func TestThePreviewOfExpectAgreesWithTheProbes(t *testing.T) {
	t.Parallel()
	const selector = "test=expect"
	agentBinary, err := lab.Build(t.Context(), "./cmd/nodefit")
	require.NoError(t, err)
	machines := map[string]hosts.Spec{"expect-nvidia": hosts.NVIDIA(), "expect-storage": hosts.Storage(), "expect-vm": hosts.SmallVM()}
	apply(t, `{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: expect-storage}, spec: {drivers: [{name: topolvm.io, nodeID: a}]}}`, "csinode/expect-storage")
	agents := map[string]*lab.Agent{}
	for name, spec := range machines {
		node := lab.Node(name, map[string]string{"test": "expect", "pool": name})
		node.Status.Capacity[corev1.ResourceCPU] = *resource.NewQuantity(int64(spec.CPUs), resource.DecimalSI)
		agents[name] = startAgent(t, node, spec, "mode: observe")
	}
	// judgedByProbes runs the probes themselves on a node's host.
	judgedByProbes := func(node, path string) []string {
		output, _ := exec.CommandContext(t.Context(), agentBinary, "check", "--replay", agents[node].Host.Dir, "--config", path, "-o", "json").Output()
		var report struct{ Probes []nodeapi.Probe }
		require.NoError(t, json.Unmarshal(output, &report))
		return failingReasons(report.Probes)
	}
	// compare previews a file, and returns what was untold.
	compare := func(text string) (untold []string) {
		path := configFile(t, text)
		pools := previewPools(t, selector, path)
		require.Len(t, pools, len(machines))
		for _, pool := range pools {
			want := judgedByProbes(pool.Pool, path)
			for _, u := range pool.Untold {
				untold = append(untold, pool.Pool+" "+u.What)
				want = slices.DeleteFunc(want, func(failure string) bool { return strings.Fields(failure)[0] == strings.Split(u.What, ".")[1] })
			}
			var got []string
			for _, f := range pool.Failures {
				got = append(got, f.Probe+" "+f.Reason)
			}
			assert.ElementsMatch(t, want, slices.Compact(slices.Sorted(slices.Values(got))), "%s under\n%s", pool.Pool, text)
		}
		return untold
	}

	unpublished := []string{"expect-nvidia probes.infiniband.expect.activePorts", "expect-nvidia probes.bond.expect.members"}
	for _, spec := range machines {
		for _, more := range []int{-1, 0, 1} {
			assert.Subset(t, unpublished, compare(expecting(spec, more)))
		}
	}

	// Once every expectation fails, the findings give the counts, and the features may be out of date.
	tooMuch := expecting(hosts.NVIDIA(), 1)
	for name, agent := range agents {
		require.NoError(t, agent.WriteConfig(tooMuch))
		want := judgedByProbes(name, agent.ConfigPath)
		awaitNode(t, name, func(n *corev1.Node) bool {
			summary, _ := nodeapi.ReadSummary(n.Annotations)
			return slices.Equal(want, failingReasons(summary.Probes))
		})
	}
	for _, more := range []int{-1, 0, 1} {
		assert.Empty(t, compare(expecting(hosts.NVIDIA(), more)))
	}
	for _, pool := range previewPools(t, selector, configFile(t, tooMuch)) {
		assert.Equal(t, []string{pool.Pool}, pool.AlreadyFailing)
	}
	for _, pool := range previewPools(t, selector, configFile(t, "mode: observe")) {
		assert.Equal(t, []string{pool.Pool}, pool.Recovering)
	}
}

// inPool is a node of this release on which every probe runs, with some memory.
func inPool(f fixture, pool, gib string) fixture {
	f.Labels["pool"], f.summary.Ruleset = pool, 1
	for _, d := range config.Builtins() {
		if _, ok := f.summary.Probe(d.Name); !ok {
			f.summary.Probes = append(f.summary.Probes, nodeapi.Probe{Name: d.Name, Status: nodeapi.Absent})
		}
	}
	f.probe("memory").Features = map[string]string{"memory.gib": gib}
	return f
}

func TestDoctorPreviewsAConfigByPool(t *testing.T) {
	add(t, inPool(healthy("db-1"), "db", "512"), inPool(healthy("db-2"), "db", "384"), inPool(closed("db-3", nodeapi.Enforce, ""), "db", "512"),
		inPool(healthy("web-1"), "web", "64"), inPool(healthy("web-2"), "web", "64"))
	const forDB = "mode: enforce\noverrides: [{nodeSelector: {pool: db}, probes: {memory: {expect: {gib: %d}}}}]\n"
	assert.Contains(t, viewer.succeeds(t, "doctor", "--config", configFile(t, fmt.Sprintf(forDB, 384))), "the file is safe to roll out")

	add(t, withoutAgent("no-agent"), inPool(healthy("web-silent"), "web", "64").lastHeartbeat(time.Hour),
		inPool(healthy("web-old"), "web", "64").with(func(f fixture) { f.summary.Ruleset = 0 }),
		inPool(healthy("web-stale"), "web", "64").with(func(f fixture) {
			f.Status.Conditions = append(f.Status.Conditions, corev1.NodeCondition{Type: "nodefit.io/NVMeReady", Status: corev1.ConditionFalse, Reason: "ControllerDead"})
		}))
	apply(t, daemonSet("flannel", "", "flannel", "tolerations: [{key: readiness.k8s.io/nodefit-network, operator: Exists}, {key: nodefit.io/network, operator: Exists}], "+
		"volumes: [{name: conf, hostPath: {path: /etc/cni/net.d}}]"), "daemonset/flannel")
	path := configFile(t, fmt.Sprintf(forDB, 512)+"ruleset: 2\ntaints: {failedPrefix: example.com/}\nprobes: {nvme: {warnWearPercent: 50}}")
	golden(t, "preview", viewer.fails(t, "doctor", "--config", path))
	output, _, _ := strings.Cut(viewer.fails(t, "doctor", "--config", path, "-l", "pool=db", "-o", "json"), "error: ")
	golden(t, "preview-json", output)
}

func TestThePreviewOfManyPoolsIsShort(t *testing.T) {
	for i := range 25 {
		add(t, inPool(healthy(fmt.Sprint("node-", i)), fmt.Sprint("pool-", i), "64"))
	}
	path := configFile(t, "probes: {memory: {expect: {gib: 128}}}")
	assert.Equal(t, 2, strings.Count(viewer.fails(t, "doctor", "--config", path), "and 5 more rows"))
	assert.Equal(t, 25, strings.Count(viewer.fails(t, "doctor", "--config", path, "-o", "wide"), "MemoryBelowExpected"))
}

func TestDoctorRefusesAConfigInTheAgentsWords(t *testing.T) {
	t.Parallel()
	agentBinary, err := lab.Build(t.Context(), "./cmd/nodefit")
	require.NoError(t, err)
	for _, path := range []string{
		configFile(t, "mode: enforce\nprobes: {gpu: {expect: {cuont: 8}}}"),
		configFile(t, "overrides: [{nodeSelector: {pool: a}, mode: enfroce}]"),
		configFile(t, strings.Repeat("#", 2<<20)),
		configFile(t, "# nodefit: begin\nmode: enforce"),
		filepath.Join(t.TempDir(), "missing.yaml"),
	} {
		refusal, err := exec.CommandContext(t.Context(), agentBinary, "config", "validate", path).CombinedOutput()
		require.Error(t, err)
		assert.Equal(t, "error: "+strings.TrimPrefix(string(refusal), "nodefit: "), viewer.fails(t, "doctor", "--config", path))
	}
	assert.Contains(t, viewer.fails(t, "doctor", "--config", configFile(t, "")), "the file is empty")
	assert.Contains(t, viewer.fails(t, "doctor", "--config", ""), "needs the name of a file")
}
