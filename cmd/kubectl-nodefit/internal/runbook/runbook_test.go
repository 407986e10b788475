package runbook

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAReasonWithARunbookHasALink(t *testing.T) {
	for _, c := range []struct{ name, probe, reason, want string }{
		{"a built-in probe's", "gpu", "GPULost", "docs/runbooks.md#gpulost"},
		{"one that two probes share", "csi", "DriverMissing", "docs/runbooks.md#drivermissing"},
		{"one that any probe can have", "sensor", "Flapping", "docs/runbooks.md#flapping"},
		{"a custom probe's default", "sensor", "EndpointFailed", "docs/runbooks.md#endpointfailed"},
		{"a test's", "acceptance", "WrongResult", "docs/runbooks.md#wrongresult"},
		{"a probe's, found by a test", "acceptance", "CorrectedMemoryErrors", "docs/runbooks.md#correctedmemoryerrors"},
		{"a custom probe's own", "sensor", "SensorDown", ""},
		{"a custom probe's own, with a built-in name", "vpn", "LinkDown", ""},
		{"a newer agent's", "gpu", "GPULostAgain", ""},
		{"none", "acceptance", "", ""},
	} {
		assert.Equal(t, c.want, ForReason(c.probe, c.reason), c.name)
	}
}
