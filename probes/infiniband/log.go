package infiniband

import (
	"slices"
	"strings"
	"sync"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/pci"
)

// A logRule gives the meaning of a phrase in a message from mlx4 or mlx5.
type logRule struct {
	phrase string
	// reason is nil for a message that says that the driver has started an adapter.
	reason  *probes.Reason
	message string
}

// The first rule that matches wins. Commands that the firmware refuses are left
// out: workloads and monitoring agents cause those.
// The phrases of mlx4, and of mlx5's recovery, were checked against the source of Linux 6.12.
var logRules = []logRule{
	{"health recovery succeeded", nil, ""},
	{"mlx4_restart_one was ended, ret=0", nil, ""},
	{": firmware version: ", nil, ""},

	{"device's health compromised", adapterFailed, "has firmware that stopped running"},
	{"Fatal error ", adapterFailed, "reported a fatal error"},
	{"Internal error detected", adapterFailed, "reported a fatal error"},
	{"Internal error mark was detected", adapterFailed, "reported a fatal error"},
	{"device is going to be reset", adapterFailed, "reported a fatal error"},
	{"health recovery failed", adapterFailed, "did not recover from a fatal error"},
	{"health recovery flow aborted", adapterFailed, "did not recover from a fatal error"},
	{"initializing state, aborting", adapterFailed, "has firmware that did not start"},

	{"Cable error, High Temperature", overheating, "reported a transceiver that is too hot"},
	{"High temperature", overheating, "reported that it is too hot"},
	{"Temperature Threshold was reached", overheating, "reported that it is too hot"},
	{"Cable error", cableError, "reported a faulty or unsupported cable"},
	{"Unsupported cable detected", cableError, "reported a faulty or unsupported cable"},
	{"insufficient power on the PCIe slot", slotPowerLow, "is in a slot that advertises less power than it may need"},

	{"timeout. Will cause a leak of a command resource", firmwareError, "has firmware that did not answer a command"},
	{"timed out (go bit not cleared)", firmwareError, "has firmware that did not answer a command"},
	{"Health issue observed", firmwareError, "reported a firmware error"},
	{": synd 0x", firmwareError, "reported a firmware error"},
}

// Old kernels start with the address and leave out the driver's name. A process
// can be named like that, so the function, line and pid must follow.
var logSource = lazy.Regexp(`^(?:mlx[45]_core (` + pci.AddressExpr + `):|(` + pci.AddressExpr + `):\w+:\d+:\(pid \d+\): )`)

// levelWarning is the mildest level at which the drivers report trouble. They
// log a health report at the level that the firmware gave it.
const levelWarning = 4

func matchLog(rec host.Record) (rule logRule, address string, ok bool) {
	if !strings.HasPrefix(rec.Text, "mlx") && !strings.Contains(rec.Text, ":(pid ") {
		return rule, "", false
	}
	i := slices.IndexFunc(logRules, func(r logRule) bool { return strings.Contains(rec.Text, r.phrase) })
	if i < 0 || logRules[i].reason == firmwareError && rec.Level > levelWarning {
		return rule, "", false
	}
	source := logSource().FindStringSubmatch(rec.Text)
	if source == nil {
		return rule, "", false
	}
	return logRules[i], strings.Clone(source[1] + source[2]), true
}

func (p *probe) ReadLog(rec host.Record) []probes.Finding {
	if device, failed, ok := matchEFALog(rec.Text); ok {
		return p.readEFALog(device, failed)
	}
	rule, address, ok := matchLog(rec)
	// A pod can reset its virtual function. If the adapter itself fails, it says so too.
	if !ok || p.isVirtualFunction(address) {
		return nil
	}
	switch rule.reason {
	case nil:
		if !p.recoveries.record(address, true) {
			return nil
		}
		return []probes.Finding{firmwareError.On(address, "the adapter %s was restarted after a fatal error", address)}
	case adapterFailed:
		p.recoveries.record(address, false)
	}
	return []probes.Finding{rule.reason.On(address, "the adapter %s %s", address, rule.message)}
}

// isVirtualFunction does not wait for the hung sysfs of what must be an adapter: one that a check
// has seen, or the first function on its bus. For any other it waits, since it may be a pod's.
func (p *probe) isVirtualFunction(address string) bool {
	virtual, err := p.lookups.Do(address, func() bool { return wasVirtualFunction(p.host, address) })
	if err == nil {
		return virtual
	}
	if seen := p.seen.Load(); strings.HasSuffix(address, ":00.0") || seen != nil && slices.Contains(*seen, address) {
		return false
	}
	return wasVirtualFunction(p.host, address)
}

// wasVirtualFunction reports whether an address is, or was, that of a virtual function. One that
// logged an error while it was being removed is gone from sysfs. It is recognised by the SR-IOV
// card that is still on its bus.
func wasVirtualFunction(h *host.Host, address string) bool {
	device := pci.Device{Address: address}
	if h.Exists(device.Path("")) {
		return pci.IsVirtualFunction(h, device.Path(""))
	}
	card := pci.Device{Address: address[:strings.LastIndexByte(address, ':')] + ":00.0"}
	return h.Exists(card.Path("sriov_totalvfs"))
}

// A recoveryTracker lets ReadLog tell Check which failed adapters have recovered.
type recoveryTracker struct {
	mu        sync.Mutex
	recovered map[string]bool // by address
}

// maxTrackedAdapters is far more than any host has.
const maxTrackedAdapters = 256

// record notes that an adapter has failed or started, and reports whether it was marked as failed
// before. Every start counts as a recovery, even with no failure before it: when a restarted agent
// reads the log, the failure may no longer be there.
func (t *recoveryTracker) record(address string, recovered bool) (wasFailed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.recovered == nil {
		t.recovered = map[string]bool{}
	}
	before, known := t.recovered[address]
	if known || len(t.recovered) < maxTrackedAdapters {
		t.recovered[address] = recovered
	}
	return known && !before
}

// hasFailed reports whether the latest news of an adapter is a failure.
func (t *recoveryTracker) hasFailed(address string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	recovered, known := t.recovered[address]
	return known && !recovered
}

// repairs lists the recovered adapters. It lists each at every check until it fails again, so that
// no repair is lost if one check times out.
func (t *recoveryTracker) repairs(reason *probes.Reason) []probes.Repair {
	t.mu.Lock()
	defer t.mu.Unlock()
	var repairs []probes.Repair
	for address, recovered := range t.recovered {
		if recovered {
			repairs = append(repairs, probes.Repair{Reason: reason, Subject: address})
		}
	}
	return repairs
}
