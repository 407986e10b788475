package disk

import (
	"cmp"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/internal/logmatch"
	"nodefit.io/nodefit/probes/internal/pci"
)

// An event is what a record says happened.
type event int

const (
	// Of a controller.
	wasReset event = iota + 1
	gaveUp
	neverStarted
	recovered
	alerted
	// Of a drive or its port.
	badLink
	linkChanged // which is no fault if a drive is being put in
	badSector
	selfReported
	disabled
	configured
	// Of a SCSI host, which a driver adds when it starts a controller.
	hostAdded
	// Of a multipath device's path.
	pathFailed
	pathBack
)

// A report is one record that the probe understands.
type report struct {
	event event
	// name is what the record calls the part.
	name string
	// detail is an alert's text.
	detail string
}

// words are parts of a driver's messages, by what they mean.
type words map[event][]string

var (
	mptWords = words{
		wasReset:     {"fault_state(0x", "sending diag reset", "attempting host reset"},
		gaveUp:       {"SAS host is non-operational", "dead_ioc thread", "diag reset: FAILED"},
		recovered:    {"diag reset: SUCCESS", "port enable: SUCCESS"},
		neverStarted: {"/_scsih_probe()!"},
	}
	// controllerWords holds every driver that the probe knows, by the name under which it logs.
	// The words were checked against the source of Linux 6.1 or 6.12, except for older MegaRAID
	// records that have no PCI address.
	controllerWords = map[string]words{
		"megaraid_sas": {
			wasReset:     {"FW in FAULT state", "resetting fusion adapter", "Failed to transition controller to ready"},
			gaveUp:       {"killing adapter"},
			neverStarted: {"Failed to init firmware", "Failed from megasas_init_fw"},
			recovered:    {"Reset successful"},
		},
		"mpt2sas": mptWords, "mpt3sas": mptWords,
		"mpi3mr": {
			wasReset: {"controller reset is triggered", "controller reset is successful"},
			gaveUp:   {"controller is unrecoverable", "controller reset is failed", "controller as unrecoverable"},
		},
		"smartpqi": {gaveUp: {"controller is offline", "controller offline", "no heartbeat detected"}},
		"hpsa":     {gaveUp: {"Controller lockup detected"}},
		"aacraid": {
			wasReset:     {"Issuing IOP reset", "Host bus reset request", "Host adapter reset request", "Host adapter BLINK LED"},
			gaveUp:       {"SOFT reset failed", "Host adapter is dead", "Host adapter dead", "adapter kernel panic"},
			neverStarted: {"adapter kernel failed to start"},
			recovered:    {"IOP reset succeeded", "SOFT reset succeeded"},
		},
		"ahci": {}, "arcmsr": {}, "3w-9xxx": {}, "3w-sas": {}, "isci": {}, "mvsas": {}, "pm80xx": {}, "mptsas": {}, "hisi_sas_v3_hw": {},
	}
)

var (
	// A full PCI address takes a record past the 15 bytes that a workload can choose.
	byAddress = logmatch.Containing(": ", `([\w-]+) (`+pci.AddressExpr+`): ((?s).*)`)
	// These drivers name a controller by a number or not at all, so a workload's name could hold the whole prefix.
	// The kernel's records about a workload have a "[" or a "=", and these messages have neither.
	byNumber    = logmatch.WithPrefix("mp", `(mpt[23]sas|mpi3mr)(?:_cm)?(\d+): ([^\[=]*)$`)
	oldMegaRAID = logmatch.WithPrefix("mega", `mega(?:raid_)?sas: ([^\[=]*)$`)
	aacraid     = logmatch.Containing("adapter", `(?:aacraid|AAC)(\d*): (Host adapter [\w (]+|Host bus reset request|adapter kernel [\w ']+)`)
	alert       = logmatch.Containing(") - ", `\d+ \([\w +]+/0x[0-9a-f]+/(?:CRIT|FATAL|DEAD)\) - (.*)`)
)

const (
	ataDevice  = `(ata\d+\.\d\d): `
	scsiDevice = `sd (\d+:\d+:\d+:\d+): (?:\[sd[a-z]+\] +)?(?:tag#\d+ +)?`
)

var deviceRecords = []struct {
	event event
	logmatch.Pattern
}{
	// Action 0x0 is a command that the drive itself refused.
	{badLink, logmatch.WithPrefix("ata", ataDevice+`exception Emask 0x\w+ SAct 0x\w+ SErr 0x\w+ action 0x(?:[2-9a-f]|\w+ frozen)`)},
	{linkChanged, logmatch.WithPrefix("ata", `(ata\d+): exception Emask 0x\w+ SAct 0x\w+ SErr 0x\w+ action 0x\w+ frozen`)},
	{badLink, logmatch.WithPrefix("ata", `(ata\d+): limiting SATA link speed to `)},
	{badLink, logmatch.WithPrefix("sd ", scsiDevice+`(?:attempting task abort!|timing out command, waited)`)},
	{badLink, logmatch.Containing("resetting ", `(?:smartpqi|hpsa) `+pci.AddressExpr+`: (?:resetting scsi (\d+:\d+:\d+:\d+)|scsi (\d+:\d+:\d+:\d+): resetting )`)},
	{badSector, logmatch.WithPrefix("ata", ataDevice+`error: \{ (?:\w+ )*UNC `)},
	{badSector, logmatch.WithPrefix("sd ", scsiDevice+`Sense Key : (?:Medium Error|0x3 )`)},
	{selfReported, logmatch.WithPrefix("sd ", scsiDevice+`(?:Sense Key : (?:Hardware Error|0x4 )|Add\. Sense: [\w ]*(?:[Ff]ailure prediction threshold exceeded$|impending failure))`)},
	{disabled, logmatch.WithPrefix("ata", ataDevice+`disable(?:d| device)$`)},
	{configured, logmatch.WithPrefix("ata", ataDevice+`configured for `)},
	{hostAdded, logmatch.WithPrefix("scsi host", `scsi (host\d+): (?:Avago SAS|LSI SAS|Fusion MPT|MPI3 Storage|smartpqi$|hpsa$|aacraid$)`)},
	{pathFailed, logmatch.WithPrefix("device-mapper: multipath", `device-mapper: multipath: (?:\d+:\d+: )?Failing path (\d+:\d+)`)},
	{pathBack, logmatch.WithPrefix("device-mapper: multipath", `device-mapper: multipath: (?:\d+:\d+: )?Reinstating path (\d+:\d+)`)},
}

func parseRecord(text string) (r report, ok bool) {
	for _, record := range deviceRecords {
		if name, ok := record.Match(text); ok {
			return report{event: record.event, name: name}, true
		}
	}
	if driver, address, ok := logmatch.ProbeFailed(text); ok {
		return report{event: neverStarted, name: address}, controllerWords[driver] != nil
	}
	var driver, message string
	if first, _, _ := strings.Cut(text, " "); controllerWords[first] != nil {
		if m := byAddress.Groups(text); m != nil {
			driver, r.name, message = m[1], m[2], m[3]
		}
	} else if m := byNumber.Groups(text); m != nil {
		driver, r.name, message = m[1], m[1]+m[2], m[3]
	} else if m := aacraid.Groups(text); m != nil {
		driver, r.name, message = "aacraid", "aacraid"+m[1], m[2]
	} else if m := oldMegaRAID.Groups(text); m != nil {
		driver, r.name, message = "megaraid_sas", "megaraid_sas", m[1]
	}
	// Some backplanes report each empty slot as a bad phy at every boot.
	if text, ok := alert.Match(message); ok && driver == "megaraid_sas" {
		return report{event: alerted, name: r.name, detail: text}, !strings.Contains(text, "phy bad for slot")
	}
	for _, e := range []event{gaveUp, neverStarted, recovered, wasReset} {
		if slices.ContainsFunc(controllerWords[driver][e], func(part string) bool { return strings.Contains(message, part) }) {
			r.event = cmp.Or(r.event, e)
		}
	}
	return r, r.event != 0
}
