package nic

import (
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/internal/logmatch"
	"nodefit.io/nodefit/probes/internal/pci"
)

// An event is what a driver's record says happened to its NIC.
type event int

const (
	lostLink   event = iota + 1
	reset            // it faulted, and the driver is starting it again
	flushed          // it was reset, perhaps only to drop what it could not send without a link
	queueError       // one queue was started again, which a bad packet can cause
	gaveUp           // the driver has stopped trying
	unstarted        // it never came into service
	recovered        // it works again
)

// words are parts of a driver's messages, by what they mean.
type words map[event][]string

// Words that several of Intel's drivers share.
const (
	recoveryMode = "Firmware recovery mode detected"
	resetAdapter = "Reset adapter"
	noRecovery   = "tx_timeout recovery unsuccessful"
)

// drivers holds every driver that the probe knows, by the name under which it logs.
// The firmware faults of Mellanox adapters are the infiniband probe's.
// The words were checked against the source of Linux 6.1 or 6.12, except for i40e's older "PF reset issued".
var drivers = map[string]words{
	"ena": {
		reset:     {"Keep alive watchdog timeout", "Reset the device", "Trigger reset is on", "ENA admin queue is not in running state", "Resetting the device"},
		gaveUp:    {"Reset attempt failed"},
		recovered: {"Device reset completed successfully", "(ENA) found at mem"},
	},
	"gve":  {reset: {"Device requested reset"}, gaveUp: {"Reset failed!"}},
	"mana": {reset: {"HWC: Request timed out"}},
	"i40e": {reset: {"HMC error interrupt", "PF reset issued"}, gaveUp: {noRecovery, "PF reset failed"}, unstarted: {recoveryMode}},
	"ice": {
		reset:  {"TX_PQM detected on PF", "TX_TCLAN detected on PF", "RX detected on PF"}, // "events detected on PF 0 VF 3" is a pod's
		gaveUp: {noRecovery, "Rebuild failed, unload and reload driver"}, unstarted: {recoveryMode},
	},
	"iavf":   {reset: {"Hardware reset detected", "Never saw reset"}, gaveUp: {"Reset task did not complete", "Reset never finished"}},
	"idpf":   {reset: {"HW reset detected"}, gaveUp: {"The driver was unable to contact the device's firmware"}},
	"ixgbe":  {flushed: {resetAdapter}, reset: {"firmware error detected"}, gaveUp: {"Adapter removed", "stopped because it has over heated"}, unstarted: {recoveryMode}},
	"igb":    {flushed: {resetAdapter}, gaveUp: {"PCIe link lost", "stopped because it overheated"}},
	"igc":    {flushed: {resetAdapter}, gaveUp: {"PCIe link lost"}},
	"e1000":  {flushed: {resetAdapter}},
	"e1000e": {flushed: {resetAdapter}},
	"bnxt_en": {
		reset:  {"Detected firmware fatal condition", "firmware reset event", "Firmware not responding", "Error (timeout: "},
		gaveUp: {"Firmware reset aborted"},
	},
	"bnx2x":     {reset: {"MC assert!", "Parity errors detected", "begin crash dump"}, gaveUp: {"Power cycle is needed"}},
	"tg3":       {reset: {"Resetting chip"}, gaveUp: {"Failed to re-initialize device"}},
	"be2net":    {reset: {"Error detected in the ", "FW not responding"}, gaveUp: {"Unrecoverable HW error", "Adapter recovery failed"}, recovered: {"Adapter recovery successful"}},
	"cxgb4":     {gaveUp: {"encountered fatal error"}},
	"qede":      {reset: {"Starting a recovery process"}, gaveUp: {"Recovery handling has failed"}, recovered: {"Recovery handling is done"}},
	"sfc":       {reset: {"MC watchdog or assertion failure", "MC rebooted"}, gaveUp: {"has been disabled"}},
	"ionic":     {reset: {"FW heartbeat stalled"}, recovered: {"FW heartbeat restored"}},
	"mlx5_core": {queueError: {"ERR CQE on SQ"}},
	"mlx4_core": {}, "mlx4_en": {}, "ixgbevf": {}, "enic": {}, "nfp": {}, "atlantic": {},
	"r8169": {}, "bnx2": {}, "hns3": {}, "vmxnet3": {},
}

// A full PCI address takes a record past the 15 bytes that a workload can choose.
var (
	driverRecord = logmatch.Containing(" ", `[\w-]+ (`+pci.AddressExpr+`)(?::? ([\w.@-]+))?(?: \([\w ]+\))?: ((?s).*)`)
	// Some drivers name only the interface.
	bareLinkRecord = logmatch.Containing("Link", `(?:e1000e?|mlx4_en): ([\w.@-]+):? ((?:NIC )?Link (?:is )?(?:Down$|Up\b))`)
	// QLogic's drivers put the function that logs first.
	bracketRecord = logmatch.Containing(")]", `(?:bnx2x: \[bnx2x|\[qede)_\w{4,}:\d+\(([\w.@-]+)\)\]((?s).*)`)
	linkChange    = logmatch.Containing("ink ", `(?i)(?:\w+: [\w.@-]+ )?(?:NIC |Device )?(?:Copper |SerDes )?Link (?:is )?(?:(down)\.?$|up\b)`)
)

// A report is one driver's record.
type report struct {
	event event
	// name is the interface's. Either may be empty.
	name, address string
}

func parseRecord(text string) (r report, ok bool) {
	if driver, address, ok := logmatch.ProbeFailed(text); ok {
		return report{event: unstarted, address: address}, drivers[driver] != nil
	}
	driver, message := "", ""
	if first, _, _ := strings.Cut(text, " "); drivers[first] != nil {
		if m := driverRecord.Groups(text); m != nil {
			driver, message, r = first, m[3], report{name: m[2], address: m[1]}
		}
	} else if m := bareLinkRecord.Groups(text); m != nil {
		message, r = m[2], report{name: m[1]}
	} else if m := bracketRecord.Groups(text); m != nil {
		driver, message, r = "qede", m[2], report{name: m[1]}
		if strings.HasPrefix(text, "bnx2x") {
			driver = "bnx2x"
		}
	}
	r.event = meaning(driver, message)
	return r, r.event != 0
}

func meaning(driver, message string) event {
	if down, ok := linkChange.Match(message); ok && down != "" {
		return lostLink
	} else if ok {
		return recovered
	}
	for _, e := range []event{gaveUp, unstarted, recovered, reset, flushed, queueError} {
		if slices.ContainsFunc(drivers[driver][e], func(part string) bool { return strings.Contains(message, part) }) {
			return e
		}
	}
	return 0
}
