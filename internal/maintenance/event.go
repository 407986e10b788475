package maintenance

import (
	"time"

	"nodefit.io/nodefit/internal/baseline"
	"nodefit.io/nodefit/internal/fleet"
)

// An EventKind says what has happened, and so which fields of the Event are set.
type EventKind string

const (
	Cordoned EventKind = "Cordoned"
	// AlreadyCordoned means that the cordon is someone else's.
	AlreadyCordoned EventKind = "AlreadyCordoned"
	// Waiting has Waits. It is sent only when they change.
	Waiting EventKind = "Waiting"
	// JobsTimedOut means that the drain no longer waits for Jobs to finish.
	JobsTimedOut EventKind = "JobsTimedOut"
	// Evicting has the Pods that are about to be evicted.
	Evicting EventKind = "Evicting"
	// Evicted has the Pod that has gone.
	Evicted EventKind = "Evicted"
	// PodsLeftRunning has the Pods that tolerate the cordon and arrived during the drain.
	PodsLeftRunning EventKind = "PodsLeftRunning"
	Drained         EventKind = "Drained"

	// EvictedOnRequest has the Pod that a responder to its EvictionRequest has removed.
	EvictedOnRequest EventKind = "EvictedOnRequest"
	// RequestsNotServed means that the cluster has no EvictionRequest API, so the Eviction API is used.
	RequestsNotServed EventKind = "RequestsNotServed"
	// RequestFailed and RequestIgnored have a Pod for which the Eviction API is used instead.
	RequestFailed  EventKind = "RequestFailed"
	RequestIgnored EventKind = "RequestIgnored"
	// RequestNotWithdrawn has a Pod whose EvictionRequest could not be deleted, and the Error.
	RequestNotWithdrawn EventKind = "RequestNotWithdrawn"

	// CommandStarted has the Work. CommandOutput has a line that it printed as the Message.
	CommandStarted EventKind = "CommandStarted"
	CommandOutput  EventKind = "CommandOutput"
	// ChecksPassed has the Problems that remain but do not prevent a release, and the Changes that were expected.
	ChecksPassed EventKind = "ChecksPassed"
	// Released, CalledOff and NotInMaintenance are the ways in which Release can succeed. Each has Cordon.
	Released         EventKind = "Released"
	CalledOff        EventKind = "CalledOff"
	NotInMaintenance EventKind = "NotInMaintenance"
	// Soaked means that the node has stayed well for as long as it was watched.
	Soaked EventKind = "Soaked"

	// Failed means that the run has stopped at this node. It has the Error, and the Changes of a regression.
	Failed EventKind = "Failed"
	// Skipped means that the node is not this run's. It has the Error.
	Skipped EventKind = "Skipped"
)

// An Event is one piece of progress. Pods are named as "namespace/name". Its JSON is a public format.
type Event struct {
	Time time.Time `json:"time"`
	// Node is empty if the event is about a whole run.
	Node string    `json:"node,omitempty"`
	Kind EventKind `json:"kind"`
	// Message says the same in words.
	Message  string            `json:"message"`
	Pod      string            `json:"pod,omitempty"`
	Pods     []string          `json:"pods,omitempty"`
	Waits    []Wait            `json:"waits,omitempty"`
	Problems []fleet.Problem   `json:"problems,omitempty"`
	Changes  []baseline.Change `json:"changes,omitempty"`
	Work     string            `json:"work,omitempty"`
	Cordon   CordonOutcome     `json:"cordon,omitempty"`
	Error    string            `json:"error,omitempty"`
}

// A CordonOutcome says what a release did with the cordon. It is empty if there was none.
type CordonOutcome string

const (
	CordonLifted CordonOutcome = "Lifted"
	// CordonKept means that the cordon is someone else's.
	CordonKept CordonOutcome = "Kept"
)

// A WaitKind says what a step is waiting for, and so which fields of the Wait are set.
type WaitKind string

const (
	// ForJobs has the Names of the Jobs.
	ForJobs WaitKind = "Jobs"
	// ForDisruptionBudget has the Budget, and the Names of the pods that it protects.
	ForDisruptionBudget WaitKind = "DisruptionBudget"
	// ForTermination and ForEvictionRequests have the Names of the pods.
	ForTermination      WaitKind = "Termination"
	ForEvictionRequests WaitKind = "EvictionRequests"

	ForAPIServer WaitKind = "APIServer"
	// ForAgent has the AgentProblem.
	ForAgent   WaitKind = "Agent"
	ForReboot  WaitKind = "Reboot"
	ForKubelet WaitKind = "Kubelet"
	ForRecheck WaitKind = "Recheck"
	// ForPass has the Names of the probes that fail, and their Problems.
	ForPass WaitKind = "Pass"
	// ForVerdict has the Names of the probes that have neither passed nor failed,
	// and the Gates that are not open although no probe holds them.
	ForVerdict WaitKind = "Verdict"
	// ForTests has the Problems that say how far the acceptance tests have come.
	ForTests WaitKind = "Tests"
	// ForBaseline has the Changes for the worse.
	ForBaseline WaitKind = "Baseline"
	// ForSoak and ForWindow have Until.
	ForSoak   WaitKind = "Soak"
	ForWindow WaitKind = "Window"
	// ForTurn has the Limit that is full, and the Names of the nodes that fill it.
	ForTurn WaitKind = "Turn"
	// ForRoom has the Names of the pods that would find no other node.
	ForRoom WaitKind = "Room"
)

// A Wait is one thing that keeps a step from being done.
type Wait struct {
	For          WaitKind            `json:"for"`
	Names        []string            `json:"names,omitempty"`
	Gates        []string            `json:"gates,omitempty"`
	Budget       string              `json:"budget,omitempty"`
	AgentProblem *fleet.AgentProblem `json:"agentProblem,omitempty"`
	Problems     []fleet.Problem     `json:"problems,omitempty"`
	Changes      []baseline.Change   `json:"changes,omitempty"`
	Limit        string              `json:"limit,omitempty"`
	Until        time.Time           `json:"until,omitzero"`
}
