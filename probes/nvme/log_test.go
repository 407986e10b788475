package nvme

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/probetest"
)

var records = map[string]string{
	"nvme nvme3: I/O 12 QID 4 timeout, aborting":                                                   "ControllerTimeout nvme3",
	"nvme nvme3: I/O 12 (Write) QID 4 timeout, aborting":                                           "ControllerTimeout nvme3",
	"nvme nvme12: I/O tag 7 (a007) opcode 0x1 (Write) QID 9 timeout, reset controller":             "ControllerTimeout nvme12",
	"nvme nvme0: I/O 16 QID 0 timeout, disable controller":                                         "ControllerTimeout nvme0",
	"nvme nvme1: controller is down; will reset: CSTS=0x3, PCI_STATUS=0x2010":                      "ControllerTimeout nvme1",
	"nvme nvme1: Removing after probe failure status: -5":                                          "ControllerResetFailed nvme1",
	"nvme nvme1: Disabling device after reset failure: -4":                                         "ControllerResetFailed nvme1",
	"nvme nvme1: I/O 12 QID 4 timeout, completion polled":                                          "",
	"nvme nvme5: I/O tag 1 (0001) type 4 opcode 0x2 (Read) QID 2 timeout":                          "",
	"nvme nvme5: Removing ctrl: NQN \"nqn.2024-01.example:volume\"":                                "",
	"nvme nvme2: Device not ready; aborting initialisation, CSTS=0x0":                              "ControllerTimeout nvme2",
	"nvme nvme2: Device not ready; aborting shutdown, CSTS=0x1":                                    "",
	"nvme 0000:5e:00.0: probe with driver nvme failed with error -5":                               "DriveDidNotStart 0000:5e:00.0",
	"nvme: probe of 10000:01:00.0 failed with error -12":                                           "DriveDidNotStart 10000:01:00.0",
	"nvme 0000:5e:00.0: error -ENODEV: probe failed":                                               "DriveDidNotStart 0000:5e:00.0",
	"nvme 0000:5e:00.0: probe with driver nvme failed with error -517":                             "",
	"ice 0000:5e:00.0: probe with driver ice failed with error -5":                                 "",
	"nvme nvme0: resetting controller":                                                             "",
	"nvme nvme0: I/O[7]: segfault at 0 ip 0 sp 0 error 4 in I/O 1 QID 1 timeout, aborting[0+1000]": "",
	"nvme nvme0[7]: Removing after probe failure status: -19":                                      "",
}

func newReader(t testing.TB) probes.LogReader {
	return newProbe(probetest.New(t, nil)).(probes.LogReader)
}

func TestLogEvidence(t *testing.T) {
	r := newReader(t)
	for text, want := range records {
		got := ""
		for _, f := range r.ReadLog(host.Record{Text: text}) {
			got += f.Reason.Name + " " + f.Subject
		}
		assert.Equal(t, want, got, text)
	}
}

func TestAFabricThatIsNotReadyIsNoFault(t *testing.T) {
	n := probetest.New(t, probetest.Files{"sys/class/nvme/nvme2/transport": "tcp\n"})
	n.Log("nvme nvme2: Device not ready; aborting initialisation, CSTS=0x0")
	assert.Empty(t, n.Check(newProbe(n)).Problems())
}

func TestARestartCountsAfterTheFailureHasLeftTheLog(t *testing.T) {
	const started = "nvme nvme0: 32/0/0 default/read/poll queues"
	n := probetest.New(t, localDrive("nvme0", "A"))
	n.Log(started, "nvme nvme0: Disabling device after reset failure: -19")
	n.Advance(time.Second)
	require.Equal(t, probetest.Fail, n.Check(newProbe(n)).Status)
	n.Log(started)
	assert.Equal(t, probetest.OK, n.Check(newProbe(n)).Status)
}

func TestAWorkloadCannotForgeAFault(t *testing.T) {
	r := newReader(t)
	for text := range records {
		for _, forged := range probetest.Forgeries(text) {
			require.Empty(t, r.ReadLog(host.Record{Text: forged}), forged)
		}
	}
}

func FuzzReadLog(f *testing.F) {
	for text := range records {
		f.Add(text)
	}
	r := newReader(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, finding := range r.ReadLog(host.Record{Text: text}) {
			require.Regexp(t, `^(nvme\d+|`+pci.AddressExpr+`)$`, finding.Subject)
		}
		// A workload names its process and its program.
		cut := min(len(text), 15)
		require.Empty(t, r.ReadLog(host.Record{Text: text[:cut] + "[7]: segfault at 0 ip 0 sp 0 error 4 in " + text[cut:]}))
	})
}

func BenchmarkReadLog(b *testing.B) {
	r := newReader(b)
	b.ReportAllocs()
	for b.Loop() {
		r.ReadLog(host.Record{Text: "cni0: port 7(veth1b2c) entered forwarding state"})
	}
}
