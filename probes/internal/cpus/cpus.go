// Package cpus reads which of the host's CPUs are online.
package cpus

import (
	"fmt"
	"path"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cpulist"
)

// Dir is the CPUs' folder in sysfs.
const Dir = "/sys/devices/system/cpu"

// State is one reading of the CPUs.
type State struct {
	// Err says why Online is not known, and PresentErr why Offline is not.
	Err, PresentErr error
	// Offline are present but not online. The file cpu/offline is no use: it
	// also lists empty hot-plug slots.
	Online, Offline cpulist.List
	// smtControl and smtActive are read only if some are offline.
	smtControl, smtActive string
}

// Read reads the state.
func Read(h *host.Host) (s State) {
	if s.Online, s.Err = cpulist.Read(h, path.Join(Dir, "online")); s.Err != nil {
		return s
	}
	present, err := cpulist.Read(h, path.Join(Dir, "present"))
	s.Offline, s.PresentErr = present.Without(s.Online), err
	if len(s.Offline) > 0 {
		s.smtControl, _ = h.Text(path.Join(Dir, "smt/control"))
		s.smtActive, _ = h.Text(path.Join(Dir, "smt/active"))
	}
	return s
}

// Loss describes the offline CPUs. It is empty if there are none, or only the sibling threads that
// go offline when SMT is switched off. An offline CPU has no topology in sysfs, so it decides by
// comparing the numbers of online and offline CPUs.
func (s State) Loss() string {
	online, offline := len(s.Online), len(s.Offline)
	if offline == 0 {
		return ""
	}
	sameForEachCore := online > 0 && offline%online == 0
	switch s.smtControl {
	case "off", "forceoff":
		// On a hybrid CPU only some cores have siblings.
		if sameForEachCore || offline < online {
			return ""
		}
		return fmt.Sprintf("%d CPUs are offline and %d online, which is more than SMT being off explains", offline, online)
	case "on":
		// The siblings were taken offline one by one, as cloud images often do.
		if sameForEachCore && s.smtActive == "0" {
			return ""
		}
	case "notsupported", "notimplemented", "":
	default: // a number of threads per core, as on POWER
		return ""
	}
	return fmt.Sprintf("CPUs %s are present but offline", s.Offline)
}
