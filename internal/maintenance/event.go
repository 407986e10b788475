package maintenance

import "nodefit.io/nodefit/internal/fleet"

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

	CommandStarted EventKind = "CommandStarted"
	// ChecksPassed has the Problems that remain but do not prevent a release.
	ChecksPassed EventKind = "ChecksPassed"
	// Released, CalledOff and NotInMaintenance are the ways in which Release can succeed. Each has Cordon.
	Released         EventKind = "Released"
	CalledOff        EventKind = "CalledOff"
	NotInMaintenance EventKind = "NotInMaintenance"
)

// An Event is one piece of progress on one node. Pods are named as "namespace/name".
type Event struct {
	Node     string          `json:"node"`
	Kind     EventKind       `json:"kind"`
	Pod      string          `json:"pod,omitempty"`
	Pods     []string        `json:"pods,omitempty"`
	Waits    []Wait          `json:"waits,omitempty"`
	Problems []fleet.Problem `json:"problems,omitempty"`
	Cordon   CordonOutcome   `json:"cordon,omitempty"`
	Error    string          `json:"error,omitempty"`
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
)

// A Wait is one thing that keeps a step from being done.
type Wait struct {
	For          WaitKind            `json:"for"`
	Names        []string            `json:"names,omitempty"`
	Gates        []string            `json:"gates,omitempty"`
	Budget       string              `json:"budget,omitempty"`
	AgentProblem *fleet.AgentProblem `json:"agentProblem,omitempty"`
	Problems     []fleet.Problem     `json:"problems,omitempty"`
}
