package fleet

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

func TestOnlyAConditionWithoutAFailureIsHealthy(t *testing.T) {
	const isTrue, isFalse = corev1.ConditionTrue, corev1.ConditionFalse
	var (
		ok      = nodeapi.Probe{Status: nodeapi.OK}
		absent  = nodeapi.Probe{Status: nodeapi.Absent}
		warns   = nodeapi.Probe{Status: nodeapi.Warn, Findings: []nodeapi.Finding{{Reason: "Why"}}}
		fails   = nodeapi.Probe{Status: nodeapi.Fail, Findings: []nodeapi.Finding{{Reason: "Why"}}}
		missing = nodeapi.Probe{}
	)
	for name, c := range map[string]struct {
		reported nodeapi.Probe
		kind     string
		status   corev1.ConditionStatus
		message  string
		healthy  bool
	}{
		"ok":                                   {ok, memoryReady, isTrue, healthyMessage, true},
		"a warning":                            {warns, memoryReady, isTrue, "DIMM_A1", true},
		"a failure":                            {fails, memoryReady, isFalse, "DIMM_A1", false},
		"unknown":                              {ok, memoryReady, corev1.ConditionUnknown, "hung", false},
		"a failure that the annotation lacks":  {ok, memoryReady, isFalse, "DIMM_A1", false},
		"a recovery that the annotation lacks": {fails, memoryReady, isTrue, healthyMessage, true},
		"a warning with no annotation":         {missing, memoryReady, isTrue, "DIMM_A1", true},
		"a failure with no annotation":         {missing, "nodefit.io/Scratch", isFalse, "full", false},
		"True is the problem, and it is ok":    {ok, kernelDeadlock, isFalse, healthyMessage, true},
		"True is the problem, and it warns":    {warns, kernelDeadlock, isFalse, "slow", true},
		"True is the problem, and it fails":    {fails, kernelDeadlock, isTrue, "hung", false},
		"the same, under a misleading name":    {fails, "nodefit.io/ScratchReady", isTrue, "full", false},
		"False is the problem, and it fails":   {fails, "ScratchWorks", isFalse, "full", false},
		"another tool's":                       {missing, kernelDeadlock, isFalse, "", false},
		"another tool's, and ours is absent":   {absent, kernelDeadlock, isFalse, "", false},
		"a remedy that is not needed":          {missing, nodeapi.RebootCondition, isFalse, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			n := healthyNode("a")
			n.Summary.Booted = reportedAt
			if c.reported.Status != "" {
				c.reported.Condition = c.kind
				n.Summary.Probes = append(n.Summary.Probes, c.reported)
			}
			condition(reportedAt, c.kind, c.status, "Why", c.message)(&n)
			assert.Equal(t, c.healthy, slices.Contains(n.HealthyConditions(), corev1.NodeConditionType(c.kind)))
		})
	}
}
