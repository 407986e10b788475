package nvme

import (
	"path"
	"slices"
	"strings"
	"sync"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/internal/volume"
)

// timedOut matches only the PCI driver's message; those of the fabric drivers end at "timeout".
// "completion polled" is left out: that command had succeeded.
var timedOut = lazy.Regexp(`^I/O (?:tag )?\d+ .*QID \d+ timeout, (?:aborting|reset controller|disable controller)`)

var queuesSetUp = lazy.Regexp(`^\d+/\d+/\d+ default/read/poll queues`)

// maxControllers bounds what a flood of records about different controllers can leave in memory.
const maxControllers = 4096

// A driveKind is what sysfs says of a controller.
type driveKind int

const (
	unidentified driveKind = iota // it has gone, or its sysfs fails or hangs
	inNode
	inCloud
	onFabric
	virtualFunction
)

// A logReader finds evidence about local drives in the kernel log.
type logReader struct {
	host         *host.Host
	volumeModels []string

	// lookups belongs to read, which does not hold mu while it waits for one.
	lookups lookup.Set[driveKind]

	mu sync.Mutex
	// volumes says of each controller, as last seen, whether it is a cloud or fabric volume. Its
	// last log records may be read after it has left sysfs.
	volumes map[string]bool
	// restarted says of each controller whether it set up its queues after its last failed reset.
	// Every set-up counts, because the log may have dropped the failure before the agent started.
	restarted map[string]bool
	starts    startLog
}

func (l *logReader) read(text string) []probes.Finding {
	if !strings.HasPrefix(text, "nvme") {
		return nil
	}
	if address, failed := l.readStart(text); failed {
		return l.judgeFailedStart(address)
	}
	name, message, ok := splitRecord(text)
	if !ok {
		return nil
	}
	var finding probes.Finding
	switch {
	case isResetFailure(message):
		finding = resetFailed.On(name, "%s did not come back from a reset, and the kernel disabled it", name)
	case strings.HasPrefix(message, "controller is down; will reset"):
		finding = controllerTimeout.On(name, "%s stopped responding on the bus, and the kernel reset it", name)
	case strings.HasPrefix(message, "Device not ready; aborting initialisation"), strings.HasPrefix(message, "Device not ready; aborting reset"):
		finding = controllerTimeout.On(name, "%s did not become ready in time", name)
	case strings.HasPrefix(message, "I/O ") && timedOut().MatchString(message):
		finding = controllerTimeout.On(name, "a command to %s timed out", name)
	default:
		if queuesSetUp().MatchString(message) {
			l.setRestarted(name, true)
		}
		return nil
	}
	if l.isVolume(name) {
		return nil
	}
	if finding.Reason == resetFailed {
		l.setRestarted(name, false)
	}
	return []probes.Finding{finding}
}

func isResetFailure(message string) bool {
	return strings.HasPrefix(message, "Removing after probe failure") || strings.HasPrefix(message, "Disabling device after reset failure")
}

func (l *logReader) readStart(text string) (address string, failed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.starts.read(text)
}

// judgeFailedStart has no model to go by, so on a node with cloud volumes it assumes one of those.
// An SR-IOV function is no drive either: it does not start until it is brought online for a guest.
func (l *logReader) judgeFailedStart(address string) []probes.Finding {
	kind, _ := l.lookups.Do(address, func() driveKind {
		if pci.IsVirtualFunction(l.host, pci.Device{Address: address}.Path("")) {
			return virtualFunction
		}
		return l.kindOfOthers("")
	})
	if kind == inCloud || kind == virtualFunction {
		return nil
	}
	return []probes.Finding{didNotStart.On(address, "the kernel could not start the NVMe drive at %s", address)}
}

// splitRecord reads "nvme nvme0: message". A process name of 15 bytes can imitate that prefix, so
// the caller must also match the message from its first byte.
func splitRecord(text string) (controller, message string, ok bool) {
	rest, ok := strings.CutPrefix(text, "nvme nvme")
	if !ok {
		return "", "", false
	}
	number, message, ok := strings.Cut(rest, ": ")
	if !ok || number == "" || len(number) > 7 || strings.Trim(number, "0123456789") != "" {
		return "", "", false
	}
	return "nvme" + number, message, true
}

func (l *logReader) setRestarted(name string, restarted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	setBounded(l.restarted, name, restarted)
}

func setBounded[V any](m map[string]V, name string, value V) {
	if _, known := m[name]; known || len(m) < maxControllers {
		m[name] = value
	}
}

func (l *logReader) isVolume(name string) bool {
	kind, _ := l.lookups.Do(name, func() driveKind { return l.readKind(name) })
	if kind == unidentified {
		if was, seen := l.lastSeenAsVolume(name); seen {
			return was
		}
		// The controller was removed before any check saw it. Cloud volumes come and go like that,
		// so assume that it was one if the node has others.
		kind, _ = l.lookups.Do(classDir, func() driveKind { return l.kindOfOthers(name) })
	}
	isVolume := kind == inCloud || kind == onFabric
	l.mu.Lock()
	defer l.mu.Unlock()
	setBounded(l.volumes, name, isVolume)
	return isVolume
}

func (l *logReader) lastSeenAsVolume(name string) (was, seen bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	was, seen = l.volumes[name]
	return was, seen
}

func (l *logReader) readKind(name string) driveKind {
	if transport, _ := l.host.Text(path.Join(classDir, name, "transport")); isFabric(transport) {
		return onFabric
	}
	switch model, _ := l.host.Text(path.Join(classDir, name, "model")); {
	case model == "":
		return unidentified
	case volume.IsCloud(model, l.volumeModels...):
		return inCloud
	}
	return inNode
}

// kindOfOthers is inCloud if any controller but the named one is that.
func (l *logReader) kindOfOthers(name string) driveKind {
	all, _ := l.host.Numbered(classDir, "nvme")
	if slices.ContainsFunc(all, func(other string) bool { return other != name && l.readKind(other) == inCloud }) {
		return inCloud
	}
	return inNode
}

// reconcile takes note of the controllers that a check saw, and returns the
// repairs of those that are back from a failed reset or start.
func (l *logReader) reconcile(controllers []controller) (repairs []probes.Repair) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range controllers {
		if c.model != "" || c.fabric {
			l.volumes[c.name] = c.cloud || c.fabric
		}
		if l.restarted[c.name] && c.local() && c.live() {
			repairs = append(repairs, probes.Repair{Reason: resetFailed, Subject: c.name})
		}
		if c.address != "" && c.state == "live" {
			repairs = append(repairs, probes.Repair{Reason: didNotStart, Subject: c.address})
		}
	}
	// One cause gives one finding, and these have that of the failed reset.
	for address := range l.starts.disabled {
		repairs = append(repairs, probes.Repair{Reason: didNotStart, Subject: address})
	}
	return repairs
}
