package pcie

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/pci"
)

const severityExpr = `(Correct(?:ed|able)|Uncorrect(?:ed|able) \((?:Non-)?Fatal\))`

// Every expression is anchored, and longer than a process name could imitate.
// The wording was checked against the source of Linux 5.10, 5.14, 5.15, 6.6, 6.8 and 6.18.
var (
	// Old kernels log from a port's service, as "dpc 0000:00:01.0:pcie010".
	deviceRecord = lazy.Regexp(`^[\w-]+ (` + pci.AddressExpr + `)(?::pcie\d+)?: (?:AER: |DPC:? )?(.*)`)
	received     = lazy.Regexp(`^(?:Multiple )?` + severityExpr + ` error (?:message )?received(?::| from) (?:(` + pci.AddressExpr + `)|id=([0-9a-f]{4}))`)
	busError     = lazy.Regexp(`^(?:PCIe|CXL) Bus Error: severity=` + severityExpr)
	dpcFatal     = lazy.Regexp(`^(?:ERR_FATAL detected|containment event, status: ?\w+,? ERR_FATAL received from (` + pci.AddressExpr + `))`)
	// Without the number in braces, the record is about an earlier boot.
	firmwareRecord = lazy.Regexp(`^\{\d+\}\[Hardware Error\]: +(.*)`)
)

// A logReader finds errors in the kernel log, where each takes several records.
type logReader struct {
	// announced is the error that a root port just named, and whose details follow.
	announced report
	// section is the severity of the section of a firmware report being read,
	// and aboutPCIe whether it concerns this probe.
	section   kind
	aboutPCIe bool
	// attributed is the one field that checks read too.
	attributed attributed
}

func (l *logReader) read(text string) (report, bool) {
	if strings.HasPrefix(text, "{") {
		if m := firmwareRecord().FindStringSubmatch(text); m != nil {
			return l.readFirmware(m[1])
		}
	} else if strings.Contains(text, "AER: ") || strings.Contains(text, " Bus Error") || strings.Contains(text, "DPC") {
		if m := deviceRecord().FindStringSubmatch(text); m != nil {
			return l.readDevice(m[1], m[2])
		}
	}
	return report{}, false
}

func (l *logReader) readDevice(address, message string) (report, bool) {
	if m := received().FindStringSubmatch(message); m != nil {
		l.announced = report{kindOf(m[1]), cmp.Or(m[2], addressOfID(address, m[3]))}
		if l.announced.kind == fatal && l.announced.address != address {
			l.attributed.add(address)
		}
		return l.announced, true
	}
	if m := busError().FindStringSubmatch(message); m != nil {
		r := report{kindOf(m[1]), address}
		counted := r == l.announced
		l.announced = report{}
		return r, !counted
	}
	if m := dpcFatal().FindStringSubmatch(message); m != nil {
		return report{fatal, cmp.Or(m[1], address)}, true
	}
	if strings.HasPrefix(message, "containment event") {
		return report{contained, address}, true
	}
	return report{unrecovered, address}, strings.EqualFold(message, "device recovery failed")
}

func kindOf(severity string) kind {
	switch {
	case strings.HasPrefix(severity, "Correct"):
		return correctable
	case strings.HasSuffix(severity, "(Non-Fatal)"):
		return nonFatal
	}
	return fatal
}

// addressOfID spells out a requester id, such as "00e5", in the domain of the port that logged it.
func addressOfID(port, id string) string {
	n, _ := strconv.ParseUint(id, 16, 16)
	domain, _, _ := strings.Cut(port, ":")
	return fmt.Sprintf("%s:%02x:%02x.%d", domain, n>>8, n>>3&0x1f, n&7)
}

var firmwareSeverities = map[string]kind{"corrected": correctable, "recoverable": nonFatal, "fatal": fatal}

// readFirmware follows an APEI report, which is how errors arrive on servers
// whose firmware handles them first.
func (l *logReader) readFirmware(line string) (report, bool) {
	switch key, value, _ := strings.Cut(line, ": "); {
	case strings.HasPrefix(key, "Error ") && strings.HasSuffix(key, ", type"):
		l.section, l.aboutPCIe = firmwareSeverities[value], false
	case key == "section_type":
		l.aboutPCIe = value == "PCIe error"
	case key == "device_id" && l.aboutPCIe && l.section != "" && pci.IsAddress(value):
		l.aboutPCIe = false
		return report{l.section, value}, true
	}
	return report{}, false
}
