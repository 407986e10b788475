package accept

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/events"
	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// looksPerRound bounds the nodes that a round reads from the API server in order to start them.
	looksPerRound = 20
	// A node that could not start is looked at again after lookAgain. If it is in service it
	// may be busy for days, so it waits for a tenth of the time that it has waited, up to lookAgainAtMost.
	lookAgain       = 3 * time.Second
	lookAgainAtMost = 30 * time.Minute
)

// startAll starts runs as far as the limit allows, the most urgent first. It returns how many demands still wait.
func (r *reconciler) startAll(ctx context.Context, now time.Time) (waiting int) {
	var line []string
	for name, e := range r.entries {
		if r.runs[name] == nil && r.config.isTime(e.need, e.tried, now) {
			line = append(line, name)
		} else if r.runs[name] == nil && e.need == retryNeed {
			waiting++
		}
	}
	slices.SortFunc(line, func(a, b string) int {
		x, y := r.entries[a], r.entries[b]
		return cmp.Or(cmp.Compare(y.need, x.need), x.since.Compare(y.since), x.tried.Compare(y.tried), strings.Compare(a, b))
	})
	limit, looks := max(1, r.config.MaxAtOnce.Of(len(r.entries))), looksPerRound
	for _, name := range line {
		e, places := r.entries[name], limit
		if e.need == retestNeed {
			places = (limit + 1) / 2 // the rest are kept for the nodes that cannot work until they are tested
		}
		var err error
		switch full := len(r.runs) >= places; {
		case looks == 0, now.Before(e.nextLook), full && (e.need == retestNeed || e.toldOfWait):
		case full:
			looks, e.toldOfWait = looks-1, true
			err = r.tellOfWait(ctx, name, fmt.Sprintf("a turn, with %d at a time being tested", limit))
		default:
			looks, e.nextLook = looks-1, now.Add(min(max(lookAgain, now.Sub(e.since)/10), lookAgainAtMost))
			err = r.start(ctx, name, now)
		}
		logError(ctx, name, "start the tests", err)
		if e.need > retestNeed && r.runs[name] == nil {
			waiting++
		}
	}
	return waiting
}

// start decides again from the live Node, since the cache may be behind.
func (r *reconciler) start(ctx context.Context, name string, now time.Time) error {
	node, err := r.live.Node(ctx, name)
	if err != nil {
		return err
	}
	v := viewOf(node)
	need := v.need()
	if !r.config.isTime(need, v.record.Tried, now) {
		return nil
	}
	obstacle, tests := v.obstacle(), r.config.testsFor(node)
	var pods []string
	if obstacle == "" && len(tests) > 0 {
		if pods, err = fleet.PodsAtWork(ctx, r.live, v.Node); err != nil {
			return err
		}
	}
	if len(pods) > 0 && !v.mayRunBesidePods() {
		obstacle = acceptance.WaitsForPods
	}
	switch {
	case obstacle != "" && need == retestNeed:
		return nil
	case obstacle != "":
		return r.tellOfWait(ctx, name, obstacle)
	}

	run := &acceptance.Run{Started: now.UTC(), Result: acceptance.Result{
		For: v.agent.Demand.ID, Model: r.config.Peers.modelOf(v.Node), BesidePods: len(pods) > 0,
	}}
	why := "the node is idle"
	if run.Exempt = len(tests) == 0; !run.Exempt {
		run.Test = tests[0]
	}
	if need > retestNeed {
		why = v.agent.Demand.Why
	}
	r.runs[name] = &runState{} // first, since the write may succeed and its answer be lost
	if err := r.editRecord(ctx, name, func(_ view, record *acceptance.Record) { record.Run, record.Waits, record.WaitsFor = run, "", "" }); err != nil {
		return err
	}
	events.Normal(ctx, r.live, name, "TestsStarted", fmt.Sprintf("running %s, because %s", cmp.Or(strings.Join(tests, ", "), "no test"), why))
	return nil
}

// tellOfWait lets the agent say in its finding what the demand waits for.
func (r *reconciler) tellOfWait(ctx context.Context, name, what string) error {
	return r.editRecord(ctx, name, func(v view, record *acceptance.Record) {
		if v.need() > retestNeed {
			record.Waits, record.WaitsFor = what, v.agent.Demand.ID
		}
	})
}

// editRecord changes the live record, and writes nothing if it stays the same. change may be called several times.
func (r *reconciler) editRecord(ctx context.Context, name string, change func(view, *acceptance.Record)) error {
	return r.live.EditNode(ctx, name, func(node *corev1.Node) {
		v := viewOf(node)
		before := v.record.Encode()
		change(v, &v.record)
		if after := v.record.Encode(); after != before {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, nodeapi.AcceptanceAnnotation, after)
		}
	})
}
