package disk

import (
	"maps"
	"slices"
	"sync"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/setting"
)

const (
	// Drivers reset a controller when they take it over. startUp is how long after boot that may be.
	startUp = 3 * time.Minute
	// maxNames bounds what a flood of records about different parts can leave in memory.
	maxNames = 512
)

// loggedFaults are those that only the log tells of, and that last until it says otherwise.
type loggedFaults struct {
	// Controllers holds the dead ones, by the log's name for each.
	Controllers    map[string]controllerFault `json:"controllers,omitempty"`
	DisabledDrives []string                   `json:"disabledDrives,omitempty"`
	// failedPaths are device numbers.
	failedPaths []string
}

type controllerFault struct {
	At           time.Duration `json:"at"`
	NeverStarted bool          `json:"neverStarted,omitempty"`
}

// keptFaults lets them outlive both the agent and the log's records.
var keptFaults = probes.Memory[*loggedFaults]{Key: "loggedFaults", Lifetime: probes.ThisBoot}

// A mention is the latest word on one part.
type mention struct {
	event event
	at    time.Duration
}

// logState is what ReadLog tells Check.
type logState struct {
	mu sync.Mutex
	// latest is by the part's name. Names of different kinds of part never look alike.
	latest map[string]mention
}

func (l *logState) note(r report, at time.Duration) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before, known := l.latest[r.name]
	if l.latest == nil {
		l.latest = map[string]mention{}
	}
	if known || len(l.latest) < maxNames {
		l.latest[r.name] = mention{r.event, at}
	}
	return before.event != r.event
}

// current returns the faults that stand, and stores them.
func (l *logState) current(res *probes.Result, req probes.Request, drives []drive) loggedFaults {
	latest := map[string]mention{}
	if kept := keptFaults.Recall(req); kept != nil {
		for name, fault := range kept.Controllers {
			latest[name] = mention{gaveUp, fault.At}
			if fault.NeverStarted {
				latest[name] = mention{neverStarted, fault.At}
			}
		}
		for _, name := range kept.DisabledDrives {
			latest[name] = mention{event: disabled}
		}
	}
	l.mu.Lock()
	maps.Copy(latest, l.latest)
	l.mu.Unlock()

	faults := loggedFaults{Controllers: map[string]controllerFault{}}
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		switch m := latest[name]; m.event {
		case gaveUp, neverStarted:
			// A driver that is bound again adds a new SCSI host.
			restarted := slices.ContainsFunc(drives, func(d drive) bool {
				return d.answersTo(name) && (m.event == neverStarted || latest[d.scsiHost].at > m.at)
			})
			if first, known := keptController(req, name); known {
				m.at = first.At // a record that repeats must not rewrite the state file
			}
			if !restarted {
				faults.Controllers[name] = controllerFault{At: m.at, NeverStarted: m.event == neverStarted}
			}
		case disabled:
			faults.DisabledDrives = append(faults.DisabledDrives, name)
		case pathFailed:
			faults.failedPaths = append(faults.failedPaths, name)
		default:
		}
	}
	if len(faults.Controllers)+len(faults.DisabledDrives) > 0 {
		keptFaults.Store(res, &faults)
	} else {
		keptFaults.Store(res, nil)
	}
	return faults
}

func keptController(req probes.Request, name string) (fault controllerFault, known bool) {
	if kept := keptFaults.Recall(req); kept != nil {
		fault, known = kept.Controllers[name]
	}
	return fault, known
}

func (p *probe) ReadLog(rec host.Record) []probes.Finding {
	r, ok := parseRecord(rec.Text)
	if !ok {
		return nil
	}
	controller := probes.Part{Kind: probes.PartController}
	switch r.event {
	case alerted:
		return []probes.Finding{controllerAlert.On(r.name, "it reported: %s", r.detail).About(controller)}
	case wasReset:
		if rec.At < startUp {
			return nil
		}
		finding := controllerReset.On(r.name, "it faulted, and was reset").About(controller)
		finding.NoEscalation = !p.locate(r.name).vital
		return []probes.Finding{finding}
	case badLink, linkChanged, badSector, selfReported:
		return p.driveFinding(r)
	default:
		if p.log.note(r, rec.At) {
			p.woken.Wake()
		}
		return nil
	}
}

func (p *probe) driveFinding(r report) []probes.Finding {
	where := p.locate(r.name)
	if where.others || where.empty && r.event == linkChanged || setting.Matches(p.config.Ignore, where.subject) {
		return nil
	}
	if r.event == selfReported {
		return []probes.Finding{mediaErrors.On(where.subject, "it reported a hardware error, or that it will fail").About(where.part)}
	}
	if r.event == badSector {
		const message = "it has sectors that it cannot read; reads that fail for that are the kernel probe's DiskIOError"
		return []probes.Finding{mediaErrors.On(where.subject, message).About(where.part)}
	}
	return []probes.Finding{linkErrors.On(where.subject, "it stopped answering, and was reset").About(where.part)}
}
