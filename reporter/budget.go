package reporter

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// forbearance is how many attempts in a row may fail before the budget counts
// as unavailable. One busy moment of the API server should not lift a pending
// taint, nor have every node that waits write to it.
const forbearance = 2

// A budget gets this node a slot for each failed taint that needs one, and
// gives back the rest. No agent ever touches another's slot, so no interleaving
// can put more taints on than there are slots.
type budget struct {
	reporter *Reporter
	slots    *slots
	claims   map[string]*claim
	// tidy is when release should next try, after it failed.
	tidy      time.Time
	tidyDelay backoff
}

// A claim is one gate's wish for a slot.
type claim struct {
	terms terms
	// slot names the Lease that the taint may rest on, and withheld says why
	// there is none. Neither is set until the budget has answered.
	slot     string
	withheld nodeapi.Withheld
	// due is when to ask; zero if there is no need.
	due   time.Time
	delay backoff
	// failures counts the attempts in a row that got no answer.
	failures int
	// cursor is the next slot to try, so that a node that waits tries them all in turn.
	cursor int
}

// terms are all that decides which slots a claim may take.
type terms struct {
	gate, taintKey string
	budget         verdict.Budget
	pool           string
}

func newBudget(r *Reporter) *budget {
	return &budget{
		reporter:  r,
		slots:     &slots{api: r.api, namespace: r.namespace},
		claims:    map[string]*claim{},
		tidyDelay: backoff{initial: time.Second, limit: 5 * time.Minute},
	}
}

// follow opens and drops claims to match a plan.
func (b *budget) follow(plan *verdict.Plan, node *corev1.Node) {
	old := b.claims
	b.claims = map[string]*claim{}
	for _, t := range plan.Taints {
		if t.Budget == nil {
			continue
		}
		wanted := terms{gate: t.Gate, taintKey: t.Key, budget: *t.Budget, pool: node.Labels[t.Budget.PoolLabel]}
		c := old[t.Gate]
		if c == nil || c.terms != wanted {
			c = newClaim(wanted, node)
			b.slots.recount()
		}
		b.claims[t.Gate] = c
	}
}

func newClaim(t terms, node *corev1.Node) *claim {
	c := &claim{terms: t, due: time.Now(), delay: backoff{initial: 2 * time.Second, limit: 2 * time.Minute}, cursor: -1}
	// A node that was waiting still is, so that a restart writes nothing.
	if summary, _ := nodeapi.ReadSummary(node.Annotations); summary != nil && len(taintsWithKey(node, t.taintKey)) == 0 {
		gate, _ := summary.Gate(t.gate)
		c.withheld = gate.Withheld
	}
	return c
}

// allowed returns the taints that may be on the Node now.
func (b *budget) allowed(plan *verdict.Plan, node *corev1.Node) (taints []nodeapi.Taint) {
	for _, t := range plan.Taints {
		switch c := b.claims[t.Gate]; {
		case plan.Summary == nil: // an agent with no config keeps taints, but puts none back
			taints = append(taints, taintsWithKey(node, t.Key)...)
		case t.Budget == nil, c.slot != "":
			taints = append(taints, t.Taint)
		case c.withheld == "":
			// Until the budget has answered, the gate keeps what it has, so there is no gap.
			kept := taintsWithKey(node, t.Key)
			if join := plan.Summary.JoinTaint; len(kept) == 0 {
				kept = slices.Concat(taintsWithKey(node, join), taintsWithKey(node, verdict.TaintKeys{PendingPrefix: join}.Pending(t.Gate)))
			}
			taints = append(taints, kept...)
		}
	}
	return taints
}

// settle asks for the slots that are due, and reports whether it asked for any.
func (b *budget) settle(ctx context.Context, node *corev1.Node) (asked bool) {
	for _, gate := range slices.Sorted(maps.Keys(b.claims)) {
		if c := b.claims[gate]; !c.due.IsZero() && !time.Now().Before(c.due) {
			b.ask(ctx, node, c)
			asked = true
		}
	}
	return asked
}

func (b *budget) ask(ctx context.Context, node *corev1.Node, c *claim) {
	tainted := len(taintsWithKey(node, c.terms.taintKey)) > 0
	tries := slotTries
	if tainted {
		tries *= 4 // rather than lift a taint that the budget has room for
	}
	slot, limit, err := b.slots.acquire(ctx, node, c.terms, &c.cursor, tries)
	was := c.withheld
	if c.failures++; err == nil {
		c.failures, b.tidy = 0, time.Time{}
	}
	switch {
	case slot != "":
		c.withheld, c.slot, c.due = "", slot, time.Time{}
		c.delay.reset()
		return
	case err == nil:
		c.withheld, c.slot = nodeapi.BudgetSpent, ""
	case tainted:
		slog.Warn("cannot confirm the budget; the taint stays", "gate", c.terms.gate, "err", err)
	case c.failures > forbearance:
		c.withheld, c.slot = nodeapi.BudgetUnavailable, ""
	}
	c.due = time.Now().Add(c.delay.next(err))
	switch {
	case c.withheld == was || ctx.Err() != nil:
	case c.withheld == nodeapi.BudgetSpent:
		b.reporter.warn(string(c.withheld), "gate %s is closed, but its taint is withheld: no free slot was found in its budget of %d (maxTainted: %s)", c.terms.gate, limit, c.terms.budget.Max)
	case c.withheld == nodeapi.BudgetUnavailable:
		b.reporter.warn(string(c.withheld), "gate %s is closed, but its taint is withheld: the budget cannot be consulted: %v", c.terms.gate, err)
	}
}

// forgo gives up the slot of a taint that may not be written, until that is next tried.
func (b *budget) forgo(gate string) {
	if c := b.claims[gate]; c != nil && c.slot != "" {
		c.withheld, c.slot, c.due = nodeapi.WriteDenied, "", time.Now().Add(withJitter(deniedRetry))
	}
}

// recheck has every slot confirmed: someone may have deleted it, or the cluster shrunk.
func (b *budget) recheck() {
	b.slots.forget()
	for _, c := range b.claims {
		if c.slot != "" {
			c.due = time.Now()
		}
	}
}

// release gives back every slot that no taint rests on, or soon may.
func (b *budget) release(ctx context.Context, node *corev1.Node, latest func(context.Context) (*corev1.Node, error)) {
	if time.Now().Before(b.tidy) {
		return
	}
	err := b.slots.find(ctx, node)
	if err == nil && len(b.spare(node)) > 0 {
		// The watch may be behind, and the taint still on.
		if node, err = latest(ctx); err == nil {
			err = b.slots.free(ctx, b.spare(node))
		}
	}
	if b.tidy = (time.Time{}); err == nil {
		b.tidyDelay.reset()
	} else if ctx.Err() == nil {
		if b.tidyDelay.last == 0 {
			slog.Warn("cannot free budget slots; still trying", "err", err)
		}
		b.tidy = time.Now().Add(b.tidyDelay.next(err))
	}
}

func (b *budget) spare(node *corev1.Node) []slot {
	return slices.DeleteFunc(slices.Clone(b.slots.held), func(s slot) bool {
		switch c := b.claims[s.gate]; {
		case c == nil || c.terms.taintKey != s.taintKey || c.withheld != "":
			return len(taintsWithKey(node, s.taintKey)) > 0
		case c.slot == "":
			return true // the next attempt may use it
		default:
			return s.name == c.slot
		}
	})
}

func (b *budget) withheld(gate string) nodeapi.Withheld {
	if c := b.claims[gate]; c != nil {
		return c.withheld
	}
	return ""
}

// next is when there is something to try again; zero for never.
func (b *budget) next() time.Time {
	next := b.tidy
	for _, c := range b.claims {
		next = earliest(next, c.due)
	}
	return next
}
