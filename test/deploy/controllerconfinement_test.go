package deploy

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

const (
	bystander     = "/api/v1/nodes/bystander"
	jobsPath      = "/apis/batch/v1/namespaces/kube-system/jobs"
	configMapPath = "/api/v1/namespaces/kube-system/configmaps"
	leasesPath    = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"

	jobSpec = `"spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}}`
	cordon  = `{"spec": {"unschedulable": true}}`
)

// addBystanders adds objects that are not the controller's.
func addBystanders(t *testing.T, c *lab.Cluster) {
	node := lab.Node("bystander", nil, corev1.Taint{Key: "nodefit.io/gpu", Effect: corev1.TaintEffectNoSchedule})
	node.Status.Conditions = append(node.Status.Conditions,
		corev1.NodeCondition{Type: "nodefit.io/GPUReady", Status: corev1.ConditionFalse}, corev1.NodeCondition{Type: "FilerLost", Status: corev1.ConditionFalse})
	require.NoError(t, c.AddNode(t.Context(), node))
	for body, path := range map[string]string{
		`{"metadata": {"name": "backup"}, ` + jobSpec + `}`:                                         jobsPath,
		`{"metadata": {"name": "old-wave", "labels": {"nodefit.io/job": "wave"}}, ` + jobSpec + `}`: jobsPath,
		`{"metadata": {"name": "another-leader"}}`:                                                  leasesPath,
	} {
		require.NoError(t, c.Client.RESTClient().Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body([]byte(body)).Do(t.Context()).Error())
	}
}

func setCondition(kind, status, reason string) attempt {
	return patch(bystander+"/status", fmt.Sprintf(`{"status": {"conditions": [{"type": %q, "status": %q, "reason": %q}]}}`, kind, status, reason))
}

// setMetadata goes through the status, which even a controller that drains nothing may patch.
func setMetadata(kind, key string) attempt {
	return patch(bystander+"/status", fmt.Sprintf(`{"metadata": {%q: {%q: "x"}}}`, kind, key))
}

type refusals map[string]struct {
	attempt attempt
	// words are part of the refusal, or "" if the attempt is allowed.
	words string
}

func (cases refusals) check(t *testing.T, who *lab.Access) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { expect(t, who.Client.RESTClient(), c.attempt, c.words) })
	}
}

var whileItOnlyObserves = refusals{
	"a cordon":                   {patch(bystander, cordon), "cannot patch"},
	"a Job":                      {postJob("repair"), "cannot create"},
	"a test's result":            {setMetadata("annotations", "nodefit.io/acceptance"), "only while those are on"},
	"an eviction":                {post("/api/v1/namespaces/default/pods/a/eviction", `{"metadata": {"name": "a"}}`), "cannot create"},
	"an acknowledgement":         {setMetadata("annotations", "nodefit.io/ack.gpu"), "only while those are on"},
	"a turn":                     {setMetadata("labels", "nodefit.io/turn"), "only for waves and repairs"},
	"a condition of maintenance": {setCondition("Drained", "True", "NodefitMaintenance"), "may only set"},
	"a dead agent's condition":   {setCondition("nodefit.io/GPUReady", "Unknown", "AgentSilent"), ""},
}

func postJob(kind string) attempt {
	return post(jobsPath, `{"metadata": {"name": "a", "labels": {"nodefit.io/job": "`+kind+`"}}, `+jobSpec+`}`)
}

var whileItOnlyTests = refusals{
	"a result":     {setMetadata("annotations", "nodefit.io/acceptance"), ""},
	"a test's Job": {postJob("acceptance"), ""},

	"a cordon":            {patch(bystander, cordon), "that only for waves and repairs"},
	"a request for tests": {setMetadata("annotations", "nodefit.io/accept"), "only while those are on"},
	"waiving a result":    {setMetadata("annotations", "nodefit.io/ack.acceptance"), "only while those are on"},
	"a repair's Job":      {postJob("repair"), "others only for waves and repairs"},
	"an eviction":         {post("/api/v1/namespaces/default/pods/a/eviction", `{"metadata": {"name": "a"}}`), "cannot create"},
	"a log elsewhere":     {try("GET", "/api/v1/namespaces/default/pods/a/log", "application/json", ""), "cannot get"},
}

var withEveryJobOn = refusals{
	"a request for tests":        {setMetadata("annotations", "nodefit.io/accept"), ""},
	"a cordon":                   {patch(bystander, cordon), ""},
	"an acknowledgement":         {setMetadata("annotations", "nodefit.io/ack.gpu"), ""},
	"a custom probe's condition": {setCondition("FilerLost", "Unknown", "AgentSilent"), ""},

	"a taint":                {patch(bystander, `{"spec": {"taints": [{"key": "a", "effect": "NoExecute"}]}}`), "but the cordon"},
	"lifting a taint":        {patch(bystander, `{"spec": {"taints": null}}`), "but the cordon"},
	"a gate's label":         {setMetadata("labels", "nodefit.io/gate.gpu"), "no label but"},
	"a silence":              {setMetadata("annotations", "nodefit.io/silence.gpu"), "only the annotations"},
	"the agent's report":     {setMetadata("annotations", "nodefit.io/state"), "only the annotations"},
	"a cure":                 {setCondition("nodefit.io/GPUReady", "True", "AgentSilent"), "may only set"},
	"a new condition":        {setCondition("nodefit.io/NVMeReady", "Unknown", "AgentSilent"), "may only set"},
	"a silent kubelet":       {setCondition("Ready", "Unknown", "AgentSilent"), "may only set"},
	"a kubelet that is down": {setCondition("Ready", "False", "NodefitMaintenance"), "may only set"},
	"removing conditions":    {patch(bystander+"/status", `{"status": {"conditions": null}}`), "may remove only"},
	"capacity":               {patch(bystander+"/status", `{"status": {"capacity": {"cpu": "999"}}}`), "nothing in the status"},
	"a finalizer":            {patch(bystander, `{"metadata": {"finalizers": ["example.com/x"]}}`), "no metadata but"},
	"deleting the Node":      {remove(bystander), "cannot delete"},

	"the agents' config": {
		try("PUT", configMapPath+"/nodefit", "application/json", `{"metadata": {"name": "nodefit", "labels": {"nodefit.io/wave": "a"}}}`), "ConfigMaps of waves",
	},
	"deleting its own config":     {remove(configMapPath + "/nodefit-controller"), "ConfigMaps of waves"},
	"a wave of its own":           {post(configMapPath, `{"metadata": {"name": "a", "labels": {"nodefit.io/wave": "a"}}}`), "cannot create"},
	"another leader's Lease":      {remove(leasesPath + "/another-leader"), "its own Lease"},
	"taking a slot":               {post(leasesPath, `{"metadata": {"name": "nodefit.gpu.0", "labels": {"nodefit.io/node-uid": "1"}}}`), "its own Lease"},
	"someone else's Job":          {patch(jobsPath+"/backup", `{"metadata": {"labels": {"nodefit.io/job": "wave"}}}`), "only Jobs with the label"},
	"deleting someone else's Job": {remove(jobsPath + "/backup"), "only Jobs with the label"},
	"deleting a wave's Job":       {remove(jobsPath + "/old-wave"), "delete only the Jobs of tests"},
	"a Job elsewhere":             {post("/apis/batch/v1/namespaces/default/jobs", `{"metadata": {"name": "a"}}`), "cannot create"},
	"deleting a pod":              {remove("/api/v1/namespaces/default/pods/a"), "cannot delete"},
	"reading a Secret":            {try("GET", "/api/v1/namespaces/kube-system/secrets/a", "application/json", ""), "cannot get"},
}
