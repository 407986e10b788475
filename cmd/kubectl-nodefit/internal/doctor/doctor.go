// Package doctor judges whether enforce mode is safe to turn on.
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
	// Warn is worth mending, but strands no node.
	Warn   Outcome = "warn"
	Unsafe Outcome = "unsafe"
	// Unchecked is for want of a right.
	Unchecked Outcome = "unchecked"
)

// A Report has every check, passed or not.
type Report struct {
	// Safe is false if a check is unsafe, or one that could be was not made.
	Safe   bool    `json:"safe"`
	Checks []Check `json:"checks"`
}

// A Check is one question and its answer.
type Check struct {
	Name     string     `json:"name"`
	Outcome  Outcome    `json:"outcome"`
	Findings []*Finding `json:"findings,omitempty"`

	title string
}

// A Finding is one fault, with the nodes that share it.
type Finding struct {
	Problem string   `json:"problem"`
	Nodes   []string `json:"nodes,omitempty"`
	Fix     string   `json:"fix"`
}

// findings gathers the nodes that have the same problem.
type findings []*Finding

func (all *findings) add(problem, fix string, nodes ...string) {
	i := slices.IndexFunc(*all, func(f *Finding) bool { return f.Problem == problem })
	if i < 0 {
		i, *all = len(*all), append(*all, &Finding{Problem: problem, Fix: fix})
	}
	(*all)[i].Nodes = append((*all)[i].Nodes, nodes...)
}

// Examine makes every check that the user has the rights for.
func Examine(ctx context.Context, c *cluster.Client, options Options) (*Report, error) {
	s, err := newSurvey(ctx, c)
	if err != nil {
		return nil, err
	}
	if _, err := c.EachNode(ctx, options.Selector, func(node *corev1.Node) { s.add(fleet.Read(node)) }); err != nil {
		return nil, err
	}
	switch {
	case len(s.names) == 0 && options.Selector != "":
		return nil, advice.NoMatch(options.Selector)
	case !s.reported:
		return nil, advice.ErrNotInstalled
	}
	daemonSets, daemonSetErr := listDaemonSets(ctx, c)
	requests, requestErr := stuckRequests(ctx, c, options, s.names)

	r := &Report{Safe: true}
	for _, check := range []struct {
		name, title string
		worst       Outcome
		found       findings
		err         error
	}{
		{"tolerations", "DaemonSets that a gate waits for tolerate the taints", Unsafe, intolerant(daemonSets, s.gates), daemonSetErr},
		{"gate-selectors", "No DaemonSet selects on a gate's label", Unsafe, selectingOnGates(daemonSets), daemonSetErr},
		{"agents", "Every Linux node has a live agent", Unsafe, s.unwatched, nil},
		{"config", "Every agent's config is valid", Unsafe, s.misconfigured, nil},
		{"gates", "Enforcing would taint no node now", Warn, s.wouldTaint, nil},
		{"probes", "Every probe can measure", Warn, s.unknown, nil},
		{"csi", "Every CSI driver is expected", Warn, s.unexpected, nil},
		{"budget", "No budget slot has leaked", Warn, s.leaked, s.slotErr},
		{"version-skew", "Kubelet versions are within the skew policy", Warn, s.skewed, nil},
		{"certificates", "No kubelet's certificate request is stuck", Warn, requests, requestErr},
		{"reservations", "Every node reserves resources for the system", Warn, s.unreserved, nil},
	} {
		result := Check{Name: check.name, Outcome: OK, Findings: check.found, title: check.title}
		switch {
		case apierrors.IsForbidden(check.err):
			result.Outcome, result.Findings = Unchecked, findings{{Problem: check.err.Error(), Fix: advice.ForError(check.err)}}
		case check.err != nil:
			return nil, fmt.Errorf("check %s: %w", check.name, check.err)
		case len(check.found) > 0:
			result.Outcome = check.worst
		}
		r.Safe = r.Safe && (result.Outcome == OK || check.worst != Unsafe)
		r.Checks = append(r.Checks, result)
	}
	return r, nil
}

// Print names a few nodes for each finding, or with wide all.
func (r *Report) Print(s *screen.Screen, wide bool) {
	for _, check := range r.Checks {
		s.Line("%-9s  %s", check.Outcome, check.title)
		for _, f := range check.Findings {
			s.Line("%9s  - %s", "", f.Problem)
			if len(f.Nodes) > 0 {
				s.Line("%9s    On:  %s", "", screen.Some(f.Nodes, wide))
			}
			s.Line("%9s    Fix: %s", "", f.Fix)
		}
	}
	if r.Safe {
		s.Line("")
		s.Line("Enforce mode is safe to turn on.")
	}
}
