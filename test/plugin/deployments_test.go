package plugin

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/internal/nodeapi"
)

func deployment(name, metadata, container, spec string) string {
	return strings.NewReplacer("kind: DaemonSet", "kind: Deployment", "name: main", "name: "+container).Replace(daemonSet(name, metadata, "mirror.example/image", spec))
}

func TestDoctorWarnsOfADeploymentThatNoNewNodeWouldTake(t *testing.T) {
	withGPU := func(f fixture) {
		f.summary.Gates = append(f.summary.Gates, nodeapi.Gate{Name: "gpu", State: nodeapi.Open, Probes: []string{"gpu"}})
	}
	add(t, healthy("cpu"), healthy("gpu").with(withGPU))
	apply(t, deployment("tigera-operator", "", "tigera-operator", "tolerations: [{effect: NoSchedule, operator: Exists}]")+
		deployment("gpu-operator", "", "gpu-operator", "")+
		deployment("web", "", "nginx", ""),
		"deployment/tigera-operator", "deployment/gpu-operator", "deployment/web")
	assert.Regexp(t, `ok +Deployments that a gate waits for`, viewer.succeeds(t, "doctor"))
	assert.Contains(t, viewer.succeeds(t, "doctor", "-l", "kubernetes.io/hostname=gpu"), "Gate gpu waits for Deployment default/gpu-operator")

	apply(t, deployment("renamed", "", "cilium-operator", "tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]")+
		deployment("provisioner", "annotations: {nodefit.io/needed-by: csi}", "main", "tolerations: [{key: readiness.k8s.io/nodefit-storage, operator: Exists}]"),
		"deployment/renamed", "deployment/provisioner")
	output := viewer.succeeds(t, "doctor")
	assert.Contains(t, output, "Gate network waits for Deployment default/renamed, which does not tolerate readiness.k8s.io/nodefit-network, readiness.k8s.io/nodefit-storage.")
	assert.Contains(t, output, "Gate storage waits for Deployment default/provisioner, which does not tolerate readiness.k8s.io/nodefit-network.")
	assert.Equal(t, 2, strings.Count(output, "waits for Deployment"))
}
