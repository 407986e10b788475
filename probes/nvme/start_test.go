package nvme

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/probetest"
)

const (
	slot        = "0000:5e:00.0"
	begins      = "nvme nvme1: pci function " + slot
	notReady    = "nvme nvme1: Device not ready; aborting initialisation, CSTS=0x0"
	unpowered   = "nvme " + slot + ": Unable to change power state from D3cold to D0, device inaccessible"
	hasQueues   = "nvme nvme1: 32/0/0 default/read/poll queues"
	probeFailed = "nvme " + slot + ": probe with driver nvme failed with error -5"
)

func TestADriveThatNeverStarts(t *testing.T) {
	dead := []string{"DriveDidNotStart " + slot}
	for name, tc := range map[string]struct {
		files     probetest.Files
		log, want []string
	}{
		"never ready":                {log: []string{begins, notReady}, want: dead},
		"no power":                   {log: []string{begins, unpowered}, want: dead},
		"no identity":                {log: []string{begins, "nvme nvme1: Identify Controller failed (-4)", probeFailed}, want: dead},
		"beside a good drive":        {files: localDrive("nvme0", "A", "address", "0000:5f:00.0"), log: []string{probeFailed}, want: dead},
		"its name is used again":     {log: []string{begins, notReady, "nvme nvme1: pci function 0000:5f:00.0", hasQueues}, want: dead},
		"before Linux 6.2":           {log: []string{begins, notReady, "nvme nvme1: Removing after probe failure status: -19"}, want: []string{"ControllerResetFailed nvme1"}},
		"trouble after its start":    {log: []string{begins, hasQueues, unpowered, notReady}, want: []string{"ControllerTimeout nvme1"}},
		"a second try works":         {files: localDrive("nvme1", "A", "address", slot), log: []string{begins, notReady, hasQueues}},
		"a cloud volume":             {files: cloudVolume("nvme1"), log: []string{begins, notReady, probeFailed}},
		"an offline SR-IOV function": {files: probetest.Files{"sys/bus/pci/devices/" + slot + "/physfn": "-> ../0000:5d:00.0"}, log: []string{begins, notReady}},
	} {
		t.Run(name, func(t *testing.T) {
			agent := probetest.Start(t, Definition, "", tc.files)
			agent.Log(tc.log...)
			agent.Advance(time.Second)
			assert.Equal(t, tc.want, agent.Check().Problems())
		})
	}
}

func TestAFailedStartStandsUntilADriveIsLiveAtItsAddress(t *testing.T) {
	agent := probetest.Start(t, Definition, "", nil)
	agent.Log(probeFailed)
	agent.Advance(48 * time.Hour)
	assert.Equal(t, probetest.Fail, agent.Check().Status)
	agent.UseRuleset(1)
	assert.Equal(t, probetest.Warn, agent.Check().Status)

	agent.Write(localDrive("nvme4", "B", "address", slot, "state", "connecting"))
	assert.Contains(t, agent.Check().Problems(), "DriveDidNotStart "+slot)
	agent.Write(localDrive("nvme4", "B", "address", slot))
	assert.Equal(t, probetest.OK, agent.Check().Status)
}
