package repair

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/yamlconf"
)

var now = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func withJobs(keys ...string) Config {
	c := yamlconf.Defaults[Config]()
	c.templates = map[string]*batchv1.Job{}
	for _, key := range keys {
		c.templates[key] = &batchv1.Job{}
	}
	return c
}

func failure(action string, clears nodeapi.Clears, subject string) nodeapi.Finding {
	return nodeapi.Finding{Reason: "Fault", Severity: "fail", Action: action, Clears: clears, Subject: subject}
}

// failing is a cordoned node whose gpu probe closes a gate.
func failing(t *testing.T, findings ...nodeapi.Finding) *corev1.Node {
	text, err := json.Marshal(nodeapi.Summary{
		Version: nodeapi.SummaryVersion,
		Gates:   []nodeapi.Gate{{Name: "gpu", State: nodeapi.Closed, Causes: []string{"gpu"}}},
		Probes:  []nodeapi.Probe{{Name: "gpu", Status: nodeapi.Fail, Findings: findings}},
	})
	require.NoError(t, err)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{nodeapi.StateAnnotation: string(text)}},
		Spec:       corev1.NodeSpec{Unschedulable: true},
	}
}

func attempted(probe, action string, ago time.Duration) fleet.RepairAttempt {
	return fleet.RepairAttempt{RepairStep: fleet.RepairStep{Probe: probe, Action: action, Subjects: []string{"gpu0"}}, Time: now.Add(-ago)}
}

func TestWhatAFaultCallsFor(t *testing.T) {
	toReset, toReboot := failure(reset, nodeapi.ByReboot, "gpu0"), failure(reboot, nodeapi.ByReboot, "gpu1")
	type findings = []nodeapi.Finding
	type tried = []fleet.RepairAttempt
	for name, c := range map[string]struct {
		jobs     string
		findings findings
		tried    tried
		want     string
	}{
		"the mildest step":           {"gpu/reset reboot", findings{toReset}, nil, "run the reset Job"},
		"another probe's Job":        {"nvme/reset reboot", findings{toReset}, nil, "run the reboot Job"},
		"the strongest of two":       {"reset reboot", findings{toReset, toReboot}, nil, "run the reboot Job"},
		"back after a reset":         {"reset reboot", findings{toReset}, tried{attempted("gpu", reset, time.Hour)}, "run the reboot Job"},
		"back after a reboot":        {"reset reboot", findings{toReset}, tried{attempted("gpu", reboot, time.Hour)}, "drain the node and open a ticket"},
		"back after a long time":     {"reset reboot", findings{toReset}, tried{attempted("gpu", reboot, 25*time.Hour)}, "run the reset Job"},
		"after another fault":        {"reset reboot", findings{toReset}, tried{attempted("memory", reboot, time.Hour)}, "run the reset Job"},
		"no Job":                     {"reset", findings{toReboot}, nil, "there is no reboot Job"},
		"a part to replace":          {"reboot", findings{toReboot, failure(replace, nodeapi.ByAck, "")}, nil, "there is no replace Job"},
		"a Job that replaces":        {"replace", findings{failure(replace, nodeapi.ByAck, "")}, nil, "run the replace Job"},
		"damage that a reboot hides": {"reboot", findings{toReboot, failure(inspect, nodeapi.ByReboot, "")}, nil, "has to be examined"},
		"a side effect of the fault": {"reboot", findings{toReboot, failure(inspect, nodeapi.ByRecovery, "")}, nil, "run the reboot Job"},
		"one that clears by itself":  {"reboot", findings{failure(inspect, nodeapi.ByRecovery, "")}, nil, "^open a ticket"},
	} {
		f := faultOf(fleet.Read(failing(t, c.findings...)))
		assert.Regexp(t, c.want, withJobs(strings.Fields(c.jobs)...).decide(f, fleet.Repairs{Attempts: c.tried}, now).String(), name)
	}
	warning := nodeapi.Finding{Severity: "warn", Action: replace}
	assert.Zero(t, faultOf(fleet.Read(failing(t, warning, failure("", "", ""), failure("none", "", "")))).need)
}

// Whatever the node shows after each failure, and however long each attempt takes.
func TestANodeThatNothingMendsReachesAPersonAfterAFewAttempts(t *testing.T) {
	actions := []string{inspect, reset, reboot, replace}
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := withJobs(actions[1+random.IntN(3):]...)
		c.MaxAttempts = 1 + random.IntN(4)
		clock, repairs := now, fleet.Repairs{Step: fleet.RepairStep{Probe: "gpu", Action: actions[1+random.IntN(3)]}}
		for m := (fleet.Maintenance{}); m.Failure == ""; {
			require.Less(t, len(repairs.Attempts), min(c.MaxAttempts, 3), "seed %d", seed)
			for _, earlier := range repairs.Attempts {
				require.NotEqual(t, earlier.Action, repairs.Step.Action, "seed %d", seed)
			}
			m.Work, repairs.Attempts = "job", append(repairs.Attempts, fleet.RepairAttempt{RepairStep: repairs.Step, Time: clock})
			node := failing(t, failure(actions[random.IntN(4)], []nodeapi.Clears{nodeapi.ByRecovery, nodeapi.ByAck}[random.IntN(2)], ""))
			repairs.Record(node)
			clock = clock.Add(time.Duration(random.IntN(30)) * time.Hour)
			repairs = c.afterPass(&m, node, errors.New("it still fails"), clock)
		}
		require.True(t, repairs.Ticket.HandedOver && repairs.Ticket.RepairFailed, "seed %d", seed)
	}
}

func TestAResetAcknowledgesOnlyWhatItWasFor(t *testing.T) {
	wasReset := failure(reset, nodeapi.ByReboot, "gpu0")
	for name, c := range map[string]struct {
		findings []nodeapi.Finding
		want     bool
	}{
		"its own latch":          {[]nodeapi.Finding{wasReset}, true},
		"nothing is latched":     {[]nodeapi.Finding{failure(reset, nodeapi.ByRecovery, "gpu0")}, false},
		"another GPU has failed": {[]nodeapi.Finding{wasReset, failure(reset, nodeapi.ByReboot, "gpu1")}, false},
		"the GPU is lost":        {[]nodeapi.Finding{wasReset, failure(reboot, nodeapi.ByReboot, "gpu0")}, false},
		"a part is wearing out":  {[]nodeapi.Finding{wasReset, {Severity: "warn", Action: replace}}, false},
	} {
		node := failing(t, c.findings...)
		fleet.Repairs{Attempts: []fleet.RepairAttempt{attempted("gpu", reset, 0)}}.Record(node)
		acknowledgeReset(node)
		assert.Equal(t, c.want, node.Annotations[nodeapi.AckPrefix+"gpu"] != "", name)
	}
}
