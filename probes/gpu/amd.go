package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/internal/source"
)

// An amdGPU is what amdgpu shows of one GPU in sysfs.
type amdGPU struct {
	address     string
	model       string
	memoryBytes uint64
	// These three are only compared with its siblings'.
	deviceID, vbios string
	milliwatts      int
	blocks          []rasBlock
	// unretired counts the bad pages that are still in use.
	unretired int
	// noCompute is set for an accelerator that has no /dev/kfd.
	noCompute bool
	err       error
}

// A rasBlock is a part of the GPU that counts its errors, such as "umc", the memory controller.
type rasBlock struct {
	name string
	nvreport.ECC
	// deferred errors cannot be corrected either, but were found before anything used the data.
	deferred uint64
}

func readAMD(h *host.Host, c card) amdGPU {
	g := amdGPU{address: c.Address}
	// These are used only for features and comparisons, which do without what cannot be read.
	g.model, _ = h.Text(c.Path("product_name"))
	g.memoryBytes, _ = h.Uint(c.Path("mem_info_vram_total"))
	g.deviceID, _ = h.Text(c.Path("device"))
	g.vbios, _ = h.Text(c.Path("vbios_version"))
	if monitors, _ := h.List(c.Path("hwmon")); len(monitors) > 0 {
		microwatts, _ := h.Uint(c.Path("hwmon/" + monitors[0] + "/power1_cap"))
		g.milliwatts = int(microwatts / 1000)
	}
	// /dev/dri shows that the host's /dev is in sight.
	g.noCompute = c.Class>>8 == pci.ClassAccelerator && h.Missing("/dev/kfd") && h.Exists("/dev/dri")
	// Each line is a page: "0x00000001 : 0x00001000 : R". R is retired, P pending, and F could not be.
	_ = h.Scan(c.Path("ras/gpu_vram_bad_pages"), func(line string) bool {
		if strings.HasSuffix(line, ": P") || strings.HasSuffix(line, ": F") {
			g.unretired++
		}
		return true
	})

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
		} else if block, ok := parseRAS(name, text); ok {
			g.blocks = append(g.blocks, block)
		} else {
			g.err = cmp.Or(source.Broken(g.err), fmt.Errorf("%s: %.40q holds no counts", path, text))
		}
	}
	return g
}

// parseRAS reads "ue: 0\nce: 3\nde: 0". During a reset the file says "Query inaccessible".
func parseRAS(name, text string) (b rasBlock, ok bool) {
	b.name = name
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
		switch {
		case err != nil:
		case key == "ue":
			b.Uncorrected, ok = n, true
		case key == "ce":
			b.Corrected = n
		case key == "de":
			b.deferred = n
		}
	}
	return b, ok
}

func judgeAMD(res *probes.Result, g amdGPU, uptime time.Duration) {
	var total nvreport.ECC
	for _, b := range g.blocks {
		res.Count(probes.Counter{
			Finding: confined(uncorrectableECC.On(g.address, "GPU %s counted an uncorrectable error in its %s block", g.address, b.name)),
			Key:     b.name, Value: b.Uncorrected, Age: counterAge(uptime),
		})
		if b.deferred > 0 {
			res.Count(probes.Counter{
				Finding: confined(deferredError.On(g.address, "GPU %s %s", g.address, deferredText)),
				Key:     b.name, Value: b.deferred, Age: counterAge(uptime),
			})
		}
		total.Corrected += b.Corrected
		total.Uncorrected += b.Uncorrected + b.deferred
	}
	if g.unretired > 0 {
		res.Add(confined(pageNotRetired.On(g.address, "GPU %s still uses a page of memory that is known to be bad", g.address)))
	}
	if g.noCompute {
		res.Add(computeMissing.On(driverSubject, "/dev/kfd is missing"))
	}
	if g.err != nil {
		res.Unread(g.address, g.err)
	} else if len(g.blocks) > 0 {
		measureECC(res, g.address, total)
	}
}
