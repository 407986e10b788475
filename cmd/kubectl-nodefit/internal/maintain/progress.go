package maintain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// A printer prints progress, with the node's name at the start of each line.
type printer struct {
	*screen.Screen
	waitForJobs time.Duration
}

func (p printer) commandOutput(node, line string) { p.Line("%s: | %s", node, line) }

func (p printer) event(e maintenance.Event) {
	p.Line("%s: %s", e.Node, p.describe(e))
	for _, problem := range e.Problems {
		p.Line("%s: note: %s", e.Node, problem.Text())
	}
}

func (p printer) describe(e maintenance.Event) string {
	const fallback = "; falling back on the Eviction API"
	switch e.Kind {
	case maintenance.Cordoned:
		return "cordoned"
	case maintenance.AlreadyCordoned:
		return "already cordoned by someone else"
	case maintenance.Waiting:
		return "waiting for " + describeWaits(e.Waits)
	case maintenance.JobsTimedOut:
		return "the Jobs have had their " + p.waitForJobs.String()
	case maintenance.Evicting:
		return "evicting " + words.Count(len(e.Pods), "pod")
	case maintenance.Evicted:
		return "evicted " + e.Pod
	case maintenance.PodsLeftRunning:
		return "note: leaving " + words.Names(e.Pods, false) + ", which came in spite of the cordon"
	case maintenance.Drained:
		return "drained"
	case maintenance.EvictedOnRequest:
		return "evicted " + e.Pod + " on request"
	case maintenance.RequestsNotServed:
		return "the cluster does not serve EvictionRequests" + fallback
	case maintenance.RequestFailed:
		return "the EvictionRequest for " + e.Pod + " failed" + fallback
	case maintenance.RequestIgnored:
		return "nothing acts on the EvictionRequest for " + e.Pod + fallback
	case maintenance.RequestNotWithdrawn:
		return "cannot withdraw the EvictionRequest for " + e.Pod + ": " + e.Error
	case maintenance.CommandStarted:
		return "running the command"
	case maintenance.ChecksPassed:
		return "every gate has passed"
	case maintenance.Released:
		return "released" + describeCordon(e)
	case maintenance.CalledOff:
		return "maintenance called off" + describeCordon(e)
	case maintenance.NotInMaintenance:
		return "not in maintenance" + describeCordon(e)
	}
	return string(e.Kind)
}

func describeCordon(e maintenance.Event) string {
	switch e.Cordon {
	case maintenance.CordonLifted:
		return ", and uncordoned"
	case maintenance.CordonKept:
		return fmt.Sprintf(`. The cordon is someone else's, so it stays; "kubectl uncordon %s" lifts it`, e.Node)
	}
	return ""
}

// describeWaits completes the words "waiting for".
func describeWaits(waits []maintenance.Wait) string {
	var texts []string
	for _, w := range waits {
		texts = append(texts, describeWait(w))
	}
	return strings.Join(texts, ", and for ")
}

func describeWait(w maintenance.Wait) string {
	switch names := words.Names(w.Names, false); w.For {
	case maintenance.ForJobs:
		return "Jobs to finish: " + names
	case maintenance.ForDisruptionBudget:
		return "PodDisruptionBudget " + w.Budget + " to let " + names + " go"
	case maintenance.ForTermination:
		return names + " to terminate"
	case maintenance.ForEvictionRequests:
		return "the EvictionRequests of " + names
	case maintenance.ForAPIServer:
		return "the API server"
	case maintenance.ForAgent:
		return "the agent: " + w.AgentProblem.Message
	case maintenance.ForReboot:
		return "the node to reboot"
	case maintenance.ForKubelet:
		return "the kubelet to be ready"
	case maintenance.ForRecheck:
		return "fresh checks"
	case maintenance.ForPass:
		return "a pass from " + describeFailure(w.Names, w.Problems)
	case maintenance.ForVerdict:
		undecided := slices.Clone(w.Names)
		for _, gate := range w.Gates {
			undecided = append(undecided, "gate "+gate)
		}
		slices.Sort(undecided)
		return nodeapi.Clean("a verdict from " + strings.Join(undecided, ", "))
	}
	return string(w.For)
}

// describeFailure cleans its text, because that comes from a node and may end up in an error.
func describeFailure(probes []string, problems []fleet.Problem) string {
	var texts []string
	for _, p := range problems {
		texts = append(texts, p.Text())
	}
	return nodeapi.Clean(fmt.Sprintf("%s (%s)", strings.Join(probes, ", "), strings.Join(texts, "; ")))
}
