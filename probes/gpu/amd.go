package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/internal/source"
)

// An amdGPU is what amdgpu shows of one GPU in sysfs.
type amdGPU struct {
	address     string
	model       string
	memoryBytes uint64
	blocks      []rasBlock
	err         error
}

// A rasBlock is a part of the GPU that counts its errors, such as "umc", the memory controller.
type rasBlock struct {
	name string
	nvreport.ECC
}

func readAMD(h *host.Host, c card) amdGPU {
	g := amdGPU{address: c.Address}
	// These two are used only for features, and a feature that cannot be read keeps its value.
	g.model, _ = h.Text(c.Path("product_name"))
	g.memoryBytes, _ = h.Uint(c.Path("mem_info_vram_total"))

	files, err := h.List(c.Path("ras"))
	if !errors.Is(err, fs.ErrNotExist) {
		g.err = err
	}
	for _, file := range files {
		name, ok := strings.CutSuffix(file, "_err_count")
		if !ok {
			if name, ok = strings.CutPrefix(file, "aca_"); !ok {
				continue
			}
		}
		path := c.Path("ras/" + file)
		text, err := h.Text(path)
		if err != nil {
			g.err = cmp.Or(source.Broken(g.err), err)
		} else if ecc, ok := parseRAS(text); ok {
			g.blocks = append(g.blocks, rasBlock{name, ecc})
		} else {
			g.err = cmp.Or(source.Broken(g.err), fmt.Errorf("%s: %.40q holds no counts", path, text))
		}
	}
	return g
}

// parseRAS reads "ue: 0\nce: 3". During a reset the file says "Query inaccessible".
func parseRAS(text string) (ecc nvreport.ECC, ok bool) {
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
		switch {
		case err != nil:
		case key == "ue":
			ecc.Uncorrected, ok = n, true
		case key == "ce":
			ecc.Corrected = n
		}
	}
	return ecc, ok
}

func judgeAMD(res *probes.Result, g amdGPU, uptime time.Duration) {
	var total nvreport.ECC
	for _, b := range g.blocks {
		res.Count(probes.Counter{
			Finding: uncorrectableECC.On(g.address, "GPU %s counted an uncorrectable error in its %s block", g.address, b.name),
			Key:     b.name, Value: b.Uncorrected, Age: counterAge(uptime),
		})
		total.Corrected += b.Corrected
		total.Uncorrected += b.Uncorrected
	}
	if g.err != nil {
		res.Unread(g.address, g.err)
	} else if len(g.blocks) > 0 {
		measureECC(res, g.address, total)
	}
}

var amdLine = lazy.Regexp(`^amdgpu ` + slot + `: (?:amdgpu: |\[drm\] |\*ERROR\* )*(.*)`)

// amdRules are anchored, since other lines of the driver's quote process names.
var amdRules = []struct {
	pattern func() *regexp.Regexp
	reason  *probes.Reason
	meaning string
}{
	{lazy.Regexp(`^(?:GPU reset\(\d+\) failed|GPU reset end with ret = -|GPU Recovery Failed|ASIC reset failed)`), resetFailed, "could not be reset"},
	{lazy.Regexp(`^Fatal error during GPU init`), initFailed, "could not be initialised"},
	{lazy.Regexp(`^device lost from bus`), gpuLost, "has fallen off the bus"},
	{lazy.Regexp(`^GPU reset\(\d+\) succeeded`), driverNotice, "was reset by its driver"},
}

func (p *probe) readAMDGPU(line string) probes.Finding {
	m := amdLine().FindStringSubmatch(line)
	if m == nil {
		return probes.Finding{}
	}
	address := addressOf(m[1])
	for _, rule := range amdRules {
		if rule.pattern().MatchString(m[2]) && !p.isDisplayOnly(address, rule.reason) {
			return rule.reason.On(address, "GPU %s %s", address, rule.meaning)
		}
	}
	return probes.Finding{}
}

// isDisplayOnly reports whether a fault is on a GPU that is not meant for workloads: a CPU's
// built-in graphics, or a desktop card that never got a working driver, as when its firmware is not
// installed. If such a card is expected, judgePresence reports its missing driver.
func (p *probe) isDisplayOnly(address string, reason *probes.Reason) bool {
	// If the bus cannot be read, or hangs, the fault counts.
	devices, _ := p.lookups.Do("bus", func() []pci.Device {
		devices, _ := p.logBus.Devices(p.host)
		return devices
	})
	i := slices.IndexFunc(devices, func(d pci.Device) bool { return d.Address == address })
	return i >= 0 && (integrated(devices[i], devices) || reason == initFailed && devices[i].Class>>8 == classVGA)
}
