// Package doctor makes the checks of "kubectl nodefit doctor", which say whether
// enforce mode is safe to turn on, or a config file to roll out.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/preview"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// Options choose the nodes.
type Options struct {
	Selector string
	// StuckAfter is how long a certificate request may take.
	StuckAfter time.Duration
}

// An Outcome is how a check came out.
type Outcome string

const (
	OK Outcome = "ok"
	// Warn is worth fixing, but cannot leave a node stuck with a taint.
	Warn   Outcome = "warn"
	Unsafe Outcome = "unsafe"
	// Unchecked means that the user lacks a permission that the check needs.
	Unchecked Outcome = "unchecked"
)

// A Report has every check, passed or not.
type Report struct {
	// Safe is false if a check is unsafe, or if a check that can be unsafe was not made.
	Safe   bool    `json:"safe"`
	Checks []Check `json:"checks"`
	// Rulesets has the figures behind the check "ruleset".
	Rulesets fleet.Rulesets `json:"rulesets"`
	// Preview is set if the checks are of a config file.
	Preview *preview.Report `json:"preview,omitempty"`

	// heldInObserve counts the nodes that have the mode annotation.
	heldInObserve int
}

// A Check is one question and its answer.
type Check struct {
	Name     string     `json:"name"`
	Outcome  Outcome    `json:"outcome"`
	Findings []*Finding `json:"findings,omitempty"`
	// Notes are facts that need no fix.
	Notes []string `json:"notes,omitempty"`

	title string
}

// A Finding is one fault, with the nodes that share it.
type Finding struct {
	Problem string   `json:"problem"`
	Nodes   []string `json:"nodes,omitempty"`
	Fix     string   `json:"fix"`
}

// findings has one Finding for each problem, however many nodes have it.
type findings []*Finding

func (all *findings) add(problem, fix string, nodes ...string) {
	i := slices.IndexFunc(*all, func(f *Finding) bool { return f.Problem == problem })
	if i < 0 {
		i, *all = len(*all), append(*all, &Finding{Problem: problem, Fix: fix})
	}
	(*all)[i].Nodes = append((*all)[i].Nodes, nodes...)
}

func (all *findings) countNodes() (count int) {
	for _, f := range *all {
		count += len(f.Nodes)
	}
	return count
}

// A check is a question, with what was found or the error that kept it from being asked.
type check struct {
	name string
	// title says that all is well, and titleIfFound what is wrong.
	title, titleIfFound string
	ifFound             Outcome
	found               findings
	err                 error
	notes               []string
}

// Examine makes every check that the user has the rights for.
func Examine(ctx context.Context, c *cluster.Client, options Options) (*Report, error) {
	nc, err := newNodeChecks(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := eachNode(ctx, c, options.Selector, nc.add); err != nil {
		return nil, err
	}
	daemonSets, daemonSetErr := listDaemonSets(ctx, c)
	requests, requestErr := stuckRequests(ctx, c, options, nc.names)
	rulesetNotes := nc.ruleset.notes(nc.unwatched.countNodes(), options.Selector != "")

	r := &Report{Safe: true, Rulesets: nc.ruleset.totals, heldInObserve: nc.heldInObserve.countNodes()}
	return r, r.record(append(tolerationChecks(ctx, c, nc.gates, daemonSets, daemonSetErr), []check{
		{
			name: "gate-selectors", ifFound: Unsafe, found: gateSelectors(daemonSets), err: daemonSetErr,
			title: "No DaemonSet selects on a gate's label", titleIfFound: "A DaemonSet selects on a gate's label",
		},
		{
			name: "agents", ifFound: Unsafe, found: nc.unwatched,
			title: "Every Linux node has a live agent", titleIfFound: "A node has no live agent",
		},
		{
			name: "config", ifFound: Unsafe, found: nc.misconfigured,
			title: "Every agent's config is valid", titleIfFound: "An agent's config is invalid",
		},
		{
			name: "mode-annotation", ifFound: Warn, found: nc.heldInObserve,
			title: "No annotation holds a node in observe mode", titleIfFound: "An annotation holds a node in observe mode",
		},
		{
			name: "gates", ifFound: Warn, found: nc.wouldTaint,
			title: "Enforcing would taint no node now", titleIfFound: "Enforcing would taint a node now",
		},
		{
			name: "probes", ifFound: Warn, found: nc.unknownProbes,
			title: "Every probe can measure", titleIfFound: "A probe cannot measure",
		},
		{
			name: "csi", ifFound: Warn, found: nc.unexpectedDrivers,
			title: "Every CSI driver is expected", titleIfFound: "A CSI driver is not expected",
		},
		{
			name: "budget", ifFound: Warn, found: nc.leakedSlots, err: nc.slotErr,
			title: "No budget slot has leaked", titleIfFound: "A budget slot has leaked",
		},
		{
			name: "version-skew", ifFound: Warn, found: nc.skewed,
			title: "Kubelet versions are within the skew policy", titleIfFound: "A kubelet's version is outside the skew policy",
		},
		{
			name: "certificates", ifFound: Warn, found: requests, err: requestErr,
			title: "No kubelet's certificate request is stuck", titleIfFound: "A kubelet's certificate request is stuck",
		},
		{
			name: "reservations", ifFound: Warn, found: nc.unreserved,
			title: "Every node reserves resources for the system", titleIfFound: "A node reserves no resources for the system",
		},
		{
			name: "ruleset", ifFound: Warn, found: nc.ruleset.findings(), notes: rulesetNotes,
			title: "The ruleset needs no attention", titleIfFound: "The ruleset needs attention",
		},
	}...))
}

// eachNode visits the selected Nodes. It fails if there is none on which an agent has reported.
func eachNode(ctx context.Context, c *cluster.Client, selector string, visit func(fleet.Node)) error {
	var matched, reported bool
	_, err := c.EachNode(ctx, selector, func(node *corev1.Node) {
		n := fleet.Read(node)
		matched, reported = true, reported || n.Reported()
		visit(n)
	})
	switch {
	case err != nil:
		return err
	case !matched && selector != "":
		return advice.NoMatch(selector)
	case !reported:
		return advice.ErrNotInstalled
	}
	return nil
}

// tolerationChecks leaves out the check of Deployments if the cluster has none that a probe waits for.
func tolerationChecks(ctx context.Context, c *cluster.Client, gates gateSet, daemonSets []*appsv1.DaemonSet, daemonSetErr error) []check {
	checks := []check{{
		name: "tolerations", ifFound: Unsafe, found: missingTolerations(daemonSets, gates.distinct), err: daemonSetErr,
		title:        "DaemonSets that a gate waits for tolerate the taints",
		titleIfFound: "A DaemonSet that a gate waits for does not tolerate the taints",
	}}
	deployments, err := listDeployments(ctx, c)
	if len(deployments) == 0 && err == nil {
		return checks
	}
	return append(checks, check{
		name: "deployments", ifFound: Warn, found: blockedDeployments(deployments, daemonSets, gates), err: err,
		title:        "Deployments that a gate waits for tolerate the pending taints",
		titleIfFound: "A Deployment that a gate waits for does not tolerate the pending taints",
	})
}

// record adds the checks' outcomes. It fails for any error but a lack of rights.
func (r *Report) record(checks []check) error {
	for _, c := range checks {
		result := Check{Name: c.name, Outcome: OK, Findings: c.found, Notes: c.notes, title: c.title}
		switch {
		case apierrors.IsForbidden(c.err):
			result.Outcome, result.Findings = Unchecked, findings{{Problem: c.err.Error(), Fix: advice.ForError(c.err)}}
		case c.err != nil:
			return fmt.Errorf("check %s: %w", c.name, c.err)
		case len(c.found) > 0:
			result.Outcome, result.title = c.ifFound, c.titleIfFound
		}
		r.Safe = r.Safe && (result.Outcome == OK || c.ifFound != Unsafe)
		r.Checks = append(r.Checks, result)
	}
	return nil
}

// Err is nil if the report is Safe.
func (r *Report) Err() error {
	const mend = "first mend what is marked unsafe or unchecked"
	switch {
	case r.Safe:
		return nil
	case r.Preview != nil:
		return errors.New("the file is not known to be safe to roll out; " + mend)
	}
	return errors.New("enforce mode is not known to be safe; " + mend)
}

// Print names a few nodes for each finding, or all of them if wide is set.
func (r *Report) Print(s *screen.Screen, wide bool) {
	conclusion := "Enforce mode is safe to turn on."
	if r.heldInObserve > 0 {
		conclusion += fmt.Sprintf(" It has no effect on %s until the annotation %s is removed.", words.Count(r.heldInObserve, "node"), nodeapi.ModeAnnotation)
	}
	if r.Preview != nil {
		conclusion = "As far as the Nodes tell, the file is safe to roll out."
		r.Preview.Print(s, wide)
		s.Line("")
	}
	for _, check := range r.Checks {
		s.Line("%-9s  %s", check.Outcome, check.title)
		for _, note := range check.Notes {
			s.Line("%9s  %s", "", note)
		}
		for _, f := range check.Findings {
			s.Line("%9s  - %s", "", f.Problem)
			if len(f.Nodes) > 0 {
				s.Line("%9s    On:  %s", "", words.Names(f.Nodes, wide))
			}
			s.Line("%9s    Fix: %s", "", f.Fix)
		}
	}
	if r.Safe {
		s.Line("")
		s.Line("%s", conclusion)
	}
}
