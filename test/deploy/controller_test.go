package deploy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/nodejob"
	"nodefit.io/nodefit/internal/wave"
	"nodefit.io/nodefit/test/lab"
)

const (
	observingValues = `
controller:
  enabled: true
  config:
    deadAgents: {after: 1s}
    waves: {enabled: false}
    repair: {enabled: true, after: 0s}
`
	testingValues = `
config: {acceptance: {enabled: true}}
controller:
  enabled: true
  config:
    waves: {enabled: false}
    acceptance: {enabled: true, tests: {burn: {output: null}}}
`
	enforcingValues = `
config:
  acceptance: {enabled: true}
  custom:
    filer: {file: {path: /filer}, condition: {type: FilerLost}}
controller:
  enabled: true
  config:
    repair: {enabled: true, mode: enforce, after: 0s, maxUnavailable: 100%, pools: {maxUnavailable: 100%}}
    acceptance: {enabled: true, tests: {burn: {output: null}}}
`
)

const agentConfig = "mode: enforce\nacceptance: {enabled: true}\ngates: {system: {maxTainted: 100%}}"

// A fleetLab has real agents and the real controller, and plays the kubelets and Kubernetes' own controllers.
type fleetLab struct {
	*lab.Cluster
	// account is the chart's service account for the controller.
	account *lab.Access
}

func TestTheControllerUnderTheChartsRole(t *testing.T) {
	t.Parallel()
	needHelm(t)
	f := fleetLab{Cluster: lab.New(t, lab.Options{NoScheduler: true, Audit: true, APIServerFlags: []string{
		"--feature-gates=EvictionRequestAPI=true", "--runtime-config=lifecycle.k8s.io/v1alpha1=true",
	}})}
	addBystanders(t, f.Cluster)
	install(t, f.Cluster, observingValues)
	var err error
	f.account, err = f.ServiceAccount(t.Context(), namespace, nodeapi.ControllerName, nil)
	require.NoError(t, err)
	faulty := f.addAgent(t, "faulty")
	require.NoError(t, faulty.Host.Log(0, lockup))

	t.Run("while it only observes", func(t *testing.T) {
		whileItOnlyObserves.check(t, f.account)
		started := time.Now()
		f.startController(t)
		t.Run("a dead agent is marked", f.marksADeadAgent)
		f.awaitOutput(t, "run the reboot Job", "get", "events", "--field-selector=reason=WouldRepair")
		assert.NotContains(t, f.requestsSince(t, started), "patch nodes")
	})

	install(t, f.Cluster, testingValues)
	t.Run("while it only tests", func(t *testing.T) {
		whileItOnlyTests.check(t, f.account)
		f.startController(t)
		require.NoError(t, f.AddNode(t.Context(), lab.Node("new", nil, lab.JoinTaint)))
		f.NewAgent(t, lab.AgentOptions{Node: "new", Host: lab.NewHost(t, nil), Config: agentConfig})
		f.passesItsTest(t, "new")
	})

	install(t, f.Cluster, enforcingValues)
	t.Run("with every job on", func(t *testing.T) {
		withEveryJobOn.check(t, f.account)
		started := time.Now()
		controller := f.startController(t)
		var together sync.WaitGroup // since they mostly wait
		together.Go(func() { t.Run("a node is repaired and tested", func(t *testing.T) { f.repairs(t, faulty) }) })
		together.Go(func() { t.Run("a wave is carried out", f.carriesOutAWave) })
		together.Go(func() { t.Run("a lost node's slot is freed", f.freesASlot) })
		together.Wait()

		t.Run("it has needed every right", func(t *testing.T) {
			// Only on an API server that cannot stream a list does a watch begin with one. The Lease was made earlier.
			excused := []string{"list configmaps", "list leases", "create leases"}
			granted := rights(t, render(t, enforcingValues))
			await(t, func(context.Context) error {
				used := slices.Concat(f.requestsSince(t, started), excused)
				if unused := slices.DeleteFunc(slices.Clone(granted), func(right string) bool { return slices.Contains(used, right) }); len(unused) > 0 {
					return fmt.Errorf("it has not used %q", unused)
				}
				return nil
			})
		})
		t.Run("its alerts name series that it has", func(t *testing.T) {
			page, err := controller.Get(t.Context(), "/metrics")
			require.NoError(t, err)
			for _, series := range regexp.MustCompile(`nodefit_controller_\w+(\{.*?\})?`).FindAllString(read(t, controllerAlertsFile), -1) {
				assert.Contains(t, page, "\n"+series)
			}
		})
		t.Run("the plugin does not take it for an agent", f.isNoAgentToThePlugin)
	})
}

// startController runs the real program on the files of the chart's ConfigMap.
func (f fleetLab) startController(t *testing.T) *lab.Controller {
	files, err := f.Client.CoreV1().ConfigMaps(namespace).Get(t.Context(), nodeapi.ControllerName, metav1.GetOptions{})
	require.NoError(t, err)
	controller := f.NewController(t, lab.ControllerOptions{As: f.account, Config: files.Data["config.yaml"], Files: files.Data})
	require.NoError(t, controller.AwaitLeading(t.Context()))
	t.Cleanup(func() {
		assert.NoError(t, controller.Stop()) // which gives up the Lease
		assert.NotContains(t, controller.Log(), "forbidden")
	})
	return controller
}

// requestsSince lists what the controller has asked for, in the words of rights. None may have been refused.
func (f fleetLab) requestsSince(t *testing.T, start time.Time) (kinds []string) {
	all, err := f.Requests()
	require.NoError(t, err)
	for _, r := range all.By(f.account.Username).Where(func(r lab.Request) bool { return r.Time.After(start) }) {
		require.NotEqual(t, http.StatusForbidden, r.Code, "%+v", r)
		kinds = append(kinds, r.Verb+" "+r.Resource)
	}
	return kinds
}

func (f fleetLab) addAgent(t *testing.T, node string) *lab.Agent {
	require.NoError(t, f.AddNode(t.Context(), lab.Node(node, nil)))
	agent := f.NewAgent(t, lab.AgentOptions{Node: node, Host: lab.NewHost(t, nil), Config: agentConfig})
	awaitNode(t, f.Cluster, node, isFit)
	return agent
}

func isFit(node *corev1.Node) bool {
	return lab.Condition(node, nodeapi.ReadyCondition).Status == corev1.ConditionTrue && len(node.Spec.Taints) == 0
}

func isReleased(node *corev1.Node) bool {
	record, _ := fleet.MaintenanceOf(node)
	return record.Phase == fleet.Released && !node.Spec.Unschedulable && isFit(node)
}

// awaitOutput waits until kubectl prints some words.
func (f fleetLab) awaitOutput(t *testing.T, words string, args ...string) {
	t.Helper()
	await(t, func(ctx context.Context) error {
		out, err := f.Kubectl(ctx, args...)
		if err == nil && !strings.Contains(out, words) {
			err = fmt.Errorf("no %q in %q", words, out)
		}
		return err
	})
}

func (f fleetLab) plugin(t *testing.T, args ...string) (string, error) {
	program, err := lab.Build(t.Context(), "./cmd/kubectl-nodefit")
	require.NoError(t, err)
	return output(exec.CommandContext(t.Context(), program, append(args, "--kubeconfig", f.Kubeconfig)...), "")
}

func (f fleetLab) addRunningPod(t *testing.T, pod *corev1.Pod, node string) {
	pod.Spec.NodeName = node
	pod, err := f.AddPod(t.Context(), pod)
	require.NoError(t, err)
	require.NoError(t, f.MarkRunning(t.Context(), pod))
}

// awaitJob waits for the controller to start a Job of some kind on a node.
func (f fleetLab) awaitJob(t *testing.T, node, kind string) (job *batchv1.Job) {
	await(t, func(ctx context.Context) error {
		all, err := f.Client.BatchV1().Jobs(namespace).List(ctx, metav1.ListOptions{LabelSelector: nodeapi.JobLabel + "=" + kind})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(all.Items, func(j batchv1.Job) bool { return j.Annotations[nodejob.NodeAnnotation] == node && !*j.Spec.Suspend })
		if i < 0 {
			return errors.New("no Job has been started on " + node)
		}
		job = &all.Items[i]
		return nil
	})
	return job
}

// complete reports a Job's success.
func (f fleetLab) complete(t *testing.T, job *batchv1.Job) {
	now := metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	_, err := f.Client.BatchV1().Jobs(namespace).UpdateStatus(t.Context(), job, metav1.UpdateOptions{})
	require.NoError(t, err)
}

func (f fleetLab) marksADeadAgent(t *testing.T) {
	f.addAgent(t, "silent").Kill()
	pod := lab.Pod("dead-agent")
	pod.Labels, pod.Spec.NodeName = map[string]string{"app.kubernetes.io/name": "nodefit"}, "silent"
	_, err := f.AddPod(t.Context(), pod)
	require.NoError(t, err)
	awaitNode(t, f.Cluster, "silent", func(n *corev1.Node) bool { return lab.Condition(n, nodeapi.ReadyCondition).Reason == "AgentSilent" })
	f.awaitOutput(t, "silent", "get", "events", "--field-selector=reason=AgentSilent")
}

func (f fleetLab) repairs(t *testing.T, agent *lab.Agent) {
	job := f.awaitJob(t, agent.Node, "repair")
	assert.Equal(t, "reboot", job.Spec.Template.Spec.Containers[0].Name)
	f.complete(t, job)
	require.NoError(t, agent.Reboot(t.Context()))
	f.passesItsTest(t, agent.Node)
	awaitNode(t, f.Cluster, agent.Node, isReleased)
}

const disruptionBudget = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: default}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
`

// carriesOutAWave has a drain that needs every right: a DaemonSet's pod, an EvictionRequest, and a budget that holds a pod.
func (f fleetLab) carriesOutAWave(t *testing.T) {
	const node, reason = "maintained", "firmware"
	ctx := t.Context()
	f.addAgent(t, node)
	agents, err := f.Client.AppsV1().DaemonSets(namespace).Get(ctx, "nodefit", metav1.GetOptions{})
	require.NoError(t, err)
	daemon, web := lab.Pod("daemon"), lab.Pod("web")
	daemon.Namespace, daemon.OwnerReferences = namespace, []metav1.OwnerReference{*metav1.NewControllerRef(agents, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	web.Labels = map[string]string{"app": "web"}
	f.addRunningPod(t, daemon, node)
	f.addRunningPod(t, web, node)
	require.NoError(t, f.Apply(ctx, disruptionBudget))

	_, err = f.plugin(t, "maintain", node, "--reason", reason, "--max-unavailable=2", "--force", "--eviction-request",
		"--detach", "--job", chart+"/files/jobs/gpu-reset.yaml")
	require.NoError(t, err)
	// Nothing here acts on a request. Without it, the controller goes on to the Eviction API at once.
	f.awaitOutput(t, "deleted", "delete", "evictionrequests", "--all")
	stored := []string{"--namespace", namespace, "get", "configmap", wave.ConfigMapName(reason), "--output=jsonpath={.data}"}
	f.awaitOutput(t, "PodDisruptionBudget", stored...)
	require.NoError(t, f.Client.PolicyV1().PodDisruptionBudgets(web.Namespace).Delete(ctx, "web", metav1.DeleteOptions{}))
	f.complete(t, f.awaitJob(t, node, "wave"))
	awaitNode(t, f.Cluster, node, isReleased)
	f.awaitOutput(t, string(wave.Complete), stored...)

	// A wave that ended long ago is deleted.
	_, err = f.Kubectl(ctx, "--namespace", namespace, "patch", "configmap", wave.ConfigMapName(reason),
		"--patch", fmt.Sprintf(`{"data": {%q: %q}}`, wave.StatusKey, `{"state": "complete", "ended": "2020-01-01T00:00:00Z"}`))
	require.NoError(t, err)
	f.awaitDeletion(t, "configmap/"+wave.ConfigMapName(reason))
}

func (f fleetLab) freesASlot(t *testing.T) {
	require.NoError(t, f.Apply(t.Context(), `
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: nodefit.gpu.0, namespace: kube-system, labels: {nodefit.io/node-uid: "1", nodefit.io/gate: gpu}}
spec: {holderIdentity: gone}`))
	f.awaitDeletion(t, "lease/nodefit.gpu.0")
}

func (f fleetLab) awaitDeletion(t *testing.T, object string) {
	t.Helper()
	_, err := f.Kubectl(t.Context(), "--namespace", namespace, "wait", object, "--for=delete", "--timeout=1m")
	require.NoError(t, err)
}

func (f fleetLab) isNoAgentToThePlugin(t *testing.T) {
	deployment, err := f.Client.AppsV1().Deployments(namespace).Get(t.Context(), nodeapi.ControllerName, metav1.GetOptions{})
	require.NoError(t, err)
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Name, pod.Namespace, pod.Labels["pod-template-hash"] = "nodefit-controller-1", namespace, "1"
	f.addRunningPod(t, pod, "bystander")
	require.NoError(t, f.Client.AppsV1().DaemonSets(namespace).Delete(t.Context(), "nodefit", metav1.DeleteOptions{}))

	// Both find the dead agent's pod, which shows that they have looked.
	report, _ := f.plugin(t, "doctor") // it exits 1 for that
	assert.Contains(t, report, "dead-agent")
	assert.NotContains(t, report, nodeapi.ControllerName)
	plan, _ := f.plugin(t, "cleanup", "--dry-run", "--output=json")
	assert.Contains(t, plan, "the agent's pod on silent")
	assert.NotContains(t, plan, "the agent's pod on bystander")
	assert.NotContains(t, plan, "leaderLeases", "a controller that has a pod keeps its Lease")
}
