package nvme

import (
	"path"
	"slices"
	"strings"
	"sync"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/volume"
)

// timedOut matches only the PCI driver's message; those of the fabric drivers end at "timeout".
// "completion polled" is left out: that command had succeeded.
var timedOut = lazy.Regexp(`^I/O (?:tag )?\d+ .*QID \d+ timeout, (?:aborting|reset controller|disable controller)`)

var queuesSetUp = lazy.Regexp(`^\d+/\d+/\d+ default/read/poll queues`)

// A logReader finds evidence about local drives in the kernel log.
type logReader struct {
	host         *host.Host
	volumeModels []string

	mu sync.Mutex
	// volumes says of each controller, as last seen, whether it is a cloud or fabric volume. Its
	// last log records may be read after it has left sysfs.
	volumes map[string]bool
	// restarted says of each controller whether it set up its queues after its last failed reset.
	// Every set-up counts, because the log may have dropped the failure before the agent started.
	restarted map[string]bool
}

func (l *logReader) read(text string) []probes.Finding {
	name, message, ok := splitRecord(text)
	if !ok {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()

	var finding probes.Finding
	switch {
	case strings.HasPrefix(message, "Removing after probe failure"), strings.HasPrefix(message, "Disabling device after reset failure"):
		finding = resetFailed.On(name, "%s did not come back from a reset, and the kernel disabled it", name)
	case strings.HasPrefix(message, "controller is down; will reset"):
		finding = controllerTimeout.On(name, "%s stopped responding on the bus, and the kernel reset it", name)
	case strings.HasPrefix(message, "Device not ready; aborting initialisation"), strings.HasPrefix(message, "Device not ready; aborting reset"):
		finding = controllerTimeout.On(name, "%s did not become ready in time", name)
	case strings.HasPrefix(message, "I/O ") && timedOut().MatchString(message):
		finding = controllerTimeout.On(name, "a command to %s timed out", name)
	default:
		if queuesSetUp().MatchString(message) {
			l.restarted[name] = true
		}
		return nil
	}
	if l.isVolume(name) {
		return nil
	}
	if finding.Reason == resetFailed {
		l.restarted[name] = false
	}
	return []probes.Finding{finding}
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

func (l *logReader) isVolume(name string) bool {
	if transport, _ := l.host.Text(path.Join(classDir, name, "transport")); isFabric(transport) {
		return true
	}
	if cloud, ok := l.readModel(name); ok {
		l.volumes[name] = cloud
	} else if _, seen := l.volumes[name]; !seen {
		// The controller was removed before any check saw it. Cloud volumes come and go like that,
		// so assume that it was one if the node has others.
		others, _ := l.host.Numbered(classDir, "nvme")
		l.volumes[name] = slices.ContainsFunc(others, func(other string) bool {
			cloud, _ := l.readModel(other)
			return cloud
		})
	}
	return l.volumes[name]
}

func (l *logReader) readModel(name string) (cloud, ok bool) {
	model, _ := l.host.Text(path.Join(classDir, name, "model"))
	return volume.IsCloud(model, l.volumeModels...), model != ""
}

// reconcile takes note of the controllers that a check saw, and returns the
// repairs of those that are back from a failed reset.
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
	}
	return repairs
}
