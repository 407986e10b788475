package maintenance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/baseline"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// Stamped returns the event with a Time, and with a Message if it has none.
func (e Event) Stamped(now time.Time) Event {
	e.Time = now.UTC()
	if e.Message == "" {
		e.Message = e.describe()
	}
	return e
}

func (e Event) describe() string {
	const fallback = "; falling back on the Eviction API"
	switch e.Kind {
	case Cordoned:
		return "cordoned"
	case AlreadyCordoned:
		return "already cordoned by someone else"
	case Waiting:
		return "waiting for " + DescribeWaits(e.Waits)
	case Evicting:
		return "evicting " + words.Count(len(e.Pods), "pod")
	case Evicted:
		return "evicted " + e.Pod
	case PodsLeftRunning:
		return "note: leaving " + words.Names(e.Pods, false) + ", which came in spite of the cordon"
	case Drained:
		return "drained"
	case EvictedOnRequest:
		return "evicted " + e.Pod + " on request"
	case RequestsNotServed:
		return "the cluster does not serve EvictionRequests" + fallback
	case RequestFailed:
		return "the EvictionRequest for " + e.Pod + " failed" + fallback
	case RequestIgnored:
		return "nothing acts on the EvictionRequest for " + e.Pod + fallback
	case RequestNotWithdrawn:
		return "cannot withdraw the EvictionRequest for " + e.Pod + ": " + e.Error
	case CommandStarted:
		if e.Work == LocalWork {
			return "running the command"
		}
		return "running the Job " + e.Work
	case ChecksPassed:
		return "every gate has passed"
	case Released:
		return "released" + describeCordon(e)
	case CalledOff:
		return "maintenance called off" + describeCordon(e)
	case NotInMaintenance:
		return "not in maintenance" + describeCordon(e)
	case Soaked:
		return "it has stayed well"
	case Failed:
		return "failed: " + e.Error
	case Skipped:
		return "skipped: " + e.Error
	}
	return string(e.Kind)
}

func describeCordon(e Event) string {
	switch e.Cordon {
	case CordonLifted:
		return ", and uncordoned"
	case CordonKept:
		return fmt.Sprintf(`. The cordon is someone else's, so it stays; "kubectl uncordon %s" lifts it`, e.Node)
	}
	return ""
}

// DescribeWaits completes the words "waiting for".
func DescribeWaits(waits []Wait) string {
	var texts []string
	for _, w := range waits {
		texts = append(texts, describeWait(w))
	}
	return strings.Join(texts, ", and for ")
}

func describeWait(w Wait) string {
	switch names := words.Names(w.Names, false); w.For {
	case ForJobs:
		return "Jobs to finish: " + names
	case ForDisruptionBudget:
		return "PodDisruptionBudget " + w.Budget + " to let " + names + " go"
	case ForTermination:
		return names + " to terminate"
	case ForEvictionRequests:
		return "the EvictionRequests of " + names
	case ForAPIServer:
		return "the API server"
	case ForAgent:
		return "the agent: " + w.AgentProblem.Message
	case ForReboot:
		return "the node to reboot"
	case ForKubelet:
		return "the kubelet to be ready"
	case ForRecheck:
		return "fresh checks"
	case ForPass:
		return "a pass from " + describeFailure(w.Names, w.Problems)
	case ForVerdict:
		undecided := slices.Clone(w.Names)
		for _, gate := range w.Gates {
			undecided = append(undecided, "gate "+gate)
		}
		slices.Sort(undecided)
		return nodeapi.Clean("a verdict from " + strings.Join(undecided, ", "))
	case ForTests:
		if len(w.Problems) == 0 {
			return "the acceptance tests"
		}
		return nodeapi.Clean("the acceptance tests (" + w.Problems[0].Message + ")")
	case ForBaseline:
		return "it to be as good as before: " + baseline.Describe(w.Changes)
	case ForSoak:
		return "the soak to end, at " + w.Until.UTC().Format(time.RFC3339)
	case ForWindow:
		return "the window to open, at " + w.Until.UTC().Format(time.RFC3339)
	case ForTurn:
		if len(w.Names) == 0 {
			return "a place under the limits"
		}
		return fmt.Sprintf("a place under %s, which is taken by %s", w.Limit, names)
	case ForRoom:
		return "room on other nodes for " + names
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
