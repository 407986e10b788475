// Package doctor makes the checks of "kubectl nodefit doctor", which say whether
// enforce mode is safe to turn on.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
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

// Examine makes every check that the user has the rights for.
func Examine(ctx context.Context, c *cluster.Client, options Options) (*Report, error) {
	nc, err := newNodeChecks(ctx, c)
	if err != nil {
		return nil, err
	}
	if _, err := c.EachNode(ctx, options.Selector, func(node *corev1.Node) { nc.add(fleet.Read(node)) }); err != nil {
		return nil, err
	}
	switch {
	case len(nc.names) == 0 && options.Selector != "":
		return nil, advice.NoMatch(options.Selector)
	case !nc.reported:
		return nil, advice.ErrNotInstalled
	}
	daemonSets, daemonSetErr := listDaemonSets(ctx, c)
	requests, requestErr := stuckRequests(ctx, c, options, nc.names)

	r := &Report{Safe: true, Rulesets: nc.ruleset.totals}
	notes := map[string][]string{"ruleset": nc.ruleset.notes(nc.unwatched.countNodes(), options.Selector != "")}
	for _, check := range []struct {
		name, title string
		ifFound     Outcome
		found       findings
		err         error
	}{
		{"tolerations", "DaemonSets that a gate waits for tolerate the taints", Unsafe, missingTolerations(daemonSets, nc.gates), daemonSetErr},
		{"gate-selectors", "No DaemonSet selects on a gate's label", Unsafe, gateSelectors(daemonSets), daemonSetErr},
		{"agents", "Every Linux node has a live agent", Unsafe, nc.unwatched, nil},
		{"config", "Every agent's config is valid", Unsafe, nc.misconfigured, nil},
		{"gates", "Enforcing would taint no node now", Warn, nc.wouldTaint, nil},
		{"probes", "Every probe can measure", Warn, nc.unknownProbes, nil},
		{"csi", "Every CSI driver is expected", Warn, nc.unexpectedDrivers, nil},
		{"budget", "No budget slot has leaked", Warn, nc.leakedSlots, nc.slotErr},
		{"version-skew", "Kubelet versions are within the skew policy", Warn, nc.skewed, nil},
		{"certificates", "No kubelet's certificate request is stuck", Warn, requests, requestErr},
		{"reservations", "Every node reserves resources for the system", Warn, nc.unreserved, nil},
		{"ruleset", "The ruleset needs no attention", Warn, nc.ruleset.findings(), nil},
	} {
		result := Check{Name: check.name, Outcome: OK, Findings: check.found, Notes: notes[check.name], title: check.title}
		switch {
		case apierrors.IsForbidden(check.err):
			result.Outcome, result.Findings = Unchecked, findings{{Problem: check.err.Error(), Fix: advice.ForError(check.err)}}
		case check.err != nil:
			return nil, fmt.Errorf("check %s: %w", check.name, check.err)
		case len(check.found) > 0:
			result.Outcome = check.ifFound
		}
		r.Safe = r.Safe && (result.Outcome == OK || check.ifFound != Unsafe)
		r.Checks = append(r.Checks, result)
	}
	return r, nil
}

// Print names a few nodes for each finding, or all of them if wide is set.
func (r *Report) Print(s *screen.Screen, wide bool) {
	for _, check := range r.Checks {
		s.Line("%-9s  %s", check.Outcome, check.title)
		for _, note := range check.Notes {
			s.Line("%9s  %s", "", note)
		}
		for _, f := range check.Findings {
			s.Line("%9s  - %s", "", f.Problem)
			if len(f.Nodes) > 0 {
				s.Line("%9s    On:  %s", "", screen.Names(f.Nodes, wide))
			}
			s.Line("%9s    Fix: %s", "", f.Fix)
		}
	}
	if r.Safe {
		s.Line("")
		s.Line("Enforce mode is safe to turn on.")
	}
}
