package maintenance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
)

var now = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func TestCordonRecordsWhoseCordonItIs(t *testing.T) {
	for name, c := range map[string]struct {
		before   fleet.Maintenance
		cordoned bool
		want     fleet.Maintenance
	}{
		"in service":               {fleet.Maintenance{Phase: fleet.Planned}, false, fleet.Maintenance{Phase: fleet.Draining, Cordoned: true}},
		"cordoned by someone else": {fleet.Maintenance{Phase: fleet.Planned}, true, fleet.Maintenance{Phase: fleet.Draining}},
		"drained already":          {fleet.Maintenance{Phase: fleet.Drained, Cordoned: true}, true, fleet.Maintenance{Phase: fleet.Drained, Cordoned: true}},
		"uncordoned since":         {fleet.Maintenance{Phase: fleet.Drained}, false, fleet.Maintenance{Phase: fleet.Draining, Cordoned: true}},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: c.cordoned}}
		cordon(&c.before, node, nil)
		assert.Equal(t, c.want, c.before, name)
		assert.True(t, node.Spec.Unschedulable, name)
	}
}

func TestEndMaintenanceLiftsOnlyOurOwnCordon(t *testing.T) {
	for name, c := range map[string]struct {
		record  fleet.Maintenance
		manager string
		want    Event
		phase   fleet.Phase
	}{
		"ours":                 {fleet.Maintenance{Phase: fleet.Worked, Cordoned: true}, "kubectl-nodefit", Event{Kind: Released, Cordon: CordonLifted}, fleet.Released},
		"placed again by hand": {fleet.Maintenance{Phase: fleet.Drained, Cordoned: true}, "kubectl", Event{Kind: Released, Cordon: CordonKept}, fleet.Released},
		"there before":         {fleet.Maintenance{Phase: fleet.Drained}, "kubectl-nodefit", Event{Kind: Released, Cordon: CordonKept}, fleet.Released},
		"half drained":         {fleet.Maintenance{Phase: fleet.Draining, Cordoned: true}, "kubectl-nodefit", Event{Kind: CalledOff, Cordon: CordonLifted}, ""},
		"released already":     {fleet.Maintenance{Phase: fleet.Released, Cordoned: true}, "kubectl-nodefit", Event{Kind: NotInMaintenance, Cordon: CordonKept}, fleet.Released},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}
		node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: c.manager, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:unschedulable":{}}}`)}}
		c.record.Record(node)

		assert.Equal(t, c.want, endMaintenance(node, ReleaseOptions{}, now), name)
		assert.Equal(t, c.want.Cordon == CordonKept, node.Spec.Unschedulable, name)
		after, _ := fleet.MaintenanceOf(node)
		assert.Equal(t, c.phase, after.Phase, name)
	}
}

func TestAConditionThatSomeoneElseMadeTrueIsLeftAlone(t *testing.T) {
	theirs := corev1.NodeCondition{Type: corev1.NodeDrainInProgress, Status: corev1.ConditionTrue, Reason: "AdminRequested"}
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{theirs}}}
	conditions{corev1.NodeDrainInProgress: false, corev1.NodeDrained: true}.apply(node, "test", metav1.NewTime(now))
	assert.Equal(t, corev1.ConditionTrue, fleet.Read(node).Condition(corev1.NodeDrained).Status)
	removeConditions(node)
	assert.Equal(t, []corev1.NodeCondition{theirs}, node.Status.Conditions)
}

func TestANodeThatChangesHandsKeepsOnlyTheProgressThatStillHolds(t *testing.T) {
	first, second := fleet.Owner{Kind: fleet.ByCommand, ID: "1"}, fleet.Owner{Kind: fleet.ByCommand, ID: "2"}
	for name, c := range map[string]struct {
		phase  fleet.Phase
		reason string
		owner  fleet.Owner
		want   fleet.Maintenance
	}{
		"the same run again":     {fleet.Drained, "BIOS", first, fleet.Maintenance{Phase: fleet.Drained, Cordoned: true, Work: "job"}},
		"a new attempt":          {fleet.Drained, "BIOS", second, fleet.Maintenance{Phase: fleet.Drained, Cordoned: true, Attempt: 1}},
		"work that succeeded":    {fleet.Worked, "BIOS", second, fleet.Maintenance{Phase: fleet.Worked, Cordoned: true, Attempt: 1}},
		"other work":             {fleet.Worked, "DIMM", second, fleet.Maintenance{Phase: fleet.Drained, Cordoned: true, Attempt: 1}},
		"other work, in service": {fleet.Soaking, "DIMM", second, fleet.Maintenance{Phase: fleet.Planned}},
	} {
		present := fleet.Maintenance{Reason: "BIOS", Phase: c.phase, Owner: first, Cordoned: true, Work: "job"}
		c.want.Reason, c.want.Owner = c.reason, c.owner
		assert.Equal(t, c.want, adopt(present, fleet.Maintenance{Reason: c.reason, Phase: fleet.Planned, Owner: c.owner}, false), name)
	}
}
