package retire

import (
	"fmt"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/maintenance"
)

// These kinds of event come beside those of maintenance. Each has only a node and a message.
const (
	MarkedOutOfService maintenance.EventKind = "MarkedOutOfService"
	VolumesDetached    maintenance.EventKind = "VolumesDetached"
	Saved              maintenance.EventKind = "Saved"
	CommandSkipped     maintenance.EventKind = "CommandSkipped"
	NodeDeleted        maintenance.EventKind = "NodeDeleted"
	KubeletStillReady  maintenance.EventKind = "KubeletStillReady"
	SlotsFreed         maintenance.EventKind = "SlotsFreed"
	Retired            maintenance.EventKind = "Retired"
)

// These kinds of wait have the names of the volumes, or of the finalizers.
const (
	ForVolumes    maintenance.WaitKind = "Volumes"
	ForFinalizers maintenance.WaitKind = "Finalizers"
)

// A preflightEvent is the first line of a run. Its JSON is a public format.
type preflightEvent struct {
	maintenance.Event
	Preflight *Preflight `json:"preflight"`
	DryRun    bool       `json:"dryRun,omitempty"`
}

func (e preflightEvent) Print(s *screen.Screen, wide bool) { e.Preflight.print(s, wide) }

func (r *retirement) showPreflight(p *Preflight) {
	event := maintenance.Event{Node: r.name, Kind: maintain.PreflightMade, Message: "1 node to retire"}.Stamped(time.Now())
	_ = r.out.Screen.Stream(preflightEvent{event, p, r.DryRun}, r.out.Format) // the Screen keeps the error
}

func (r *retirement) say(kind maintenance.EventKind, format string, args ...any) {
	r.out.Print(maintain.Event{Event: maintenance.Event{Node: r.name, Kind: kind, Message: fmt.Sprintf(format, args...)}, DryRun: r.DryRun})
}

// sayWaiting prints a wait, unless the last one said the same. what completes the words "waiting for".
func (r *retirement) sayWaiting(wait maintenance.Wait, what string) {
	if what != r.lastWait {
		r.lastWait = what
		r.out.Progress(maintenance.Event{Node: r.name, Kind: maintenance.Waiting, Message: "waiting for " + what, Waits: []maintenance.Wait{wait}})
	}
}
