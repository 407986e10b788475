package pcie

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	port = "0000:3a:00.0"
	card = "0000:3b:00.0"
)

func defaults() (cfg Config) {
	cfg.SetDefaults()
	return cfg
}

// device is the sysfs of the function at a place under the root bus, with files as "name=content".
func device(place string, files ...string) probetest.Files {
	dir := "devices/pci0000:3a/" + place
	all := probetest.Files{"sys/bus/pci/devices/" + path.Base(place): "-> ../../../" + dir, "sys/" + dir + "/vendor": "0x8086\n"}
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		all["sys/"+dir+"/"+name] = content + "\n"
	}
	return all
}

func slot(class string, portLanes, cardLanes, lanes int) probetest.Files {
	return device(port, "class=0x060400", fmt.Sprint("max_link_width=", portLanes)).With(device(port+"/"+card,
		"class="+class, fmt.Sprint("max_link_width=", cardLanes), fmt.Sprint("current_link_width=", lanes),
		"current_link_speed=2.5 GT/s PCIe", "max_link_speed=32.0 GT/s PCIe"))
}

func counted(k kind, total int) probetest.Files {
	return device(port+"/"+card, fmt.Sprintf("aer_dev_%s=RxErr 0\nBadTLP %d\nTOTAL_ERR_X %[2]d", k, total))
}

func TestLinkWidth(t *testing.T) {
	const gpu = "0x030200"
	narrow := []string{"PCIeLinkNarrow " + card}
	for name, tc := range map[string]struct {
		files probetest.Files
		want  []string
	}{
		"an idle GPU at the lowest speed": {slot(gpu, 16, 16, 16), nil},
		"a GPU at half width":             {slot(gpu, 16, 16, 8), narrow},
		"a NIC":                           {slot("0x020700", 16, 8, 4), narrow},
		"a drive":                         {slot("0x010802", 4, 4, 1), narrow},
		"a USB controller":                {slot("0x0c0330", 4, 4, 1), nil},
		"a wide card in a narrow slot":    {slot(gpu, 8, 16, 8), nil},
		"a narrow card in a wide slot":    {slot(gpu, 16, 4, 4), nil},
		"a virtual device":                {slot(gpu, 32, 255, 1), nil},
		"no width":                        {slot(gpu, 16, 16, 0), nil},
		"suspended":                       {slot(gpu, 16, 16, 1).With(device(port+"/"+card, "power/runtime_status=suspended")), nil},
		"on the root bus":                 {device(card, "class="+gpu, "max_link_width=16", "current_link_width=8"), nil},
		"two functions, one link": {
			slot("0x020000", 8, 8, 4).With(device(port+"/0000:3b:00.1", "class=0x020000", "max_link_width=8", "current_link_width=4")), narrow,
		},
	} {
		n := probetest.New(t, tc.files)
		assert.Equal(t, tc.want, n.Check(New(n.Env(), defaults())).Problems(), name)
	}
}

func TestALinkThatIsNarrowByDesignIsOnlyMeasured(t *testing.T) {
	n := probetest.New(t, slot("0x030200", 16, 16, 8))
	cfg := defaults()
	cfg.NarrowLinks = []string{card}
	require.NoError(t, cfg.Validate())
	out := n.Check(New(n.Env(), cfg))
	assert.Equal(t, probetest.OK, out.Status)
	lanes, _ := out.Reading("pcie_link_lanes", card)
	assert.EqualValues(t, 8, lanes)

	cfg.NarrowLinks = []string{"3b:00.0"}
	assert.ErrorContains(t, cfg.Validate(), `narrowLinks: "3b:00.0" is not a PCI address`)
}

func TestCorrectedErrorsWarnByRate(t *testing.T) {
	n := probetest.New(t, counted(correctable, 500))
	p := New(n.Env(), defaults())
	assert.Empty(t, n.Check(p).Problems(), "spread over a day")
	n.Advance(time.Minute)
	n.Write(counted(correctable, 700))
	out := n.Check(p)
	assert.Equal(t, []string{"PCIeCorrectedErrors " + card}, out.Problems())
	total, _ := out.Reading("pcie_device_errors_total", card, "correctable")
	assert.EqualValues(t, 700, total)
	n.Advance(3 * time.Hour)
	assert.Empty(t, n.Check(p).Problems())
}

func TestCorrectedErrorsInTheLogWarnByRate(t *testing.T) {
	n := probetest.New(t, nil)
	p := New(n.Env(), defaults())
	for range 99 {
		n.Log(logs["one corrected error counts once"].records...)
	}
	assert.Empty(t, n.Check(p).Problems())
	n.Log(logs["one corrected error counts once"].records...)
	assert.Equal(t, []string{"PCIeCorrectedErrors " + card}, n.Check(p).Problems())
}

func TestAFatalErrorThatOnlyTheRootPortCountedFailsUntilAcknowledged(t *testing.T) {
	n := probetest.New(t, device(port, "aer_rootport_total_err_fatal=1").With(counted(fatal, 0)))
	p := New(n.Env(), defaults())
	assert.Equal(t, []string{"PCIeFatalError " + port}, n.Check(p).Problems())
	n.Advance(72 * time.Hour)
	assert.Equal(t, probetest.Fail, n.Check(p).Status)
	n.Ack()
	assert.Equal(t, probetest.OK, n.Check(p).Status)
}

func TestOneFatalErrorGivesOneFinding(t *testing.T) {
	announced := func(severity, source string) string {
		return fmt.Sprintf("pcieport %s: AER: Uncorrectable (%s) error message received from %s", port, severity, source)
	}
	portCounts := func(n int) probetest.Files { return device(port, fmt.Sprint("aer_rootport_total_err_fatal=", n)) }

	agent := probetest.Start(t, Definition, "", portCounts(1))
	agent.Log(announced("Fatal", card))
	out := agent.Check()
	assert.Equal(t, []string{"PCIeFatalError " + card}, out.Problems())
	total, _ := out.Reading("pcie_root_port_errors_total", port, "fatal")
	assert.EqualValues(t, 1, total, "the metric is the kernel's count")

	agent.Write(probetest.Files{"dev/kmsg": ""})
	agent.Restart()
	assert.Equal(t, []string{"PCIeFatalError " + card}, agent.Check().Problems(), "the record has left the log")

	agent.Write(portCounts(2))
	assert.Contains(t, agent.Check().Problems(), "PCIeFatalError "+port, "a second error, which was not logged")

	agent.Reboot()
	agent.Write(portCounts(1))
	agent.Log(announced("Non-Fatal", card))
	assert.Equal(t, []string{"PCIeFatalError " + port, "PCIeNonFatalError " + card}, agent.Check().Problems(),
		"neither the last boot nor a milder error explains it")
}

func TestOneUnreadableCounterHidesNoOther(t *testing.T) {
	n := probetest.New(t, device(port, "aer_dev_fatal=garbage").With(counted(fatal, 1)))
	out := n.Check(New(n.Env(), defaults()))
	assert.Equal(t, []string{"PCIeFatalError " + card}, out.Problems())
	assert.ErrorContains(t, out.Err, "aer_dev_fatal has no total")
}

func TestALiveHostsCountersAreReadWhenTheyMayHaveMoved(t *testing.T) {
	n := probetest.New(t, counted(correctable, 1))
	h, err := host.Live(n.Dir)
	require.NoError(t, err)
	p := New(probes.Env{Host: h}, defaults())
	after := func(total int, req probes.Request) uint64 {
		n.Write(counted(correctable, total))
		res, err := p.Check(t.Context(), req)
		require.NoError(t, err)
		return res.Counters[0].Value
	}
	assert.EqualValues(t, 1, after(1, probes.Request{}))
	assert.EqualValues(t, 1, after(2, probes.Request{}), "the log is quiet")
	p.(probes.LogReader).ReadLog(host.Record{Text: logs["one corrected error counts once"].records[0]})
	assert.EqualValues(t, 3, after(3, probes.Request{}))
	assert.EqualValues(t, 900, after(900, probes.Request{}), "the rest of the burst is not logged")
	assert.EqualValues(t, 900, after(901, probes.Request{}), "the log is quiet again")
	assert.EqualValues(t, 4, after(4, probes.Request{LogErr: unix.EPERM}), "there is no log to wait for")
}

func TestNothingToMeasureIsNotHealthy(t *testing.T) {
	n := probetest.New(t, nil)
	p := New(n.Env(), defaults())
	assert.Equal(t, probetest.Absent, n.Check(p).Status)

	n.Write(device(card, "class=0x020000"))
	_, err := p.Check(t.Context(), probes.Request{LogErr: unix.EPERM})
	assert.ErrorIs(t, err, unix.EPERM)
}
