package deploy

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/fleet"
)

func controllerPod(t *testing.T, manifests string) corev1.PodTemplateSpec {
	t.Helper()
	return findControllers[appsv1.Deployment](t, manifests, "Deployment")[0].Spec.Template
}

func controllerFiles(t *testing.T, manifests string) map[string]string {
	t.Helper()
	return findControllers[corev1.ConfigMap](t, manifests, "ConfigMap")[0].Data
}

// rights lists what the controller's roles grant, in words such as "patch nodes/status".
func rights(t *testing.T, manifests string) (all []string) {
	t.Helper()
	for _, role := range slices.Concat(findControllers[rbacv1.Role](t, manifests, "Role"), findControllers[rbacv1.Role](t, manifests, "ClusterRole")) {
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					all = append(all, verb+" "+resource)
				}
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestAControllerThatIsOffLeavesNoTrace(t *testing.T) {
	const monitoring = "metrics: {podMonitor: {enabled: true}, prometheusRule: {enabled: true}}\n"
	off := render(t, monitoring+"controller: {config: {repair: {enabled: true}}}")
	assert.NotContains(t, off, "nodefit-controller")
	assert.Equal(t, off, render(t, monitoring+"controller: null"), "as under --reuse-values from the first release")
}

func TestTheControllerCannotBlockADrain(t *testing.T) {
	assert.NotContains(t, render(t, "controller: {enabled: true}"), "kind: PodDisruptionBudget")
}

func TestTheControllersRoleFollowsItsJobs(t *testing.T) {
	with := func(config string) []string {
		return rights(t, render(t, agentsAskForTests+"controller: {enabled: true, config: {"+config+"}}"))
	}
	const noAgents, noSlots, noWaves = "deadAgents: {enabled: false}, ", "slots: {enabled: false}, ", "waves: {enabled: false}, "
	least := []string{"create events", "create leases", "get leases", "get nodes", "list nodes", "list pods", "update leases", "watch nodes", "watch pods"}
	drain := []string{"patch nodes", "patch nodes/status", "create pods/eviction", "get daemonsets", "list poddisruptionbudgets", "get jobs", "create jobs", "patch jobs"}
	test := []string{"patch nodes", "get jobs", "create jobs", "patch jobs", "delete jobs", "get pods/log"}

	assert.ElementsMatch(t, least, with(noAgents+noSlots+noWaves+"repair: {enabled: true, mode: observe}"))
	assert.ElementsMatch(t, append(least, "patch nodes/status"), with(noSlots+noWaves+"repair: {enabled: false, mode: enforce}"))
	assert.ElementsMatch(t, slices.Concat(least, drain), with(noAgents+noSlots+noWaves+"repair: {enabled: true, mode: enforce}"))
	assert.ElementsMatch(t, slices.Concat(least, test), with(noAgents+noSlots+noWaves+"acceptance: {enabled: true}"))
	assert.Subset(t, with("waves: null, repair: null, acceptance: null"), append(drain, "watch configmaps", "delete leases"), "these are on by default")
}

func TestTheControllerToleratesEveryGateAndNoCordon(t *testing.T) {
	manifests := render(t, `
controller: {enabled: true}
config:
  ruleset: 2
  acceptance: {enabled: true}
  custom: {fan: {file: {path: /fan}}}
  overrides:
    - {nodeSelector: {a: b}, taints: {pendingPrefix: example.com/wait, failedPrefix: example.com/failed-}, gates: {site: {probes: [fan]}}}`)
	file, err := config.Parse([]byte(find[corev1.ConfigMap](t, manifests, "ConfigMap").Data["config.yaml"]))
	require.NoError(t, err)
	tolerates := func(key string) bool {
		return fleet.Tolerates(controllerPod(t, manifests).Spec.Tolerations, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	for _, nodeLabels := range []map[string]string{nil, {"a": "b"}} {
		c, err := file.For(nodeLabels)
		require.NoError(t, err)
		require.NotEmpty(t, c.Policy.Gates)
		for _, gate := range c.Policy.Gates {
			for _, key := range []string{c.Policy.Taints.PendingPrefix, c.Policy.Taints.Pending(gate.Name), c.Policy.Taints.Failed(gate.Name)} {
				assert.True(t, tolerates(key), key)
			}
		}
	}
	assert.False(t, tolerates(corev1.TaintNodeUnschedulable))
}

func TestOnlyItsOwnFilesRestartTheController(t *testing.T) {
	with := func(values string) corev1.PodTemplateSpec { return controllerPod(t, render(t, values)) }
	before := with("controller: {enabled: true, jobs: {a.yaml: one}}")
	assert.Equal(t, before, with("controller: {enabled: true, jobs: {a.yaml: one}}\nconfig: {mode: enforce}"))
	assert.NotEqual(t, before, with("controller: {enabled: true, jobs: {a.yaml: two}}"))
	assert.NotEqual(t, before, with("controller: {enabled: true, jobs: {a.yaml: one}, config: {slots: {unreachableAfter: 1h}}}"))
}

func TestTheShippedJobsGetTheReleasesImage(t *testing.T) {
	const repair = "controller: {enabled: true, config: {repair: {enabled: true}}"
	digest := "sha256:" + strings.Repeat("0", 64)
	for values, want := range map[string][2]string{
		repair + "}\nimage: {repository: r, tag: v1, pullSecrets: [s]}":                                  {"r:v1", "r:v1-shell"},
		repair + "}\nimage: {repository: r, tag: v1, pullSecrets: [s], shell: true}":                     {"r:v1", "r:v1-shell"},
		repair + ", jobImage: mine}\nimage: {repository: r, pullSecrets: [s], digest: '" + digest + "'}": {"r@" + digest, "mine"},
	} {
		manifests := render(t, values)
		assert.Equal(t, want[0], controllerPod(t, manifests).Spec.Containers[0].Image, values)
		for _, name := range []string{"reboot.yaml", "gpu-reset.yaml"} {
			var shipped, got batchv1.Job
			require.NoError(t, yaml.UnmarshalStrict([]byte(read(t, chart, "files/jobs", name)), &shipped))
			require.NoError(t, yaml.UnmarshalStrict([]byte(controllerFiles(t, manifests)[name]), &got))
			pod := &shipped.Spec.Template.Spec
			pod.Containers[0].Image, pod.Containers[0].ImagePullPolicy = want[1], corev1.PullIfNotPresent
			pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "s"}}
			assert.Equal(t, shipped, got, values)
		}
	}
}

func TestAShippedJobCanBeReplacedOrTakenAway(t *testing.T) {
	files := controllerFiles(t, render(t, "controller: {enabled: true, jobs: {reboot.yaml: mine}, config: {repair: {enabled: true, jobs: {gpu/reset: null}}}}"))
	assert.Equal(t, "mine", files["reboot.yaml"])
	assert.NotContains(t, files, "gpu-reset.yaml")
	assert.NotContains(t, files["config.yaml"], "gpu/reset")
}

func TestTheWebhooksFilesComeFromItsSecret(t *testing.T) {
	manifests := render(t, read(t, "testdata/everything.yaml"))
	pod, mounted := controllerPod(t, manifests).Spec, map[string]string{}
	for _, mount := range pod.Containers[0].VolumeMounts {
		if secret := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })].Secret; secret != nil {
			for _, item := range secret.Items {
				mounted[path.Join(mount.MountPath, item.Path)] = secret.SecretName + "/" + item.Key
			}
		}
	}
	var file struct {
		Repair struct {
			Webhook struct{ URLFile, TokenFile string }
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(controllerFiles(t, manifests)["config.yaml"]), &file))
	assert.Equal(t, map[string]string{file.Repair.Webhook.URLFile: "tickets/address", file.Repair.Webhook.TokenFile: "tickets/token"}, mounted)
}

func TestBadValuesOfTheControllerAreRefusedByName(t *testing.T) {
	for values, complaint := range map[string]string{
		"config: {repair: {mode: Enforce}}}":                                                "mode",
		"config: {waves: {enabled: 'false'}}}":                                              "enabled",
		"config: {repair: {enabled: true, jobs: {reboot: typo.yaml}}}}":                     "typo.yaml, which is neither",
		"config: {acceptance: {enabled: true, tests: {burn: {job: typo.yaml}}}}}":           "tests.burn.job names typo.yaml",
		"config: {acceptance: {enabled: true, tests: {own: {}}}}}":                          "tests.own.job must name",
		"config: {acceptance: {enabled: true, tests: {burn: null}}}}":                       "at least one test",
		"jobs: {config.yaml: a}}":                                                           "called config.yaml",
		"webhook: {secretName: a}, config: {repair: {webhook: {url: 'http://localhost'}}}}": "give either",
		"replicas: null}": "--reset-then-reuse-values",
		"config: {repair: {enabled: true}}}\nimage: {digest: 'sha256:" + strings.Repeat("0", 64) + "'}": "set controller.jobImage",
	} {
		_, err := helm(t, "template nodefit", "controller: {enabled: true, "+values, "--kube-version=1.37.0")
		assert.ErrorContains(t, err, complaint, values)
	}
}

func TestTheControllerIsMonitoredApartFromTheAgents(t *testing.T) {
	manifests := render(t, "controller: {enabled: true}\nmetrics: {podMonitor: {enabled: true}, prometheusRule: {enabled: true}}")
	type podMonitor struct {
		Spec struct{ Selector metav1.LabelSelector }
	}
	pod := labels.Set(controllerPod(t, manifests).Labels)
	assert.True(t, labels.SelectorFromSet(findControllers[podMonitor](t, manifests, "PodMonitor")[0].Spec.Selector.MatchLabels).Matches(pod))
	agents, err := labels.Parse(fleet.AgentSelector)
	require.NoError(t, err)
	assert.False(t, agents.Matches(pod))
	assert.YAMLEq(t, read(t, controllerAlertsFile), string(findControllers[struct{ Spec json.RawMessage }](t, manifests, "PrometheusRule")[0].Spec))
}
