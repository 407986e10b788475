package infiniband

import (
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/pci"
)

// efaStarted is what the driver logs once it has set an adapter up.
const efaStarted = "IB device registered"

// efaFailures start the messages of a driver that has closed an adapter's admin queue. It does that
// at the first command that times out, and never opens the queue again.
// They were checked against the source of Amazon's driver and of Linux's.
var efaFailures = []string{
	"The device didn't send any completion for admin cmd",
	"The device sent a completion but the driver didn't receive any MSI-X interrupt",
	"Wait for completion (polling) timeout",
	"Admin queue is closed",
}

// On kernels that lack ibdev_err, Amazon's build of the driver logs the device's name and no address.
var efaLogSource = lazy.Regexp(`^(?:efa (` + pci.AddressExpr + `)(?: [\w()-]{1,64})?|infiniband (efa_\d{1,3}|rdmap\d{1,3}s\d{1,3})): `)

// matchEFALog returns the address or the name of an adapter that has failed or started.
func matchEFALog(text string) (device string, failed, ok bool) {
	if !strings.HasPrefix(text, "efa ") && !strings.HasPrefix(text, "infiniband ") {
		return "", false, false
	}
	source := efaLogSource().FindStringSubmatch(text)
	if source == nil {
		return "", false, false
	}
	device, message := strings.Clone(source[1]+source[2]), text[len(source[0]):]
	for _, start := range efaFailures {
		if strings.HasPrefix(message, start) {
			return device, true, true
		}
	}
	return device, false, strings.HasPrefix(message, efaStarted)
}

func (p *probe) readEFALog(device string, failed bool) []probes.Finding {
	p.efaRecoveries.record(device, !failed)
	if !failed {
		return nil
	}
	return []probes.Finding{efaFailed.On(device, "the adapter %s has stopped taking commands", device)}
}
