package testoutput

import (
	"regexp"
	"strconv"

	"nodefit.io/nodefit/internal/testreport"
)

// dcgmSpeeds are the speeds that DCGM 3 and 4 both print among a result's info.
var dcgmSpeeds = []struct {
	name, unit string
	words      func() *regexp.Regexp
}{
	{"dcgm-gpu-to-host", "GB/s", compileOnUse(`GPU to Host bandwidth:\s*([\d.]+) GB/s`)},
	{"dcgm-host-to-gpu", "GB/s", compileOnUse(`Host to GPU bandwidth:\s*([\d.]+) GB/s`)},
	{"dcgm-bidirectional", "GB/s", compileOnUse(`bidirectional bandwidth:\s*([\d.]+) GB/s`)},
	{"dcgm-compute", "GFLOPS", compileOnUse(`calculated at approximately ([\d.]+) gigaflops`)},
}

// readSpeeds records a result's figures. They may only warn, since the output does not tell
// the settings that they depend on, such as the size of the matrices.
func (r *dcgmRun) readSpeeds(result *dcgmResult) {
	device := result.device()
	part := r.parts.of(device)
	if device.id == "" || part.Model == "" {
		return // there is nothing to compare it with
	}
	for _, info := range result.Info {
		for _, speed := range dcgmSpeeds {
			match := speed.words().FindStringSubmatch(info)
			if match == nil {
				continue
			}
			if value, err := strconv.ParseFloat(match[1], 64); err == nil {
				r.out.measure(testreport.Figure{
					Name: speed.name, Subject: device.String(), Part: part, Model: part.Model + ", DCGM " + r.version,
					Value: value, Unit: speed.unit, WarnOnly: true,
				})
			}
		}
	}
}
