package reporter

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/version"
)

// An editor decides which edits to write to one Node. It combines the diff with
// the budget, the write backoff and what it remembers of earlier writes. It does no I/O.
type editor struct {
	inPod        bool
	recordEvents func(...verdict.Event)
	budget       *budget
	devices      deviceTaints
	writeBackoff writeBackoff
	// rateLimited is set while the limit on writes is being hit.
	rateLimited bool

	// owned lists our entries, in case someone deletes the annotation that does.
	owned nodeapi.Owned
	// published holds each condition as it was when its status last matched a plan.
	published map[string]corev1.NodeCondition
	// labelConflicts are the planned labels that someone else has set to another value.
	labelConflicts []string
	summaries      summaryCache
}

func newEditor(inPod bool, recordEvents func(...verdict.Event)) *editor {
	return &editor{inPod: inPod, recordEvents: recordEvents, budget: newBudget(), writeBackoff: writeBackoff{}, published: map[string]corev1.NodeCondition{}}
}

// startSync must be called at the start of each sync.
func (e *editor) startSync(now time.Time, plan *verdict.Plan, node *corev1.Node) {
	e.writeBackoff.startSync(now)
	e.budget.updateClaims(now, plan, e.devices.asTaints(node), e.summaries.of(node))
}

// diff compares a plan with a Node.
func (e *editor) diff(now time.Time, plan *verdict.Plan, node *corev1.Node) diff {
	d := diff{node: node, plan: plan, now: metav1.NewTime(now), recorded: e.summaries.of(node), owned: e.owned, published: e.published}
	if d.recorded != nil {
		d.owned = union(d.owned, d.recorded.Owns)
	} else {
		// Without the annotation, managedFields still shows which labels we wrote.
		for _, fields := range node.ManagedFields {
			d.owned.Labels = merge(d.owned.Labels, nodeapi.ManagedLabels(fields.FieldsV1.GetRawBytes()))
		}
	}
	for _, want := range plan.Conditions {
		if have, _ := findCondition(node, want.Type); string(have.Status) == want.Status {
			e.published[want.Type] = have
		}
	}
	return d
}

// statusEdits returns the edits of the annotation, the conditions and the labels.
func (e *editor) statusEdits(d diff, heartbeatDue bool) ([]edit, error) {
	labels, conflicts := d.labels()
	for _, key := range conflicts {
		if !slices.Contains(e.labelConflicts, key) {
			e.recordEvents(warning("LabelConflict", "label %s was set by someone else, so it is left as %q and not set to %q", key, d.node.Labels[key], d.plan.Labels[key]))
		}
	}
	e.labelConflicts = conflicts
	return e.withAnnotation(d, slices.Concat(d.conditions(heartbeatDue), labels))
}

// taintEdits returns the edits of the annotation and the taints.
func (e *editor) taintEdits(d diff) ([]edit, error) {
	allowed := e.budget.allowedTaints(d.plan, d.node)
	return e.withAnnotation(d, d.taints(e.devices.leftForNode(allowed, d.node, summaryOf(d.plan).JoinTaint)))
}

// withAnnotation drops the edits that must wait. It puts the annotation's edit
// first, so that an entry is recorded as ours no later than it is added.
func (e *editor) withAnnotation(d diff, edits []edit) ([]edit, error) {
	edits = e.writeBackoff.filter(d.now.Time, edits)
	if d.plan.Summary == nil {
		return edits, nil
	}
	summary := e.summary(d.plan)
	summary.Owns = d.ownedAfter(edits)
	summary.Owns.DeviceTaints = e.devices.mayHaveRules()
	annotation, proposed, err := d.annotation(summary)
	if len(annotation) > 0 {
		e.summaries.proposed = proposed
	}
	// The annotation may be written and a removal denied. So keep an entry in the
	// owned list until the API server confirms that it was removed.
	e.owned = union(summary.Owns, nodeapi.Owned{
		Conditions: d.staleConditions(),
		Labels:     d.staleLabels(),
		Taints:     slices.DeleteFunc(d.ownTaints(), func(key string) bool { return !slices.Contains(d.owned.Taints, key) }),
	})
	return slices.Concat(e.writeBackoff.filter(d.now.Time, annotation), edits), err
}

// summary returns the plan's summary, with the fields that only the reporter knows.
func (e *editor) summary(plan *verdict.Plan) nodeapi.Summary {
	summary := *plan.Summary
	summary.Agent, summary.InPod, summary.Gates = version.String(), e.inPod, slices.Clone(summary.Gates)
	summary.RateLimited = e.rateLimited
	for i, g := range summary.Gates {
		summary.Gates[i].Withheld, summary.Gates[i].Limit = e.budget.outcome(g.Name)
		summary.Gates[i].Devices = e.devices.describe(g)
		if g.Taint != nil && summary.Mode == nodeapi.Enforce && e.writeBackoff.denied(taintEntry(g.Taint.Key), g.Taint.String()) {
			summary.Gates[i].Withheld = nodeapi.WriteDenied
		}
	}
	return summary
}

// recordWrite records edits that the API server accepted.
func (e *editor) recordWrite(now time.Time, edits []edit) {
	for _, written := range edits {
		if e.writeBackoff.recordWrite(now, written) {
			e.recordEvents(warning("WriteContested", "something keeps undoing our %s, so it is repaired less and less often", written.entry))
		}
	}
}

// recordFailure records that the edits made from d could not be written. A label
// that we failed to add is not ours: someone else may have set it by now.
func (e *editor) recordFailure(d diff) { e.owned = d.owned }

// withholdDeniedTaints tells the budget which of the plan's taints the API server denies.
func (e *editor) withholdDeniedTaints(now time.Time, plan *verdict.Plan) {
	for _, t := range plan.Taints {
		if e.writeBackoff.denied(taintEntry(t.Key), t.String()) {
			// Take no slot before the write backoff ends: the taint could not be
			// written, and the slot would be given up again.
			retryAt := latest(now.Add(firstDeniedRetry), e.writeBackoff[taintEntry(t.Key)].retryAt)
			e.budget.recordTaintDenied(t.Gate, retryAt)
		}
	}
}

func union(a, b nodeapi.Owned) nodeapi.Owned {
	return nodeapi.Owned{Conditions: merge(a.Conditions, b.Conditions), Taints: merge(a.Taints, b.Taints), Labels: merge(a.Labels, b.Labels)}
}

// merge returns the keys of both lists, sorted and once each.
func merge(a, b []string) []string {
	keys := slices.Concat(a, b)
	slices.Sort(keys)
	return slices.Compact(keys)
}
