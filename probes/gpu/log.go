package gpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
)

// slot is a PCI address without its function, which Xids leave out.
const slot = `([0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})(?:\.[0-7])?`

// These were checked against the source of NVIDIA's open kernel modules, 595.45.04, and public bug reports.
var (
	xidLine  = lazy.Regexp(`(?s)^NVRM: Xid \((?:PCI:)?` + slot + `(?: GPU-C?I:\d+)*\): (\d{1,6})\b(.*)`)
	sxidLine = lazy.Regexp(`(?s)^nvidia-nvswitch\d+: SXid \((?:PCI:)?` + slot + `\): (\d{1,6}), (.*)`)
	gpuLine  = lazy.Regexp(`(?s)^NVRM: (?:GPU|GPU at|The NVIDIA GPU) (?:PCI:)?` + slot + `:?\s*(.*)`)
	uuidText = lazy.Regexp(`^GPU-[0-9a-f-]{36}$`)

	// An Xid's text starts with a process name, in which a workload can write any 15 bytes. These
	// patterns must be longer than that, so that a workload cannot forge a match.
	fatalText    = lazy.Regexp(`\bFatal +XC\d+ +i\d+ +Link\b`)
	linkDownText = lazy.Regexp(`\bNETIR_LINK_(?:EVT|DOWN) +Fatal +XC\d+ +i\d+ +Link +-?\d+ +\(0x([0-9a-f]{8})\b`)
	actionText   = lazy.Regexp(`recovery action changed from 0x[0-9a-f]+ \([^)]*\) to 0x([0-9a-f]{1,8})\b`)
)

const (
	trainingText = "ailed to train link" // the driver writes it with either case of f
	offBusText   = "fallen off the bus"
	// noMemoryStatus in "RmInitAdapter failed! (stage:status:line)" means that the calling process
	// hit its memory limit. It says nothing about the GPU.
	noMemoryStatus = ":0x51:"
)

// ReadLog implements [probes.LogReader].
func (p *probe) ReadLog(rec host.Record) []probes.Finding {
	var finding probes.Finding
	switch {
	case strings.HasPrefix(rec.Text, "NVRM: Xid "):
		finding = p.readXid(rec)
	case strings.HasPrefix(rec.Text, "NVRM"):
		finding = p.readNVRM(rec)
	case strings.HasPrefix(rec.Text, "nvidia-nvswitch"):
		finding = p.readSXid(rec)
	case strings.HasPrefix(rec.Text, "amdgpu "):
		finding = p.readAMDGPU(rec.Text)
	}
	if finding.Reason == nil {
		return nil
	}
	if isFatal(finding.Reason) && finding.Subject != driverSubject {
		p.history.recordFault(finding.Subject, rec.At, finding.Reason == initFailed)
	}
	return []probes.Finding{finding}
}

// isFatal reports whether a reason, which may be nil, fails a GPU until it is reset.
func isFatal(reason *probes.Reason) bool {
	return reason != nil && reason.Clears == probes.ByReboot && reason.Severity == probes.Fail
}

func addressOf(slot string) string { return strings.ToLower(slot) + ".0" }

func (p *probe) readXid(rec host.Record) probes.Finding {
	m := xidLine().FindStringSubmatch(rec.Text)
	if m == nil {
		return probes.Finding{}
	}
	address, text := addressOf(m[1]), m[3]
	code, _ := strconv.Atoi(m[2])
	p.history.countXid(address, code)

	e := xids.lookup(code)
	reason, meaning := e.class.reason(), e.meaning
	training := code == xidLinkTraining || code == xidNVLink && strings.Contains(text, trainingText)
	action, subcode := nvreport.NoAction, linkDownSubcode(code, text)
	switch {
	case code == xidOffBus:
		reason = gpuLost
	case e.class == newerReset:
		reason = gpuNeedsReset
	case slices.Contains(harmlessLinkDowns, subcode):
		reason, meaning = driverNotice, "an NVLink was taken down, which needs no action"
	case training && rec.At < p.config.LinkGrace:
		reason, meaning = driverNotice, "a link has not trained yet after boot"
	case e.class == ifFatal:
		reason, meaning = reasonForFatality(fatalText().MatchString(text), meaning)
	case e.class == byRecoveryAction:
		reason = driverNotice
		if m := actionText().FindStringSubmatch(text); m != nil {
			number, _ := strconv.ParseUint(m[1], 16, 32)
			action = nvreport.Action(number)
			p.history.recordAction(address, action, rec.At)
			reason, meaning = reasonForAction(action), "the driver asks for "+describeAction(action)
		}
	}
	f := findingFor(reason, p.config.Xids, code, address, fmt.Sprintf("Xid %d on %s: %s", code, p.history.name(address), meaning))
	f.Confined = !isFabricXid(code)
	if e.class == byRecoveryAction {
		f = withAction(f, action)
	}
	// A link that goes down, or has not come up yet, may do so because of its other end.
	blameless := reason == driverNotice && isFabricXid(code) || slices.Contains(peersLinkDowns, subcode)
	p.history.recordEpisode(episode{xidKey: xidKey{address, code}, at: rec.At, reason: f.Reason, blameless: blameless})
	return f
}

// NVIDIA's catalog says to ignore the first of these subcodes, and to examine the device at the link's other end for the second.
var (
	harmlessLinkDowns = []int{38, 40}
	peersLinkDowns    = []int{0, 21, 32, 33, 34, 35, 36, 37}
)

// linkDownSubcode returns the cause that an Xid 149 gives for a link going down, or -1 for any other line.
func linkDownSubcode(code int, text string) int {
	if code != xidLinkEvent {
		return -1
	}
	m := linkDownText().FindStringSubmatch(text)
	if m == nil {
		return -1
	}
	word, _ := strconv.ParseUint(m[1], 16, 32)
	return int(word >> 20 & 0x3f)
}

// findingFor gives a code the class that the config has for it, or else the usual reason, which
// may be nil. The finding is empty if the code is to be ignored.
func findingFor(usual *probes.Reason, configured map[int]class, code int, address, message string) probes.Finding {
	reason := usual
	if class, ok := configured[code]; ok {
		reason = class.reason()
	}
	if reason == nil {
		return probes.Finding{}
	}
	byConfig := reason.Severity == probes.Fail && (usual == nil || usual.Severity != probes.Fail)
	return probes.Finding{Reason: reason, Subject: address, Message: message, ByConfig: byConfig}
}

func reasonForFatality(fatal bool, meaning string) (*probes.Reason, string) {
	if fatal {
		return xidNeedsReset, "fatal " + meaning
	}
	return driverNotice, "non-fatal " + meaning
}

func reasonForAction(action nvreport.Action) *probes.Reason {
	switch {
	case needsReset(action) || needsReboot(action):
		return recoveryRequested
	case action == nvreport.NoAction:
		return driverNotice
	}
	return xidWarning
}

func (p *probe) readSXid(rec host.Record) probes.Finding {
	m := sxidLine().FindStringSubmatch(rec.Text)
	// One event repeats its code on further lines of detail.
	if m == nil || strings.HasPrefix(m[3], "Severity ") || strings.HasPrefix(m[3], "Data {") {
		return probes.Finding{}
	}
	address := addressOf(m[1])
	code, _ := strconv.Atoi(m[2])
	p.history.countXid(address, code)

	e := sxids.lookup(code)
	reason, meaning := e.class.reason(), e.meaning
	if e.class == ifFatal {
		reason, meaning = reasonForFatality(strings.HasPrefix(m[3], "Fatal"), meaning)
	}
	return findingFor(reason, p.config.SXids, code, address, fmt.Sprintf("SXid %d on NVSwitch %s: %s", code, address, meaning)).About(anNVSwitch)
}

// readNVRM reads the driver's other lines.
func (p *probe) readNVRM(rec host.Record) probes.Finding {
	// Some log sources split a message into one record a line.
	if strings.HasPrefix(rec.Text, "NVRM: "+offBusText) && p.lastNamed != "" {
		return p.offBusFinding(p.lastNamed)
	}
	m := gpuLine().FindStringSubmatch(rec.Text)
	if m == nil {
		return p.readNoXid(rec)
	}
	address, text := addressOf(m[1]), m[2]
	if strings.HasPrefix(rec.Text, "NVRM: The NVIDIA GPU ") {
		p.lastNamed = address
	}
	switch {
	case uuidText().MatchString(text):
		p.history.recordUUID(address, text)
	case strings.Contains(text, offBusText):
		return p.offBusFinding(address)
	case strings.HasPrefix(text, "RmInitAdapter failed") && strings.Contains(text, noMemoryStatus):
		return driverNotice.On(address, "%s was not initialised for lack of host memory", p.history.name(address))
	case strings.HasPrefix(text, "RmInitAdapter failed"):
		return confined(initFailed.On(address, "%s: %s", p.history.name(address), text))
	}
	return probes.Finding{}
}

// offBusFinding reports a GPU that has fallen off the bus. The driver often logs an Xid 79 as well,
// so the class that the config gives to that code applies here too.
func (p *probe) offBusFinding(address string) probes.Finding {
	message := fmt.Sprintf("%s has %s", p.history.name(address), offBusText)
	if p.history.hasLogged(address, xidOffBus) {
		message = fmt.Sprintf("Xid %d on %s: %s", xidOffBus, p.history.name(address), xids.lookup(xidOffBus).meaning)
	}
	return confined(findingFor(gpuLost, p.config.Xids, xidOffBus, address, message))
}
