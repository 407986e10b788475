package retire

import (
	"time"

	"nodefit.io/nodefit/internal/maintenance"
)

// Options are the flags of "retire".
type Options struct {
	Drain maintenance.Options
	// Save is the archive's path, or "" for the default.
	Save      string
	PoolLabel string
	// Run is a shell command, or "".
	Run string
	// LeaveAttached names the volumes that need not detach.
	LeaveAttached []string

	VolumeTimeout, RunTimeout, DeleteTimeout time.Duration

	AllowLastNode, AllowControlPlane, DeleteLocalData bool
	// MachineIsOff is the operator's word that nothing runs on the machine any more.
	MachineIsOff bool
	TakeOver     bool
	DryRun       bool
}
