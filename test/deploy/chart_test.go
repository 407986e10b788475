package deploy

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/helmvalues"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
)

const mutatingPolicies = "joinTaintPolicy: {enabled: true}\ntolerationPolicy: {enabled: true}\n"

func TestTheChartPassesLint(t *testing.T) {
	for _, values := range []string{"", read(t, "testdata/everything.yaml") + mutatingPolicies} {
		_, err := helm(t, "lint --strict", values, "--kube-version=1.37.0")
		assert.NoError(t, err)
	}
}

func TestTheManifestsAreUpToDate(t *testing.T) {
	needHelm(t)
	read(t, "../compat/names.txt") // so that "go test" does not repeat a pass after it has changed
	fresh := t.TempDir()
	run(t, "../../deploy/manifests.sh", fresh)
	for _, name := range []string{"nodefit.yaml", "kustomization.yaml", "chart/values.schema.json"} {
		assert.Equal(t, read(t, fresh, name), read(t, "../../deploy", name), `run "make manifests"`)
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, complaint := range map[string]string{
		"profil: full":                                          "profil",
		"profile: rootless":                                     "profile",
		"config: {mode: enforcing}":                             "mode",
		"config: {taints: {failedPrefix: ''}}":                  "failedPrefix",
		"unprivileged: {hostPaths: [/]}":                        "hostPaths",
		"apiServer: {host: 'https://api'}":                      "host",
		"scripts: {a.sh: 'exit 0'}":                             "scripts need allowExec",
		"metrics: {expose: false, podMonitor: {enabled: true}}": "needs metrics.expose",
		mutatingPolicies + "config: {overrides: [{nodeSelector: {a: b}, taints: {pendingPrefix: x.io/y}}]}": "one taints.pendingPrefix",
	} {
		_, err := helm(t, "template nodefit", values, "--kube-version=1.37.0")
		assert.ErrorContains(t, err, complaint, values)
	}
}

func TestTheProfileSwitchesOffWhatCannotWorkUnlessTheUserKnowsBetter(t *testing.T) {
	for values, want := range map[string][]string{
		"profile: full":                     {"gpu", "kubeletcert", "pods"},
		"profile: unprivileged":             nil,
		read(t, "testdata/everything.yaml"): {"kubeletcert"},
	} {
		file, err := config.Parse([]byte(find[corev1.ConfigMap](t, render(t, values), "ConfigMap").Data["config.yaml"]))
		require.NoError(t, err)
		c, err := file.For(nil)
		require.NoError(t, err)
		var on []string
		for _, p := range c.Probes {
			if p.Name == "gpu" || p.Name == "kubeletcert" || p.Name == "pods" {
				on = append(on, p.Name)
			}
		}
		assert.Equal(t, want, on, values)
	}
}

func TestTheProfileLeavesRoomForACustomProbeThatDisplacesPods(t *testing.T) {
	for _, custom := range []string{
		"pods: {file: {path: /run/ready}}",
		"mine: {file: {path: /run/ready}, condition: {type: nodefit.io/PodsReady}}",
	} {
		rendered := render(t, "profile: unprivileged\nconfig: {custom: {"+custom+"}}")
		file, err := config.Parse([]byte(find[corev1.ConfigMap](t, rendered, "ConfigMap").Data["config.yaml"]))
		require.NoError(t, err, custom)
		_, err = file.For(nil)
		assert.NoError(t, err, custom)
	}
}

func TestTheCommandsFindTheConfigThatTheChartMakes(t *testing.T) {
	const unprivileged = "profile: unprivileged\n"
	// The chart fills in the default mode, and orders the keys.
	var flatten func(path string, tree *yamlconf.Tree) []string
	flatten = func(path string, tree *yamlconf.Tree) (leaves []string) {
		for _, key := range tree.Keys() {
			leaves = append(leaves, flatten(path+"."+key, tree.Get(key))...)
		}
		for i, item := range tree.Items() {
			leaves = append(leaves, flatten(fmt.Sprintf("%s[%d]", path, i), item)...)
		}
		if leaf := path + "=" + tree.Text(); tree.Text() != "" && leaf != ".mode=observe" {
			leaves = append(leaves, leaf)
		}
		return leaves
	}
	settings := func(text []byte) []string {
		tree, err := yamlconf.Parse(text)
		require.NoError(t, err)
		return flatten("", tree)
	}
	for _, values := range []string{
		read(t, "../../deploy/chart/values.yaml"),
		read(t, "testdata/everything.yaml"),
		unprivileged,
		unprivileged + "config: {probes: {gpu: {interval: 1m}, pods: {enabled: yes}}}",
		unprivileged + "config: {probes: {gpu: null, kubeletcert: {enabled: null}}}",
		unprivileged + "config: {custom: {pods: {file: {path: /run/ready}}}}",
		unprivileged + "config: {overrides: [{nodeSelector: {a: b}, custom: {mine: {file: {path: /a}, condition: {type: nodefit.io/PodsReady}}}}]}",
		"podLabels: &pool {pool: db}\nconfig: {overrides: [{nodeSelector: {<<: *pool, a: 1.10, b: '1.10', c: 010, d: off, e: 20000000}}]}",
	} {
		found, _, err := helmvalues.Config([]byte(values))
		require.NoError(t, err, values)
		rendered := find[corev1.ConfigMap](t, render(t, values), "ConfigMap").Data["config.yaml"]
		assert.ElementsMatch(t, settings([]byte(rendered)), settings(found), values)
	}
}

func TestAConfigChangeLeavesThePodsAlone(t *testing.T) {
	assert.Equal(t,
		find[appsv1.DaemonSet](t, render(t, ""), "DaemonSet"),
		find[appsv1.DaemonSet](t, render(t, "config: {mode: enforce}"), "DaemonSet"))
}

func TestOnlyTheStateFolderOfTheHostIsWritable(t *testing.T) {
	for _, values := range []string{"profile: full", "profile: unprivileged"} {
		for _, mount := range find[appsv1.DaemonSet](t, render(t, values), "DaemonSet").Spec.Template.Spec.Containers[0].VolumeMounts {
			assert.Equal(t, mount.Name != "state", mount.ReadOnly, "%s: %s", values, mount.MountPath)
		}
	}
}

func TestMountsPropagateUnlessTheUserSaysThatTheRootIsPrivate(t *testing.T) {
	for values, want := range map[string]corev1.MountPropagationMode{
		"":                       corev1.MountPropagationHostToContainer,
		"mountPropagation: null": corev1.MountPropagationHostToContainer, // as under --reuse-values from the first release
		"mountPropagation: None": corev1.MountPropagationNone,
	} {
		var modes []corev1.MountPropagationMode
		for _, mount := range find[appsv1.DaemonSet](t, render(t, values), "DaemonSet").Spec.Template.Spec.Containers[0].VolumeMounts {
			if mount.MountPropagation != nil {
				modes = append(modes, *mount.MountPropagation)
			}
		}
		assert.Equal(t, []corev1.MountPropagationMode{want}, modes, values)
	}
}

// Even a request to the node's own address goes through the loopback interface.
func TestTheKubeletDoesNotRestartAnAgentThatItCannotReach(t *testing.T) {
	agent := find[appsv1.DaemonSet](t, render(t, ""), "DaemonSet").Spec.Template.Spec.Containers[0]
	assert.Nil(t, agent.LivenessProbe)
	assert.EqualValues(t, math.MaxInt32, agent.StartupProbe.FailureThreshold)
}

// acceptsTheChart has the API server check every object strictly, and keep none.
func acceptsTheChart(t *testing.T, c *lab.Cluster) {
	kubectl, err := lab.Tool(t.Context(), "kubectl")
	require.NoError(t, err)
	for _, values := range []string{"", read(t, "testdata/everything.yaml") + mutatingPolicies} {
		manifests, err := helm(t, "template nodefit", values, "--dry-run=server", "--kubeconfig", c.Kubeconfig)
		require.NoError(t, err)
		_, err = output(exec.CommandContext(t.Context(), kubectl, "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors",
			"--kubeconfig", c.Kubeconfig, "--cache-dir", t.TempDir(), "--filename=-"), manifests)
		assert.NoError(t, err)
	}
}

func TestOnThisRelease(t *testing.T) {
	t.Parallel()
	needHelm(t)
	c := lab.New(t, lab.Options{})
	t.Run("the API server accepts the chart", func(t *testing.T) { acceptsTheChart(t, c) })
	t.Run("the API server accepts the shipped and the example Jobs", func(t *testing.T) { acceptsEveryJob(t, c) })
	t.Run("the notes warn of an acceptance gate with no tests", func(t *testing.T) { warnsOfAGateWithNoTests(t, c) })
	t.Run("an agent is confined", func(t *testing.T) { confinesAnAgent(t, c) })
	t.Run("an agent can taint only its own devices", func(t *testing.T) { confinesDeviceTaints(t, c) })
	t.Run("an agent can do its work", func(t *testing.T) { letsAnAgentWork(t, c) })
	t.Run("policies mutate", func(t *testing.T) { mutates(t, c) })
	t.Run("a closed gpu gate takes only CPU pods", func(t *testing.T) { keepsServingCPUWork(t, c) })
}

func TestOnAnOlderRelease(t *testing.T) {
	needHelm(t)
	assets := os.Getenv("NODEFIT_OLD_KUBERNETES")
	if assets == "" {
		need.Missing(t, "NODEFIT_OLD_KUBERNETES, a folder with kube-apiserver 1.34 (package kubernetes-server of conda-forge)")
	}
	c := lab.New(t, lab.Options{Assets: assets, NoScheduler: true, APIServerFlags: []string{
		"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
	}})
	t.Run("the API server accepts the chart", func(t *testing.T) { acceptsTheChart(t, c) })
	t.Run("an agent is confined", func(t *testing.T) { confinesAnAgent(t, c) })
	t.Run("a node is tainted where a device cannot be", func(t *testing.T) { fallsBackOnTheNode(t, c) })
	t.Run("policies mutate", func(t *testing.T) { mutates(t, c) })
}

func TestAClusterWithoutMutatingPoliciesIsToldSo(t *testing.T) {
	_, err := helm(t, "template nodefit", mutatingPolicies, "--kube-version=1.34.3")
	assert.ErrorContains(t, err, "need MutatingAdmissionPolicy")
}
