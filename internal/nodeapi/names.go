// Package nodeapi is what the agent and the kubectl plugin agree on: the names
// that nodefit uses on a Node, and the format of its state annotation. All of
// it is public interface, and may only grow.
package nodeapi

import (
	"fmt"
	"strings"
	"time"
)

const (
	// Prefix starts every condition, annotation and gate label of ours.
	Prefix = "nodefit.io/"
	// ReadyCondition sums up all the gates.
	ReadyCondition = Prefix + "Ready"
	// These three are True while a failing finding has the action reset, reboot or replace.
	ResetCondition       = Prefix + "ResetRequired"
	RebootCondition      = Prefix + "RebootRequired"
	ReplacementCondition = Prefix + "ReplacementRequired"
	// GateLabelPrefix and a gate's name make the label that holds its state.
	GateLabelPrefix = Prefix + "gate."
	// StateAnnotation holds a Summary.
	StateAnnotation = Prefix + "state"
	// HistoryAnnotation holds a History.
	HistoryAnnotation = Prefix + "history"

	DefaultPendingPrefix = "readiness.k8s.io/nodefit"
	DefaultFailedPrefix  = Prefix
	PendingValue         = "pending"
	FailedValue          = "failed"
)

// IsRemedyCondition reports whether a condition type is one of the three that name a remedy.
func IsRemedyCondition(kind string) bool {
	return kind == ResetCondition || kind == RebootCondition || kind == ReplacementCondition
}

// Operators set these annotations. The agent only reads them.
const (
	AckPrefix         = Prefix + "ack."
	SilencePrefix     = Prefix + "silence."
	RecheckAnnotation = Prefix + "recheck"
	ModeAnnotation    = Prefix + "mode"
	// IdentifyAnnotation asks for the chassis LED. See ParseIdentify.
	IdentifyAnnotation = Prefix + "identify"
	// MaintenanceAnnotation is the record of "kubectl nodefit maintain".
	MaintenanceAnnotation = Prefix + "maintenance"
)

// The plugin and the controller keep their progress in these. The agent leaves them alone.
const (
	// BaselineAnnotation is what a node had before its maintenance.
	BaselineAnnotation = Prefix + "baseline"
	// RepairAnnotation is what the controller has tried on a node, and its ticket.
	RepairAnnotation = Prefix + "repair"
	// RetirementAnnotation is how far "kubectl nodefit retire" has come.
	RetirementAnnotation = Prefix + "retirement"
	// TurnLabel is on a node for the moment in which a run claims a place for it under the limits.
	TurnLabel = Prefix + "turn"
	// RunPrefix and a run's id make the label and the annotation by which a command shows that it is alive.
	RunPrefix = "run." + Prefix
	// JobLabel is on the Jobs that the controller runs on a node, and on their pods. Its value is "wave", "repair" or "acceptance".
	JobLabel = Prefix + "job"
	// WaveLabel is on the ConfigMap of a detached wave.
	WaveLabel = Prefix + "wave"
	// ScanLabel is on the pods of "kubectl nodefit scan". Its value is the id of one scan.
	ScanLabel = Prefix + "scan"
	// ScanConfigAnnotation holds the config file of such a pod.
	ScanConfigAnnotation = Prefix + "scan-config"
)

// ControllerName is that of the controller's program, its pods and its leader's Lease.
const ControllerName = "nodefit-controller"

// The budget is made of Leases, each held and owned by a Node.
const (
	// SlotNodeLabel is on all of them, and on our DeviceTaintRules.
	SlotNodeLabel = Prefix + "node-uid"
	// SlotGateLabel is on the slots of a gate, and SlotPoolLabel on those of pools.maxTainted.
	SlotGateLabel = Prefix + "gate"
	SlotPoolLabel = Prefix + "pool-slot"
	// SlotDamagedLabel is "true" on the slots of maxDamaged.
	SlotDamagedLabel = Prefix + "damaged"
	// TicketLabel is on a ticket, which is a place in the line for a slot. Its value stands for the line.
	TicketLabel = Prefix + "waiting-for"
	// TicketGateAnnotation is the gate whose taint waits.
	TicketGateAnnotation = Prefix + "gate"
	// SlotLimitAnnotation is a LimitName. The first release leaves it out, and has only MaxTainted.
	SlotLimitAnnotation = Prefix + "limit"
	// SlotTaintAnnotation is the key of the taint that the slot allows.
	SlotTaintAnnotation = Prefix + "taint"
	// SlotPoolAnnotation is "label=value", where each pool has a budget.
	SlotPoolAnnotation = Prefix + "pool"
)

// DeviceRules is the resource, in the group resource.k8s.io, by which a gate taints a device.
const DeviceRules = "devicetaintrules"

// DeviceRuleVersions lists the versions in which a cluster may serve it, the newest first.
func DeviceRuleVersions() []string { return []string{"v1", "v1beta2", "v1alpha3"} }

// Status is the verdict on one probe.
type Status string

const (
	OK      Status = "ok"
	Warn    Status = "warn"
	Fail    Status = "fail"
	Unknown Status = "unknown"
	Absent  Status = "absent"
)

// GateState is empty for a gate whose probes are all absent.
type GateState string

const (
	Pending GateState = "pending"
	Open    GateState = "open"
	Closed  GateState = "closed"
)

// Mode says whether taints are held.
type Mode string

const (
	Observe Mode = "observe"
	Enforce Mode = "enforce"
)

// A Silence is the value of a silence annotation.
type Silence struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason,omitempty"`
}

// ParseSilence reads an RFC 3339 end time, then an optional reason.
func ParseSilence(value string) (Silence, error) {
	until, reason, err := cutEndTime(value)
	return Silence{Until: until, Reason: reason}, err
}

func cutEndTime(value string) (until time.Time, rest string, err error) {
	end, rest, _ := strings.Cut(Clean(value), " ")
	until, err = time.Parse(time.RFC3339, end)
	if err != nil {
		return time.Time{}, "", fmt.Errorf("%.40q is not an RFC 3339 time such as 2030-01-31T18:00:00Z", end)
	}
	return until.UTC(), rest, nil
}

// Describe is for people, as in "until 2030-01-31T18:00:00Z (new firmware)".
func (s Silence) Describe() string {
	text := "until " + s.Until.UTC().Format(time.RFC3339)
	if s.Reason != "" {
		text += " (" + s.Reason + ")"
	}
	return text
}

// String is the form that [ParseSilence] reads.
func (s Silence) String() string {
	return strings.TrimSpace(s.Until.UTC().Format(time.RFC3339) + " " + s.Reason)
}

// ObserveRequested reports whether a Node's annotations hold it in observe mode, whatever its config says.
func ObserveRequested(annotations map[string]string) bool {
	return annotations[ModeAnnotation] == string(Observe)
}
