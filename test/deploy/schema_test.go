package deploy

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/config"
)

func TestAMisspeltValueIsRefusedAtAnyDepth(t *testing.T) {
	// Helm lists every mistake, so one run tries them all. Each is a word that is no valid key.
	const values = `
metrics: {podMonitor: {intreval: 5s}}
resources: {reqests: {cpu: 1}, limits: {memroy: 1Gi}}
securityContext: {seLinuxOptions: {tpye: spc_t}}
extraEnv: [{name: A, valueFrom: {secretKeyRef: {naem: a, key: b}}}]
extraVolumes: [{name: a, hostPath: {pth: /a}}]
extraVolumeMounts: [{name: a, mountPath: /a, readonly: true}]
tolerationPolicy: {namespaceSelector: {matchLables: {a: b}}}
controller:
  tolerations: [{opreator: Exists}]
  config: {deadagents: {}, leader: {leaseDuraton: 5s}, repair: {drain: {froce: true}}, acceptance: {tests: {burn: {warnonly: true}}}}
config:
  rulset: 2
  damping: {flap: {halflife: 1m}}
  labels: {featureFiles: {enbaled: true}}
  pools: {lable: pool}
  gates: {gpu: {maxTained: 1, conditions: [{type: A, staus: "False"}]}}
  custom: {dns: {all: [{http: {urll: "http://localhost"}}]}}
  probes:
    gpu: {expect: {cuont: 8}}
    cni: {agents: {calico: {daemonsets: [a]}}}
    clock: {severities: {ClockSkewd: warn}}
    gpus: {}
    nmve: {}
    infinband: {}
    kubelet-cert: {}
    PCIe: {}
  overrides:
    - {nodeSelektor: {a: b}, probes: {memory: {expect: {gigs: 512}}}}
`
	_, err := helm(t, "template nodefit", values)
	require.Error(t, err)
	for mistake := range strings.FieldsSeq(`intreval reqests memroy tpye naem pth readonly matchLables rulset halflife enbaled lable
		maxTained staus urll cuont daemonsets ClockSkewd gpus nmve infinband kubelet-cert PCIe nodeSelektor gigs
		opreator deadagents leaseDuraton froce warnonly`) {
		assert.Contains(t, err.Error(), mistake)
	}
}

func TestTheSchemaTakesEveryConfigOfTheFirstRelease(t *testing.T) {
	files, err := filepath.Glob("../compat/testdata/first-release/configs/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		render(t, asValues(read(t, file)))
	}
}

func TestTheSchemaTakesTheDefaultConfig(t *testing.T) {
	text, err := config.Default()
	require.NoError(t, err)
	render(t, asValues(text))
}

func TestTheSchemaLeavesTypesAndOtherProbesToTheAgent(t *testing.T) {
	render(t, `
resources: {limits: {cpu: 1, memory: 1Gi, hugepages-2Mi: 2Mi, example.com/device: 1}}
config:
  pools: {label: pool, maxTainted: 50%}
  gates: {gpu: {maxDamaged: 2, conditions: [Audited=False]}, clock: null}
  probes:
    memory: {enabled: "true", expect: {gib: "512"}}
    facts: null
    raid: {arrays: [md0], interval: 1m}
    tpu: {}
    nvml: {}
    cpu: {}
  overrides: [{nodeSelector: {a: b}, probes: {raid: {arrays: []}}}]
`)
}

func asValues(configFile string) string {
	return "config:\n  mode: observe" + strings.ReplaceAll("\n"+configFile, "\n", "\n  ")
}
