package gpu

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/probetest"
)

func addressOfNth(i int) string { return fmt.Sprintf("0000:%02x:00.0", 0x18+0x12*i) }

func links(up, all int) []bool {
	return append(slices.Repeat([]bool{true}, up), make([]bool, all-up)...)
}

// hgx is a board of eight healthy H100s on a fabric.
func hgx() (gpus []nvreport.GPU) {
	for i := range 8 {
		gpus = append(gpus, nvreport.GPU{
			Address: addressOfNth(i), UUID: fmt.Sprint(uuid0[:len(uuid0)-1], i), Name: "NVIDIA H100 80GB HBM3", VBIOS: "96.00.74.00.01",
			MemoryBytes: 81559 << 20, ComputeCapability: 90, ECCOn: new(true), LimitMilliwatts: 700_000, PCIe: nvreport.PCIe{Lanes: 16, Generation: 5},
			Rows: &nvreport.Rows{}, Links: links(18, 18), Fabric: &nvreport.Fabric{Registered: true},
		})
	}
	return gpus
}

// cards are GPUs on no fabric, each with the given number of links up.
func cards(name string, up ...int) []nvreport.GPU {
	gpus := hgx()[:len(up)]
	for i := range gpus {
		gpus[i].Name, gpus[i].Fabric, gpus[i].Links = name, nil, links(up[i], 18)
	}
	return gpus
}

// withGPUs lays out a host whose driver has these GPUs.
func withGPUs(t *testing.T, gpus []nvreport.GPU) probetest.Files {
	files := installed.With(nvmlAnswer(t, func(a *answer) { a.GPUs = gpus }))
	for i, g := range gpus {
		files = files.With(device(g.Address, pci.VendorNVIDIA, pci.Class3D, "nvidia"), probetest.Files{fmt.Sprint("dev/nvidia", i): ""})
	}
	return files
}

func changed(gpus []nvreport.GPU, change func(*nvreport.GPU), which ...int) []nvreport.GPU {
	for _, i := range which {
		change(&gpus[i])
	}
	return gpus
}

var allEight = []int{0, 1, 2, 3, 4, 5, 6, 7}

func TestTheOddGPUOut(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*nvreport.GPU)
		want   string
	}{
		"twelve links of eighteen":      {func(g *nvreport.GPU) { g.Links = links(12, 18) }, "fail NVLinksMissing"},
		"no link that can be read":      {func(g *nvreport.GPU) { g.Links = nil }, "fail NVLinksMissing"},
		"left out of the fabric":        {func(g *nvreport.GPU) { g.Fabric.LeftOut = true }, "fail NVLinksMissing"},
		"half the PCIe lanes":           {func(g *nvreport.GPU) { g.PCIe.Lanes = 8 }, "warn SlowerPCIeLink"},
		"an older PCIe generation":      {func(g *nvreport.GPU) { g.PCIe.Generation = 3 }, "warn SlowerPCIeLink"},
		"less memory":                   {func(g *nvreport.GPU) { g.MemoryBytes = 76000 << 20 }, "warn LessGPUMemory"},
		"ECC off":                       {func(g *nvreport.GPU) { g.ECCOn = new(false) }, "warn ECCModeDiffers"},
		"a lower power limit":           {func(g *nvreport.GPU) { g.LimitMilliwatts = 500_000 }, "warn LowerPowerLimit"},
		"another VBIOS":                 {func(g *nvreport.GPU) { g.VBIOS = "96.00.99.00.01" }, "warn VBIOSDiffers"},
		"a little less memory":          {func(g *nvreport.GPU) { g.MemoryBytes -= 80 << 20 }, ""},
		"a higher power limit":          {func(g *nvreport.GPU) { g.LimitMilliwatts = 800_000 }, ""},
		"facts that it does not tell":   {func(g *nvreport.GPU) { g.PCIe, g.ECCOn, g.VBIOS, g.LimitMilliwatts = nvreport.PCIe{}, nil, "", 0 }, ""},
		"links that MIG has turned off": {func(g *nvreport.GPU) { g.MIG, g.Links, g.Fabric.LeftOut = new(true), nil, true }, ""},
		"another model": {func(g *nvreport.GPU) {
			*g = nvreport.GPU{Address: g.Address, Name: "NVIDIA T4", MemoryBytes: 15 << 30, VBIOS: "90", PCIe: nvreport.PCIe{Lanes: 8, Generation: 3}}
		}, ""},
		"a smaller card of the same name": {func(g *nvreport.GPU) { g.DeviceID, g.MemoryBytes = 2, 40<<30 }, ""},
	} {
		got := probetest.Start(t, Definition, "", withGPUs(t, changed(hgx(), tt.change, 1))).Check()
		if tt.want == "" {
			assert.Empty(t, got.Problems(), name)
		} else if assert.Len(t, got.Findings, 1, name) {
			assert.Equal(t, tt.want+" "+gpu1, fmt.Sprint(got.Status, " ", got.Problems()[0]), name)
		}
	}
}

func TestNVLinkLayouts(t *testing.T) {
	volta := func(g *nvreport.GPU) { g.ComputeCapability = 70 }
	noLinks := func(g *nvreport.GPU) { g.Links = links(0, 18) }
	for name, tt := range map[string]struct {
		gpus []nvreport.GPU
		want probetest.Status
	}{
		"bridged pairs":                       {cards("NVIDIA A100 80GB PCIe", 12, 12, 12, 12), probetest.OK},
		"two pairs and a card alone":          {cards("NVIDIA A100 80GB PCIe", 12, 12, 12, 12, 0), probetest.OK},
		"one pair among loose cards":          {cards("NVIDIA H100 NVL", 12, 12, 0, 0, 0, 0), probetest.OK},
		"half of a cube mesh":                 {changed(cards("Tesla V100-SXM2-16GB", 4, 4, 5, 5), volta, 0, 1, 2, 3), probetest.OK},
		"an uneven part of one":               {changed(cards("Tesla V100-SXM2-16GB", 4, 3, 3, 2), volta, 0, 1, 2, 3), probetest.OK},
		"a mesh of four that lacks a link":    {cards("NVIDIA H100", 18, 18, 17, 17), probetest.Warn},
		"a module with a plain name, cut off": {cards("NVIDIA H200", 12, 12, 12, 0), probetest.Fail},
		"a link that the fabric can spare":    {changed(hgx(), func(g *nvreport.GPU) { g.Links, g.Fabric.Limits = links(17, 18), []string{"degraded bandwidth"} }, 1), probetest.Warn},
		"no links, beside a GPU under MIG":    {changed(changed(hgx(), noLinks, 2), func(g *nvreport.GPU) { g.MIG = new(true) }, 7), probetest.Fail},
		"a degraded board":                    {changed(hgx(), func(g *nvreport.GPU) { g.Links, g.Fabric.LeftOut = nil, true }, allEight...), probetest.Warn},
		"one GPU of a board, in a VM":         {changed(hgx(), noLinks, 0)[:1], probetest.OK},
		"a pair that lacks a bridge":          {cards("NVIDIA A100 80GB PCIe", 12, 12, 12, 12, 8, 8), probetest.Warn},
		"a module cut off from its mesh":      {cards("NVIDIA A100-SXM4-80GB", 8, 8, 8, 0), probetest.Fail},
		"half of a board with no links":       {changed(hgx(), noLinks, 0, 1, 2, 3), probetest.Fail},
		"a whole board that has no links":     {changed(hgx(), noLinks, allEight...), probetest.Fail},
		"a board that no driver has tried":    {changed(hgx(), func(g *nvreport.GPU) { g.Fabric.LeftOut = true }, allEight...), probetest.OK},
	} {
		assert.Equal(t, tt.want, probetest.Start(t, Definition, "", withGPUs(t, tt.gpus)).Check().Status, name)
	}
}

func TestMissingLinksWaitForTheGraceAndForTheirRuleset(t *testing.T) {
	a := probetest.Start(t, Definition, "", withGPUs(t, changed(hgx(), func(g *nvreport.GPU) { g.Links = links(12, 18) }, 1)))
	a.Reboot()
	assert.Equal(t, []string{"NVLinksStarting " + gpu1}, a.Check().Problems())
	a.UseRuleset(1)
	assert.Equal(t, probetest.Warn, a.Check().Status)
	a.Advance(10 * time.Minute)
	got := a.Check()
	assert.Equal(t, probetest.Warn, got.Status)
	assert.Equal(t, []string{"NVLinksMissing " + gpu1}, got.Problems())
}

func TestASharedFabricWaitsForItsWorkloads(t *testing.T) {
	const settings, running = "usr/share/nvidia/nvswitch/fabricmanager.cfg", "answers/gpu/fabricmanager.json"
	idle := withGPUs(t, changed(hgx(), func(g *nvreport.GPU) { g.Fabric.Registered, g.Links = false, links(0, 18) }, 2, 3))
	for name, tt := range map[string]struct {
		config string
		files  probetest.Files
		want   probetest.Status
	}{
		"on the host":             {"", probetest.Files{settings: "LOG_LEVEL=4\r\nFABRIC_MODE=1\r\n"}, probetest.OK},
		"in the driver container": {"", probetest.Files{"run/nvidia/driver/" + settings: "FABRIC_MODE=1\n", settings: "FABRIC_MODE=0\n"}, probetest.OK},
		"by the setting":          {"sharedFabric: true", nil, probetest.OK},
		"not shared":              {"", probetest.Files{settings: "# FABRIC_MODE=1\nFABRIC_MODE=0\nFABRIC_MODE_RESTART=1\n"}, probetest.Fail},
		"with no Fabric Manager":  {"sharedFabric: true", probetest.Files{running: `{"value": false}`}, probetest.Fail},
	} {
		a := probetest.Start(t, Definition, tt.config, withGPUs(t, hgx()).With(nvSwitch, probetest.Files{running: `{"value": true}`}))
		a.Check()
		a.Write(idle.With(tt.files))
		assert.Equal(t, tt.want, a.Check().Status, name)
	}
}

// amdCards lays out four cards, each behind a switch of its own. above changes the files of the second one's port.
func amdCards(above, own probetest.Files) probetest.Files {
	files := probetest.Files{}
	for i := range 4 {
		port := fmt.Sprintf("sys/devices/pci0000:00/0000:00:0%d.0/", i+1)
		card := fmt.Sprintf("%s0000:%02x:00.0/%s/", port, i+1, addressOfNth(i))
		files[pciAt+addressOfNth(i)] = "-> ../../../" + card[len("sys/"):len(card)-1]
		link := probetest.Files{"current_link_width": "16", "max_link_width": "16", "current_link_speed": "32.0 GT/s PCIe", "max_link_speed": "32.0 GT/s PCIe"}
		portFiles, cardFiles := link, link.With(probetest.Files{
			"vendor": "0x1002", "device": "0x74a1", "class": "0x120000", "driver": "-> /sys/bus/pci/drivers/amdgpu",
			"vbios_version": "113-M3000100-102", "mem_info_vram_total": "206141652992", "hwmon/hwmon3/power1_cap": "750000000",
		})
		if i == 1 {
			portFiles, cardFiles = portFiles.With(above), cardFiles.With(own)
		}
		for name, text := range portFiles {
			files[port+name] = text
		}
		for name, text := range cardFiles {
			files[card+name] = text
		}
	}
	return files
}

func TestTheOddAMDGPUOut(t *testing.T) {
	for name, tt := range map[string]struct {
		above, own probetest.Files
		want       string
	}{
		"none":                       {},
		"a narrow link further up":   {above: probetest.Files{"current_link_width": "8"}, want: "SlowerPCIeLink"},
		"a slot that is set slower":  {above: probetest.Files{"max_link_speed": "16.0 GT/s PCIe"}, want: "SlowerPCIeLink"},
		"an idle link":               {above: probetest.Files{"current_link_width": "1", "current_link_speed": "2.5 GT/s PCIe"}},
		"a card that is asleep":      {above: probetest.Files{"current_link_width": "1"}, own: probetest.Files{"power/runtime_status": "suspended"}},
		"a lower power cap":          {own: probetest.Files{"hwmon/hwmon3/power1_cap": "550000000"}, want: "LowerPowerLimit"},
		"another VBIOS":              {own: probetest.Files{"vbios_version": "113-M3000100-100"}, want: "VBIOSDiffers"},
		"another model, in a x8 bay": {above: probetest.Files{"current_link_width": "8"}, own: probetest.Files{"device": "0x740f"}},
	} {
		var want []string
		if tt.want != "" {
			want = []string{tt.want + " " + gpu1}
		}
		assert.Equal(t, want, probetest.Start(t, Definition, "", amdCards(tt.above, tt.own)).Check().Problems(), name)
	}
}

func TestNoMixOfSoundCardsIsAFault(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 2))
	models := []nvreport.GPU{
		{Name: "NVIDIA A100 80GB PCIe", MemoryBytes: 80 << 30, LimitMilliwatts: 300_000, VBIOS: "92", PCIe: nvreport.PCIe{Lanes: 16, Generation: 4}, Links: links(12, 12)},
		{Name: "NVIDIA RTX A6000", MemoryBytes: 48 << 30, LimitMilliwatts: 300_000, VBIOS: "94", ECCOn: new(false), Links: links(4, 4)},
		{Name: "Tesla T4", MemoryBytes: 15 << 30, LimitMilliwatts: 70_000, VBIOS: "90", ECCOn: new(true), PCIe: nvreport.PCIe{Lanes: 8, Generation: 3}},
	}
	for range 60 {
		gpus := make([]nvreport.GPU, 1+random.IntN(8))
		for i := range gpus {
			gpus[i] = models[random.IntN(len(models))]
			gpus[i].Address = addressOfNth(i)
			if random.IntN(3) == 0 {
				gpus[i].Links = links(0, len(gpus[i].Links))
			}
		}
		require.Empty(t, probetest.Start(t, Definition, "", withGPUs(t, gpus)).Check().Problems(), "%+v", gpus)
	}
}
