package nvme

import (
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/internal/logmatch"
	"nodefit.io/nodefit/probes/internal/pci"
)

var (
	// probeError is the driver's own record of any failed start. Only the newest kernels have it.
	probeError = logmatch.WithPrefix("nvme ", `nvme (`+pci.AddressExpr+`): error -E\w+: probe failed$`)
	noPower    = logmatch.WithPrefix("nvme ", `nvme (`+pci.AddressExpr+`): Unable to change power state from \w+ to D0, device inaccessible$`)
)

// startErrors are the starts of the messages with which the driver gives up on a controller.
var startErrors = []string{
	"Device not ready; aborting initialisation",
	"Device not ready; aborting reset",
	"Identify Controller failed",
}

// A startLog follows each PCI controller from the driver's first record until it has I/O queues.
//
// The kernel does not log that a driver has failed if the error is "no such device", and that is
// what this driver returns for a dead drive. So its own messages count too, while a start is under way.
type startLog struct {
	// starting and gaveUp hold PCI addresses by the controller's name.
	starting, gaveUp map[string]string
	// disabled holds the addresses whose failed start was then logged as a failed reset, as Linux
	// did before 6.2.
	disabled map[string]bool
}

func newStartLog() startLog {
	return startLog{starting: map[string]string{}, gaveUp: map[string]string{}, disabled: map[string]bool{}}
}

// read returns the address of a controller that the record shows not to have started.
func (s *startLog) read(text string) (address string, failed bool) {
	if address, failed = s.match(text); !failed {
		return "", false
	}
	delete(s.disabled, address)
	if name, ok := s.startingAt(address); ok {
		delete(s.starting, name)
		setBounded(s.gaveUp, name, address)
	}
	return address, true
}

func (s *startLog) match(text string) (address string, failed bool) {
	if name, message, ok := splitRecord(text); ok {
		return s.matchMessage(name, message)
	}
	if driver, address, ok := logmatch.ProbeFailed(text); ok {
		return address, driver == "nvme"
	}
	if address, ok := noPower.Match(text); ok {
		_, starting := s.startingAt(address)
		return address, starting
	}
	return probeError.Match(text)
}

func (s *startLog) matchMessage(name, message string) (address string, failed bool) {
	if address, ok := strings.CutPrefix(message, "pci function "); ok && pci.IsAddress(address) {
		delete(s.gaveUp, name) // the kernel reuses names
		setBounded(s.starting, name, address)
		return "", false
	}
	if address, ok := s.gaveUp[name]; ok && isResetFailure(message) {
		setBounded(s.disabled, address, true)
	}
	address, starting := s.starting[name]
	if starting && (queuesSetUp().MatchString(message) || isResetFailure(message)) {
		delete(s.starting, name)
	}
	return address, starting && slices.ContainsFunc(startErrors, func(e string) bool { return strings.HasPrefix(message, e) })
}

func (s *startLog) startingAt(address string) (name string, ok bool) {
	for name, at := range s.starting {
		if at == address {
			return name, true
		}
	}
	return "", false
}
