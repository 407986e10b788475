package nodeapi

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"nodefit.io/nodefit/internal/jsonerr"
)

// SummaryVersion changes only when an old reader would misread the new format.
const SummaryVersion = 1

// Seconds is a length of time, or a moment counted from Summary.Booted. Timers do not use the
// wall clock, because it may be wrong: it is one of the things that are probed.
type Seconds int64

// SecondsOf rounds down.
func SecondsOf(d time.Duration) Seconds { return Seconds(d / time.Second) }

// Duration converts back.
func (s Seconds) Duration() time.Duration { return time.Duration(s) * time.Second }

// A Summary is the agent's published state: the value of StateAnnotation, and the body of
// /status. It changes only when a verdict or a timer does.
type Summary struct {
	Version int `json:"version"`
	// Agent is the version of the program that wrote it.
	Agent string `json:"agent,omitempty"`
	// InPod is set if the agent runs in a pod. If that pod is missing, the node then has no
	// agent.
	InPod  bool      `json:"inPod,omitempty"`
	BootID string    `json:"bootID"`
	Booted time.Time `json:"booted"`
	// At is when the summary last changed.
	At        Seconds `json:"at"`
	Mode      Mode    `json:"mode"`
	Heartbeat Seconds `json:"heartbeat"`
	// JoinTaint is the key that new Nodes register with.
	JoinTaint string `json:"joinTaint"`
	// FailedPrefix and a gate's name make the key of its taint while it is closed.
	FailedPrefix string `json:"failedPrefix,omitempty"`
	// Recheck is the last value of RecheckAnnotation that was acted on.
	Recheck string `json:"recheck,omitempty"`
	// ShutdownUntil is how long the gates wait for the host to go down.
	ShutdownUntil Seconds `json:"shutdownUntil,omitempty"`
	// ConfigError says why the config file is not the one in force.
	ConfigError string `json:"configError,omitempty"`
	// Held are labels that go on selecting the config's overrides.
	Held HeldLabels `json:"held,omitzero"`
	// Ruleset is the one in force. The first release has only ruleset 1, and leaves this out.
	Ruleset int `json:"ruleset,omitempty"`
	// NewerRuleset is set while the agent knows a newer ruleset than the one in force.
	NewerRuleset *RulesetPreview `json:"newerRuleset,omitempty"`
	// Displaced names the built-in probes that do not run, because one of the
	// user's own probes has their name or their condition.
	Displaced []string `json:"displaced,omitempty"`
	// RateLimited is set while the agent holds writes back, because something keeps changing.
	RateLimited bool `json:"rateLimited,omitempty"`
	// Shortened is set if details were left out, because the whole would not fit on the Node.
	Shortened bool    `json:"shortened,omitempty"`
	Gates     []Gate  `json:"gates"`
	Probes    []Probe `json:"probes"`
	// Parts is the node's hardware, as the probes list it.
	Parts PartList `json:"parts,omitempty"`
	// Identify is the agent's answer to IdentifyAnnotation, while that is on the Node.
	Identify IdentifyAnswer `json:"identify,omitzero"`
	// Acceptance is set while the acceptance gate is switched on.
	Acceptance *Acceptance `json:"acceptance,omitempty"`
	Owns       Owned       `json:"owns,omitzero"`
}

// A RulesetPreview says what would change on a node under the newest ruleset.
type RulesetPreview struct {
	Ruleset int `json:"ruleset"`
	// WouldClose lists the gates that are not closed, and would be.
	WouldClose []GatePreview `json:"wouldClose,omitempty"`
}

// A GatePreview is a gate that a newer ruleset would close.
type GatePreview struct {
	Gate string `json:"gate"`
	// Causes are the probes that would close it.
	Causes []string `json:"causes"`
}

// A Gate is the state of one gate. One whose probes are all absent is left out.
type Gate struct {
	Name  string    `json:"name"`
	State GateState `json:"state"`
	Since Seconds   `json:"since"`
	// Probes and Conditions are its members.
	Probes     []string `json:"probes,omitempty"`
	Conditions []string `json:"conditions,omitempty"`
	// Causes are the members that keep it from being open.
	Causes []string `json:"causes,omitempty"`
	// Untried marks a gate that started open on a running node, and whose members have not all
	// passed yet.
	Untried bool `json:"untried,omitempty"`
	// PendingBefore is how long the gate was pending before Since, and after it was last open.
	PendingBefore Seconds `json:"pendingBefore,omitempty"`
	// ForWork is set while it is pending for planned work. It then has no ClosesAt.
	ForWork bool `json:"forWork,omitempty"`
	// ClosesAt is when a pending gate closes if it still fails.
	ClosesAt Seconds `json:"closesAt,omitempty"`
	// Taint is what the gate holds in enforce mode; nil while it is open.
	Taint *Taint `json:"taint,omitempty"`
	// Devices is set if the gate is closed only for some devices, and has "scope: device".
	Devices *DeviceScope `json:"devices,omitempty"`
	// Damaged is set if the gate is closed because the hardware reported damage.
	Damaged bool `json:"damaged,omitempty"`
	// MaxTainted, MaxDamaged, PoolLabel and Pools are the budget of a closed gate.
	MaxTainted string    `json:"maxTainted,omitempty"`
	MaxDamaged string    `json:"maxDamaged,omitempty"`
	PoolLabel  string    `json:"poolLabel,omitempty"`
	Pools      PoolLimit `json:"pools,omitzero"`
	// Limit is the limit that allows the taint, or that withholds it. It is empty if none applies.
	Limit LimitName `json:"limit,omitempty"`
	// Withheld says why a closed gate's taint is not on the Node in enforce mode.
	Withheld Withheld `json:"withheld,omitempty"`
}

// A DeviceScope says what a gate does about faults that are confined to some devices.
type DeviceScope struct {
	// Subjects are those of the findings.
	Subjects []string `json:"subjects"`
	// Names are the DRA devices, as "driver/device", that take the taint in the Node's place.
	Names []string `json:"names,omitempty"`
	// Tainted is set while all of those have it.
	Tainted bool `json:"tainted,omitempty"`
	// WhyNot says why the Node takes the taint after all. Names is then empty.
	WhyNot string `json:"whyNot,omitempty"`
}

// SparesNode reports whether the gate's taint is for devices, and not for the Node.
func (g Gate) SparesNode() bool { return g.Devices != nil && len(g.Devices.Names) > 0 }

// A PoolLimit is the "pools" section of the config.
type PoolLimit struct {
	MaxTainted string `json:"maxTainted"`
	Label      string `json:"label,omitempty"`
}

// Withheld is a reason for not tainting.
type Withheld string

const (
	BudgetSpent       Withheld = "BudgetSpent"
	BudgetUnavailable Withheld = "BudgetUnavailable"
	WriteDenied       Withheld = "WriteDenied"
)

// A Taint is a Node's taint, without its time.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
}

func (t Taint) String() string { return t.Key + "=" + t.Value + ":" + t.Effect }

// A Probe is the published verdict of one probe.
type Probe struct {
	Name string `json:"name"`
	// Condition is empty for a probe that only declares features.
	Condition string  `json:"condition,omitempty"`
	Status    Status  `json:"status"`
	Since     Seconds `json:"since,omitempty"`
	// MissingFrom names the probe's default gate, if the probe is newer than the
	// first release and is in no gate because the config lists that gate's probes.
	MissingFrom string `json:"missingFrom,omitempty"`
	// Findings are the worst first, and at most MaxFindings.
	Findings []Finding `json:"findings,omitempty"`
	// FailsAt or RecoversAt is set while damping holds that change back.
	FailsAt    Seconds `json:"failsAt,omitempty"`
	RecoversAt Seconds `json:"recoversAt,omitempty"`
	// HeldUntil is the latest that a flapping probe is released, if it stays calm.
	HeldUntil Seconds  `json:"heldUntil,omitempty"`
	Silence   *Silence `json:"silence,omitempty"`
	// Work is set while the Node shows planned work on what the probe judges.
	Work *Work `json:"work,omitempty"`
	// Ack is the last acknowledgement that was acted on.
	Ack string `json:"ack,omitempty"`
	// Dismissed is how far the kernel log had counted when an acknowledgement or a repair last
	// cleared evidence in this boot.
	Dismissed *LogPosition      `json:"dismissed,omitempty"`
	Features  map[string]string `json:"features,omitempty"`
}

// Work is another tool's planned work, such as the upgrade of a driver.
type Work struct {
	Name  string  `json:"name"`
	Since Seconds `json:"since"`
	// Until is when the agent stops waiting for it.
	Until Seconds `json:"until"`
}

// MaxFindings bounds the size of the annotation.
const MaxFindings = 16

// A LogPosition is a place in the kernel log.
type LogPosition struct {
	Seq   uint64        `json:"seq,omitempty"`
	Stamp time.Duration `json:"stamp,omitempty"`
}

// Owned lists the entries of a Node that the agent put there.
type Owned struct {
	Conditions []string `json:"conditions,omitempty"`
	// Taints are keys.
	Taints []string `json:"taints,omitempty"`
	Labels KeySet   `json:"labels,omitempty"`
	// DeviceTaints is set while the node may have DeviceTaintRules of ours.
	DeviceTaints bool `json:"deviceTaints,omitempty"`
}

// Time converts a moment to the node's wall clock.
func (s *Summary) Time(moment Seconds) time.Time { return s.Booted.Add(moment.Duration()) }

// Gate finds a gate by name.
func (s *Summary) Gate(name string) (Gate, bool) {
	if i := slices.IndexFunc(s.Gates, func(g Gate) bool { return g.Name == name }); i >= 0 {
		return s.Gates[i], true
	}
	return Gate{}, false
}

// Probe finds a probe by name.
func (s *Summary) Probe(name string) (Probe, bool) {
	if i := slices.IndexFunc(s.Probes, func(p Probe) bool { return p.Name == name }); i >= 0 {
		return s.Probes[i], true
	}
	return Probe{}, false
}

// ReadSummary decodes the state annotation. It returns nil if there is none.
func ReadSummary(annotations map[string]string) (*Summary, error) {
	text, ok := annotations[StateAnnotation]
	if !ok {
		return nil, nil
	}
	var s Summary
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return nil, fmt.Errorf("annotation %s: %w", StateAnnotation, jsonerr.Reword(err))
	}
	if s.Version != SummaryVersion {
		return nil, fmt.Errorf("annotation %s has version %d, and this release reads version %d", StateAnnotation, s.Version, SummaryVersion)
	}
	return &s, nil
}
