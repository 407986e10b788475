package nvme

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

var healthy = smart{kelvin: 305, spare: 100, spareThreshold: 10}

// localDrive is a healthy drive of 1024 GiB. more holds further sysfs names and contents.
func localDrive(name, serial string, more ...string) probetest.Files {
	files := probetest.Files{"dev/" + name: string(healthy.page())}
	attributes := append([]string{
		"state", "live", "transport", "pcie", "model", "Acme DC900   ", "serial", serial + "   ",
		"firmware_rev", "1.4  ", "cntlid", "1", name + "n1/size", "2147483648",
	}, more...)
	for i := 0; i < len(attributes); i += 2 {
		files["sys/class/nvme/"+name+"/"+attributes[i]] = attributes[i+1] + "\n"
	}
	return files
}

func cloudVolume(name string, more ...string) probetest.Files {
	return localDrive(name, "vol0"+name, append(more, "model", "Amazon Elastic Block Store")...)
}

func newProbe(n *probetest.Node, edits ...func(*Config)) probes.Probe {
	var cfg Config
	cfg.SetDefaults()
	for _, edit := range edits {
		edit(&cfg)
	}
	return New(n.Env(), cfg)
}

func expect(count int) func(*Config) { return func(c *Config) { c.Expect.Count = count } }

func TestControllerStates(t *testing.T) {
	for state, want := range map[string][]string{
		"live":             nil,
		"dead":             {"ControllerDead nvme0"},
		"resetting":        {"ControllerNotLive nvme0"},
		"deleting (no IO)": {"ControllerNotLive nvme0"},
	} {
		n := probetest.New(t, localDrive("nvme0", "A", "state", state))
		assert.Equal(t, want, n.Check(newProbe(n)).Problems(), state)
	}
}

func TestAFailedDriveThatGoesSilentStaysFailedUntilReplaced(t *testing.T) {
	agent := probetest.Start(t, Definition, "", localDrive("nvme0", "A").With(probetest.Files{"dev/nvme0": string(smart{warnings: spareLow}.page())}))
	got := agent.Check()
	assert.Equal(t, []string{"SpareExhausted nvme0"}, got.Problems())
	assert.Equal(t, "drive, slot not known, model Acme DC900, serial A, firmware 1.4", got.Findings[0].Part.String())

	agent.Write(probetest.Files{"answers/dev/nvme0.json": `{"error": "input/output error", "errno": 5}`})
	assert.Equal(t, []string{"SpareExhausted nvme0"}, agent.Check().Problems())
	agent.Restart()
	assert.Equal(t, []string{"SpareExhausted nvme0"}, agent.Check().Problems())

	agent.Write(localDrive("nvme0", "B"))
	assert.Empty(t, agent.Check().Problems())
}

func TestOneUnreadableDriveHidesNoOther(t *testing.T) {
	n := probetest.New(t, localDrive("nvme0", "A").With(localDrive("nvme1", "B"), localDrive("nvme2", "C"), localDrive("nvme3", "D"), probetest.Files{
		"answers/dev/nvme0.json": `{"error": "open /dev/nvme0: operation not permitted", "errno": 1}`,
		"dev/nvme1":              "short",
		"dev/nvme3":              string(smart{warnings: mediaReadOnly}.page()),
	}))
	n.Remove("dev/nvme0", "dev/nvme2")
	out := n.Check(newProbe(n))
	require.Equal(t, []string{"DriveReadOnly nvme3"}, out.Problems())
	assert.Equal(t, "nvme3 (Acme DC900, D) has made itself read-only", out.Findings[0].Message)
	assert.Equal(t, []string{"SourceUnreadable nvme0 SMART", "SourceUnreadable nvme1 SMART"}, out.Notes())
}

func TestVolumesComeAndGoWithoutAFinding(t *testing.T) {
	n := probetest.New(t, cloudVolume("nvme0").With(
		cloudVolume("nvme1", "state", "dead"),
		localDrive("nvme2", "F", "transport", "tcp", "state", "connecting"),
		localDrive("nvme3", "G", "model", "Acme SAN volume", "state", "resetting"),
		probetest.Files{"sys/class/nvme/nvme4/state": "new\n"}))
	p := newProbe(n, func(c *Config) { c.VolumeModels = []string{"Acme SAN"} })
	assert.Equal(t, probetest.Absent, n.Check(p).Status)

	n.Remove("sys/class/nvme/nvme1", "sys/class/nvme/nvme2")
	n.Log("nvme nvme0: I/O 9 QID 1 timeout, aborting",
		"nvme nvme1: Removing after probe failure status: -19",
		"nvme nvme9: Removing after probe failure status: -19")
	assert.Equal(t, probetest.Absent, n.Check(p).Status)
}

func TestAVolumeHalfWayIntoSysfsIsNotMissedLater(t *testing.T) {
	n := probetest.New(t, probetest.Files{"sys/class/nvme/nvme0/": "", "sys/class/nvme/nvme1/model": "Linux\n"})
	p := newProbe(n)
	out := n.Check(p)
	assert.Empty(t, out.Problems())
	assert.Empty(t, out.Features)
	n.Remove("sys/class/nvme")
	assert.Equal(t, probetest.Absent, n.Check(p).Status)
}

func TestALocalDriveAmongVolumesIsKnownAfterItHasLeft(t *testing.T) {
	n := probetest.New(t, cloudVolume("nvme0").With(localDrive("nvme1", "A")))
	p := newProbe(n)
	n.Check(p)
	n.Remove("sys/class/nvme/nvme1")
	n.Log("nvme nvme1: Removing after probe failure status: -19")
	assert.Equal(t, []string{"ControllerResetFailed nvme1", "DriveMissing A"}, n.Check(p).Problems())
}

func TestAFailedResetClearsWhenTheControllerStartsAgain(t *testing.T) {
	n := probetest.New(t, localDrive("nvme0", "A"))
	p := newProbe(n)
	n.Log("nvme nvme0: 8/0/0 default/read/poll queues", "nvme nvme0: Disabling device after reset failure: -19")
	assert.Equal(t, probetest.Fail, n.Check(p).Status)
	n.Log("nvme nvme0: 8/0/0 default/read/poll queues")
	assert.Equal(t, probetest.OK, n.Check(p).Status)
}

func TestAMissingDrive(t *testing.T) {
	both := localDrive("nvme0", "A").With(localDrive("nvme1", "B"))
	for name, resolve := range map[string]func(*probetest.Node){
		"returns":         func(n *probetest.Node) { n.Write(localDrive("nvme1", "A")) },
		"is replaced":     func(n *probetest.Node) { n.Write(localDrive("nvme1", "C")) },
		"is acknowledged": (*probetest.Node).Ack,
	} {
		t.Run("warns until it "+name, func(t *testing.T) {
			n := probetest.New(t, both)
			require.Equal(t, probetest.OK, n.Check(newProbe(n)).Status)
			n.Remove("sys/class/nvme")
			n.Write(localDrive("nvme0", "B")) // renumbered
			n.Reboot()
			p := newProbe(n)
			for range 2 {
				assert.Equal(t, []string{"DriveMissing A"}, n.Check(p).Problems())
			}
			resolve(n)
			assert.Equal(t, probetest.OK, n.Check(p).Status)
		})
	}
}

func TestDrivesAreCountedAgainstExpect(t *testing.T) {
	for name, tc := range map[string]struct {
		files probetest.Files
		want  []string
	}{
		"two":                  {localDrive("nvme0", "A").With(localDrive("nvme1", "B")), nil},
		"one serial for both":  {localDrive("nvme0", "A").With(localDrive("nvme1", "A")), nil},
		"one with two ports":   {localDrive("nvme0", "A").With(localDrive("nvme1", "A", "cntlid", "2")), []string{"TooFewDrives drives"}},
		"one and cloud volume": {localDrive("nvme0", "A").With(cloudVolume("nvme1")), []string{"TooFewDrives drives"}},
		"none":                 {nil, []string{"TooFewDrives drives"}},
	} {
		n := probetest.New(t, tc.files)
		assert.Equal(t, tc.want, n.Check(newProbe(n, expect(2))).Problems(), name)
	}
}

func TestFeaturesOutlastFaults(t *testing.T) {
	n := probetest.New(t, localDrive("nvme0", "A", "nvme0c0n2/size", "2097152").With(localDrive("nvme1", "B", "firmware_rev", "1.5"), cloudVolume("nvme2")))
	p := newProbe(n)
	want := map[string]string{"storage.nvme-count": "2", "storage.nvme-gib": "2049", "storage.nvme-firmware": "mixed"}
	assert.Equal(t, want, n.Check(p).Features)

	n.Write(probetest.Files{"sys/class/nvme/nvme1/nvme1n1/size": "0\n"})
	assert.Equal(t, want, n.Check(p).Features, "capacity lost")
	n.Write(probetest.Files{"sys/class/nvme/nvme1/state": "resetting\n"})
	assert.Equal(t, want, n.Check(p).Features, "resetting")
	n.Remove("sys/class/nvme/nvme1")
	assert.Equal(t, want, n.Check(p).Features, "missing")

	n.Ack()
	assert.Equal(t, map[string]string{"storage.nvme-count": "1", "storage.nvme-gib": "1025", "storage.nvme-firmware": "1.4"}, n.Check(p).Features)
}

func TestOnlyNewMediaErrorsWarn(t *testing.T) {
	n := probetest.New(t, localDrive("nvme0", "A"))
	p := newProbe(n)
	check := func(errors uint64) []string {
		n.Write(probetest.Files{"dev/nvme0": string(smart{mediaErrors: errors}.page())})
		return n.Check(p).Problems()
	}
	assert.Empty(t, check(5))
	assert.Equal(t, []string{"MediaErrors nvme0"}, check(6))
	n.Advance(25 * time.Hour)
	assert.Empty(t, check(6))
	n.Write(localDrive("nvme0", "B"))
	assert.Empty(t, check(40), "a replacement has its own past")
}

func TestALiveHostsIdentitiesAreKeptUntilAUevent(t *testing.T) {
	n := probetest.New(t, localDrive("nvme0", "A"))
	h, err := host.Live(n.Dir)
	require.NoError(t, err)
	s := controllerLister{host: h}
	look := func() string {
		all, err := s.controllers()
		require.NoError(t, err)
		return fmt.Sprint(all[0].serial, " ", all[0].state)
	}
	assert.Equal(t, "A live", look())
	n.Write(localDrive("nvme0", "B"))
	assert.Equal(t, "A live", look())
	s.changed.Store(true)
	assert.Equal(t, "B live", look())
	n.Write(localDrive("nvme0", "B", "state", "dead"))
	assert.Equal(t, "B dead", look())
}

func TestBadSettingsNameTheirKey(t *testing.T) {
	for key, edit := range map[string]func(*Config){
		"expect.count":    expect(-1),
		"warnWearPercent": func(c *Config) { c.WarnWearPercent = 0 },
		"volumeModels":    func(c *Config) { c.VolumeModels = []string{""} },
	} {
		var cfg Config
		cfg.SetDefaults()
		require.NoError(t, cfg.Validate())
		edit(&cfg)
		assert.ErrorContains(t, cfg.Validate(), key+": ")
	}
}
