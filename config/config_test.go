package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

func forNode(t *testing.T, text string, labels map[string]string) *Config {
	t.Helper()
	file, err := Parse([]byte(text))
	require.NoError(t, err)
	c, err := file.For(labels)
	require.NoError(t, err)
	return c
}

func probeOf(c *Config, name string) Probe { return c.Probes[slices.Index(names(c.Probes), name)] }

func gateOf(c *Config, name string) (gate verdict.GatePolicy) {
	for _, g := range c.Policy.Gates {
		if g.Name == name {
			gate = g
		}
	}
	return gate
}

func assertSame(t *testing.T, want, got *Config) {
	t.Helper()
	assert.Equal(t, want.Policy, got.Policy)
	require.Equal(t, names(want.Probes), names(got.Probes))
	for i, p := range want.Probes {
		q := got.Probes[i]
		assert.Equal(t, p.entry.Builder.Settings(), q.entry.Builder.Settings(), p.Name)
		assert.Equal(t, []time.Duration{p.Interval, p.Timeout}, []time.Duration{q.Interval, q.Timeout}, p.Name)
	}
}

func TestTheDefaults(t *testing.T) {
	c := forNode(t, "", nil)
	assert.Equal(t, nodeapi.Observe, c.Policy.Mode)
	gates := map[string][]string{}
	for _, g := range c.Policy.Gates {
		gates[g.Name] = g.Probes
		assert.Equal(t, "NoSchedule 10%", g.Effect+" "+g.Budget.Max.String())
	}
	assert.Equal(t, map[string][]string{
		"gpu": {"gpu"}, "rdma": {"infiniband"}, "network": {"cni", "bond"}, "storage": {"csi"},
		"hardware": {"memory", "nvme", "numa", "pcie"}, "system": {"kubeletcert", "kernel", "services"}, "clock": {"clock"},
	}, gates)
}

func TestThePrintedDefaultsAreTheDefaults(t *testing.T) {
	text, err := Default()
	require.NoError(t, err)
	assertSame(t, forNode(t, "ruleset: latest", nil), forNode(t, text, nil))
	assert.Regexp(t, `(?m)^ruleset: \d+$`, text, "a saved file must not follow later rulesets by itself")
}

func TestAConfigAsPeopleSaveIt(t *testing.T) {
	const plain = "mode: enforce\nprobes:\n  clock:\n    interval: 1m\n  numa:\n    enabled: false\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(plain)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := forNode(t, plain, nil)
	require.Equal(t, time.Minute, probeOf(want, "clock").Interval)
	for name, text := range map[string]string{
		"BOM":            "\ufeff" + plain,
		"CRLF":           strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":         string(wide),
		"document marks": "---\n" + plain + "---\n",
		"JSON":           `{"mode":"enforce","probes":{"clock":{"interval":"60s"},"numa":{"enabled":false}}}`,
		"JSON with tabs": "\ufeff{\r\n\t\"mode\": \"enforce\",\r\n\t\"probes\": {\r\n\t\t\"clock\": {\"interval\": \"1m\"},\r\n\t\t\"numa\": {\"enabled\": false}\r\n\t}\r\n}\r\n",
		"quoted and off": strings.Replace(plain, "false", `"off"`, 1),
		"empty sections": plain + "  gpu:\ngates:\noverrides:\n",
		"anchors":        "mode: enforce\nprobes:\n  nvme: &often {interval: 1m}\n  clock: {<<: *often}\n  numa: {enabled: no}\n",
	} {
		t.Run(name, func(t *testing.T) { assertSame(t, want, forNode(t, text, nil)) })
	}
	for _, text := range []string{"# only a comment\n", "\ufeff", "\n\n", "---\n", "{}", "null"} {
		assertSame(t, forNode(t, "", nil), forNode(t, text, nil))
	}
}

func TestEachMistakeGetsOneMessageWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"mode: enforce\ndampnig: {}":                                             `line 2: dampnig: unknown key; did you mean "damping"?`,
		"probes:\n  clock:\n    failoffset: 1s":                                  `line 3: probes.clock.failoffset: unknown key; did you mean "failOffset"?`,
		"probes:\n  gpus: {}":                                                    `line 2: probes.gpus: unknown probe; did you mean "gpu"?`,
		"damping:\n  failAfter: 30":                                              `line 2: damping.failAfter: 30 has no unit: write 30s for seconds, or use ms, m, h or d`,
		"damping:\n  failAfter: -3s":                                             `line 2: damping.failAfter: "-3s" is not a duration such as 30s, 15m or 2h`,
		"mode:\u00a0enforce\nheartbeat: 1h":                                      `line 1: holds a no-break space, as text from a web page may; YAML needs a plain one`,
		"overrides:\n- nodeSelector: {pool: a|b}":                                `line 2: overrides[0].nodeSelector.pool: "a|b" is not a label value`,
		"custom:\n  x: {pod: {namespace: n, selector: {app: a b}}}":              `line 2: custom.x.pod.selector: "app=a b" is not a label, so no pod could pass`,
		"damping:\n\tfailAfter: 30s":                                             `line 2: indented with a tab; YAML needs spaces`,
		"damping:\n  failAfter: 30s\n\trecoverAfter: 1m":                         `line 3: indented with a tab; YAML needs spaces`,
		"damping:\n  flap: {holdAt: .nan}":                                       `line 2: damping.flap.holdAt: expected a number, not ".nan"`,
		"damping:\n  flap:\n    holdAt: 1":                                       `line 3: damping.flap.holdAt: must be more than releaseAt (1)`,
		"gates:\n  x:\n    probes:\n    - gpu\n    - memroy":                     `line 5: gates.x.probes[1]: no probe is called "memroy"; did you mean "memory"?`,
		"gates:\n  x: {probes: gpu}":                                             `line 2: gates.x.probes: expected a list such as [a, b], not "gpu"`,
		"gates:\n  netwerk: {maxTainted: 3}":                                     `line 2: gates.netwerk: a new gate needs probes or conditions; did you mean "network"?`,
		"gates:\n  Big_Gate: {probes: [gpu]}":                                    `line 2: gates.Big_Gate: a name is up to 40 lower-case letters, digits and dashes`,
		"gates:\n  gpu: {conditions: [Foo=Maybe]}":                               `line 2: gates.gpu.conditions[0]: status: "Maybe" is not one of ["True" "False"]`,
		"mode: enforcing":                                                        `line 1: mode: "enforcing" is not one of ["observe" "enforce"]`,
		"mode: observe\n\nmode: enforce":                                         `line 3: mode: already set on line 1`,
		"mode: observe\n---\nmode: enforce":                                      `line 3: a second document starts here; the file must hold one`,
		"probes:\n  gpu: false":                                                  `line 2: probes.gpu: expected keys and values, not "false"`,
		"probes:\n  gpu: {expect: {count: 7.5}}":                                 `line 2: probes.gpu.expect.count: expected a whole number, not "7.5"`,
		"probes:\n  gpu: {interval: 0s}":                                         `line 2: probes.gpu.interval: must be 100ms or more`,
		"probes:\n  numa: {severities: {CPUOfline: fail}}":                       `line 2: probes.numa.severities.CPUOfline: this probe has no such reason; did you mean "CPUOffline"?`,
		"\"mod\\e\": observe":                                                    `line 1: mod\x1b: unknown key; the nearest is "mode"`,
		"overrides:\n- mode: enforce":                                            `line 2: overrides[0]: needs a nodeSelector with at least one label`,
		"overrides:\n- nodeSelector: {a: b}\n  mdoe: x":                          `line 3: overrides[0].mdoe: unknown key; did you mean "mode"?`,
		"overrides:\n- nodeSelector: {a: b}\n  gates:\n    gpu: {maxTainted: 9}": `line 4: overrides[0].gates.gpu.maxTainted: cannot be set in an override, since all agents must agree on a budget`,
		"overrides:\n- nodeSelector: {a: b}\n  gates:\n    gpu: {maxDamaged: 9}": `line 4: overrides[0].gates.gpu.maxDamaged: cannot be set in an override, since all agents must agree on a budget`,
		"overrides:\n- nodeSelector: {a: b}\n  pools: {label: rack}":             `line 3: overrides[0].pools: cannot be set in an override, since all agents must agree on a budget`,
		"a: &a [*a]": `line 1: the file nests or repeats itself too much`,
	} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, want, "%q", text)
	}
}

func TestAFileOverOneMiBIsRefusedUnread(t *testing.T) {
	_, err := Load("/dev/zero")
	assert.EqualError(t, err, "/dev/zero is larger than 1 MiB, the most that a config may be")

	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("#", maxSize)), 0o600))
	_, err = Load(path)
	assert.NoError(t, err)
}

func TestOverridesMergeInOrder(t *testing.T) {
	const text = `
damping: {failAfter: 10s}
probes:
  clock: {interval: 7s, damping: {recoverAfter: 5m}}
overrides:
- nodeSelector: {pool: gpu}
  mode: enforce
  damping: {failAfter: 20s}
  probes: {clock: {timeout: 3s}, bond: {enabled: false}}
- nodeSelector: {pool: gpu, canary: "true"}
  mode: observe
`
	base := forNode(t, text, map[string]string{"canary": "true"})
	assert.Equal(t, 10*time.Second, probeOf(base, "clock").entry.Policy.Damping.FailAfter)

	gpu := forNode(t, text, map[string]string{"pool": "gpu"})
	clock := probeOf(gpu, "clock")
	assert.Equal(t, nodeapi.Enforce, gpu.Policy.Mode)
	assert.Equal(t, []time.Duration{7 * time.Second, 3 * time.Second, 20 * time.Second, 5 * time.Minute},
		[]time.Duration{clock.Interval, clock.Timeout, clock.entry.Policy.Damping.FailAfter, clock.entry.Policy.Damping.RecoverAfter})
	assert.Equal(t, []string{"cni"}, gateOf(gpu, "network").Probes, "a probe that is switched off is in no gate")
	assert.True(t, clock.BuildsLike(probeOf(base, "clock")))

	assert.Equal(t, nodeapi.Observe, forNode(t, text, map[string]string{"pool": "gpu", "canary": "true"}).Policy.Mode)
}

func TestGatesMergeOverTheDefaults(t *testing.T) {
	c := forNode(t, `
gates:
  gpu: {maxTainted: 2, poolLabel: pool, lifecycle: startup}
  clock: {enabled: false}
  npd: {conditions: [SensorUp, KernelDeadlock=False, {type: Other, status: false}]}
`, nil)
	gpu := gateOf(c, "gpu")
	assert.Equal(t, []string{"gpu"}, gpu.Probes)
	assert.True(t, gpu.StartupOnly)
	assert.Equal(t, verdict.Budget{Max: nodeapi.Limit{N: 2}, PoolLabel: "pool"}, gpu.Budget)
	assert.Zero(t, gateOf(c, "clock"))
	assert.Equal(t, []verdict.RequiredCondition{
		{Type: "SensorUp", Status: "True"}, {Type: "KernelDeadlock", Status: "False"}, {Type: "Other", Status: "False"},
	}, gateOf(c, "npd").Conditions)
}

func FuzzParse(f *testing.F) {
	defaults, err := Default()
	require.NoError(f, err)
	for _, seed := range []string{defaults, "a: &a [*a]", "? [a]\n: b", "overrides: [{nodeSelector: {a: b}, custom: {x: {tcp: {address: ':1'}}}}]", "<<: [1]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = data[:min(len(data), maxSize)]
		if file, err := Parse(data); err != nil {
			require.Regexp(t, `^line \d+: `, err.Error())
		} else {
			_, err := file.For(nil)
			require.NoError(t, err)
			_ = file.CheckComplete(nil) // it must not panic
		}
	})
}
