package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// ReleaseOptions say how long a node has to prove itself.
type ReleaseOptions struct {
	Timeout time.Duration
	// Patience is how long a probe may fail before the node is refused.
	Patience time.Duration
	// AwaitReboot waits for a boot after the one in the node's record.
	AwaitReboot bool
	// Force asks for no proof.
	Force bool
}

// Release puts nodes back in service. One that is refused does not hold up the rest.
func Release(ctx context.Context, c *cluster.Client, out *screen.Screen, choice Choice, o ReleaseOptions) error {
	var workers []*worker
	err := choice.each(ctx, c, func(n fleet.Node) {
		// A recheck shuts every gate for a moment, which a selector must not do to a whole pool.
		if _, open := fleet.MaintenanceOf(n.Node); open || len(choice.Names) > 0 {
			workers = append(workers, &worker{client: c, out: out, node: n.Name})
		}
	})
	if err != nil {
		return err
	}
	if len(workers) == 0 {
		out.Line("None of these nodes is in maintenance.")
	}
	var errs []error
	for _, w := range workers {
		if err := w.release(ctx, o); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", w.node, err))
		}
	}
	return errors.Join(errs...)
}

func (w *worker) release(ctx context.Context, o ReleaseOptions) error {
	node, err := w.client.Node(ctx, w.node)
	if err != nil {
		return err
	}
	record, open := fleet.MaintenanceOf(node)
	// A node that was only planned never left service, and has nothing to prove.
	if !o.Force && record.Phase != fleet.Planned {
		t := trial{worker: w, ReleaseOptions: o}
		if open {
			t.oldBoot = record.BootID
		}
		if err := t.hold(ctx); err != nil {
			return err
		}
	}
	if err := w.withdraw(ctx); err != nil {
		return err
	}
	var outcome string
	if err := w.client.EditNode(ctx, w.node, func(node *corev1.Node) { outcome = closeRecord(node) }); err != nil {
		return err
	}
	w.say("%s", outcome)
	return nil
}

// closeRecord ends a node's maintenance, and says how.
func closeRecord(node *corev1.Node) (outcome string) {
	m, open := fleet.MaintenanceOf(node)
	switch outcome = "released"; {
	case !open:
		outcome = "not in maintenance"
	case m.Phase == fleet.Planned, m.Phase == fleet.Draining:
		outcome = "maintenance called off"
		delete(node.Annotations, fleet.MaintenanceAnnotation)
	default:
		fleet.Maintenance{Reason: m.Reason, By: m.By, Phase: fleet.Released, Since: time.Now().UTC()}.Record(node)
	}
	switch {
	case !node.Spec.Unschedulable:
		return outcome
	case open && ownsCordon(m, node):
		node.Spec.Unschedulable = false
		return outcome + ", and uncordoned"
	}
	return fmt.Sprintf(`%s. The cordon is someone else's, so it stays; "kubectl uncordon %s" lifts it`, outcome, node.Name)
}

// A trial has a node's agent check everything afresh, and awaits the verdict.
type trial struct {
	*worker
	ReleaseOptions
	oldBoot string
	// recheck is the order, once it has been given.
	recheck      string
	failingSince time.Time
}

func (t *trial) hold(ctx context.Context) error {
	t.awaited = ""
	err := cluster.Poll(ctx, t.Timeout, func(ctx context.Context) (bool, error) {
		passed, err := t.step(ctx)
		if cluster.IsTransient(err) { // the node in maintenance may be the API server's own
			t.waitFor("the API server")
			return false, nil
		}
		return passed, err
	})
	if errors.Is(err, cluster.ErrTimeout) {
		return fmt.Errorf(`not released: after %s, still waiting for %s. See "kubectl nodefit explain %s"; `+
			`"kubectl nodefit release --force" skips the checks`, t.Timeout, t.awaited, t.node)
	}
	return err
}

func (t *trial) step(ctx context.Context) (passed bool, err error) {
	node, err := t.client.CoreV1().Nodes().Get(ctx, t.node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, errors.New("the Node has been deleted, and its maintenance with it")
	} else if err != nil {
		return false, err
	}
	agents, err := fleet.ListAgents(ctx, t.client, t.node)
	if err != nil {
		return false, err
	}
	n := fleet.Read(node)
	switch agentProblem := agents.Problem(n, time.Now()); {
	case !n.Reported() && !agents.HasPodOn(t.node):
		return false, errors.New("not released: no agent has reported on this node, so nothing can check it. Install nodefit, or release it with --force")
	case agentProblem != nil:
		t.waitFor("the agent: " + agentProblem.Message)
	case t.AwaitReboot && n.Summary.BootID == t.oldBoot:
		t.waitFor("the node to reboot")
	case !n.KubeletReady():
		t.waitFor("the kubelet to be ready")
	case t.recheck == "" || n.Annotations[nodeapi.RecheckAnnotation] != t.recheck:
		// Only now: an agent does not act on an order that was there before it first reported.
		t.recheck = t.client.RequestID(ctx)
		t.waitFor("fresh checks")
		return false, t.client.Annotate(ctx, t.node, nodeapi.RecheckAnnotation, t.recheck)
	case n.Summary.Recheck == t.recheck:
		return t.judge(n)
	}
	return false, nil
}

// judge reads a summary that the recheck has gone into.
func (t *trial) judge(n fleet.Node) (passed bool, err error) {
	failing, unsure := unproven(n.Summary)
	_, problems := fleet.Assess(n, nil)
	if len(failing) == 0 {
		t.failingSince = time.Time{}
	} else if t.failingSince.IsZero() {
		t.failingSince = time.Now()
	}
	switch {
	case len(failing) > 0:
		var faults []string
		for _, p := range problems {
			if slices.Contains(failing, p.Probe) && (p.State != fleet.Warn || onlyWarns(n.Summary, p.Probe)) {
				faults = append(faults, p.Text())
			}
		}
		evidence := nodeapi.Clean(fmt.Sprintf("%s (%s)", strings.Join(failing, ", "), strings.Join(faults, "; ")))
		if time.Since(t.failingSince) >= t.Patience {
			return false, fmt.Errorf(`not released, as it still fails %s. See "kubectl nodefit explain %s"`, evidence, t.node)
		}
		t.waitFor("a pass from " + evidence)
	case len(unsure) > 0:
		t.waitFor(nodeapi.Clean("a verdict from " + strings.Join(unsure, ", ")))
	default:
		t.say("every gate has passed")
		for _, p := range problems {
			if p.State != fleet.InMaintenance {
				t.say("note: %s", p.Text())
			}
		}
		return true, nil
	}
	return false, nil
}

func onlyWarns(s *nodeapi.Summary, probe string) bool {
	p, _ := s.Probe(probe)
	return p.Status == nodeapi.Warn
}

// unproven lists what keeps a node from passing. An open gate is not enough:
// one opens in the end on a probe that could not measure.
func unproven(s *nodeapi.Summary) (failing, unsure []string) {
	for _, g := range s.Gates {
		if g.State != nodeapi.Open && len(g.Causes) == 0 {
			unsure = append(unsure, "gate "+g.Name)
		}
		for _, name := range slices.Concat(g.Probes, g.Conditions) {
			switch p, _ := s.Probe(name); {
			case p.Silence != nil:
			case p.Status == nodeapi.Fail, p.Status == nodeapi.Warn && slices.Contains(g.Causes, name): // by failOn
				failing = append(failing, name)
			case p.Status == nodeapi.Unknown, slices.Contains(g.Causes, name):
				unsure = append(unsure, name)
			}
		}
	}
	slices.Sort(failing)
	slices.Sort(unsure)
	return slices.Compact(failing), slices.Compact(unsure)
}
