package verdict

import (
	"time"

	"nodefit.io/nodefit/internal/labels"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/probes"
)

// A Policy is the part of the config that turns results into verdicts.
type Policy struct {
	Mode      nodeapi.Mode
	Heartbeat time.Duration
	// WorkTimeout is how long planned work may pause a probe. Zero means that it never does.
	WorkTimeout time.Duration
	Taints      TaintKeys
	Labels      labels.Config
	Probes      []ProbePolicy
	Gates       []GatePolicy
	Pools       Pools
	// Acceptance is set if Probes and Gates each have an entry called nodeapi.AcceptanceName that waits for the controller's tests.
	Acceptance bool
	// Ruleset is the one in force. Zero means the first.
	Ruleset probes.Ruleset
	// NewestGates are what Gates would be under the newest ruleset.
	NewestGates []GatePolicy
	// Displaced names the built-in probes that do not run, because one of the user's has their
	// name or condition.
	Displaced []string
}

// ProbePolicy says how one probe's results are published.
type ProbePolicy struct {
	Name      string
	Condition ConditionPolicy
	Damping   Damping
	// Severities are the user's own, by reason. They outrank the ruleset.
	Severities map[string]probes.Severity
	// Ruleset is the one that brought the probe. Zero means the first.
	Ruleset probes.Ruleset
	// Optional is set for a probe that a pending gate does not wait for while it is unknown.
	Optional bool
	// Custom is set for a probe that the config file defines.
	Custom bool
	// Reasons are those that it declares. Stored findings are graded again by them.
	Reasons   []*probes.Reason
	WorkSigns []probes.WorkSign
	// MissingFrom names its default gate, if the config lists that gate's probes without it.
	// The list may have been written before the probe existed.
	MissingFrom string
}

// ConditionPolicy describes a probe's Node condition.
type ConditionPolicy struct {
	// Type is empty for a probe that only declares features.
	Type string
	// TrueIsProblem swaps True and False, as node-problem-detector has them.
	TrueIsProblem bool
	// HealthyReason replaces "Healthy".
	HealthyReason string
}

// Damping says how long a change must last to be published.
type Damping struct {
	FailAfter    time.Duration `yaml:"failAfter"`
	RecoverAfter time.Duration `yaml:"recoverAfter"`
	Flap         Flap          `yaml:"flap"`
}

// Flap says when a probe that keeps failing and recovering is held failed.
type Flap struct {
	HalfLife  time.Duration `yaml:"halfLife"`
	HoldAt    float64       `yaml:"holdAt"`
	ReleaseAt float64       `yaml:"releaseAt"`
	// MaxHold of zero switches the hold off.
	MaxHold time.Duration `yaml:"maxHold"`
}

// DefaultDamping is the damping of a config that sets none.
func DefaultDamping() Damping {
	return Damping{
		FailAfter:    30 * time.Second,
		RecoverAfter: time.Minute,
		Flap:         Flap{HalfLife: 15 * time.Minute, HoldAt: 4, ReleaseAt: 1, MaxHold: 45 * time.Minute},
	}
}

// Validate checks settings that were read from the config.
func (f *Flap) Validate() error {
	switch {
	case f.HalfLife <= 0:
		return probes.Invalid("halfLife", "must be longer than 0s")
	case f.ReleaseAt <= 0:
		return probes.Invalid("releaseAt", "must be more than 0")
	case f.HoldAt <= f.ReleaseAt:
		return probes.Invalid("holdAt", "must be more than releaseAt (%g)", f.ReleaseAt)
	}
	return nil
}

// TaintKeys says how taints are named.
type TaintKeys struct {
	// PendingPrefix is also the whole key of the join taint.
	PendingPrefix string `yaml:"pendingPrefix"`
	FailedPrefix  string `yaml:"failedPrefix"`
}

// Pending is the key of a gate's taint while it is pending.
func (k TaintKeys) Pending(gate string) string { return k.PendingPrefix + "-" + gate }

// Failed is the key of a gate's taint while it is closed.
func (k TaintKeys) Failed(gate string) string { return k.FailedPrefix + gate }

// GatePolicy is a set of probes and conditions that decide one taint.
type GatePolicy struct {
	Name       string
	Probes     []string
	Conditions []RequiredCondition
	// StartupOnly gates never close once they are open.
	StartupOnly bool
	FailOnWarn  bool
	// HoldOnUnknown counts a member that stays unknown in a pending gate as failing.
	HoldOnUnknown  bool
	UnknownTimeout time.Duration
	PendingTimeout time.Duration
	// Effect is that of the failed taint. A pending taint never evicts.
	Effect string
	// DeviceScope taints only the faulty devices, where the faults are confined to them.
	DeviceScope bool
	Budget      Budget
}

// RequiredCondition is another writer's condition, and the status that passes.
type RequiredCondition struct {
	Type   string
	Status string
}
