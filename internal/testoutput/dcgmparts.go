package testoutput

import (
	"cmp"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A dcgmDevice is what a result is about. The zero value stands for all the GPUs.
type dcgmDevice struct {
	group string // as DCGM 4 names it: "GPU", "CPU" or "Switch"
	id    dcgmID
}

func (r dcgmResult) device() dcgmDevice {
	switch {
	case r.EntityGroup != "":
		return dcgmDevice{r.EntityGroup, r.EntityID}
	case r.CPUID != "":
		return dcgmDevice{"CPU", r.CPUID}
	case r.GPUID != "" || r.GPUIDs != "":
		return dcgmDevice{"GPU", cmp.Or(r.GPUID, r.GPUIDs)}
	}
	return dcgmDevice{}
}

var gpuInMessage = compileOnUse(`\bGPU (\d+)\b`)

// deviceIn returns the GPU that a message names first.
func deviceIn(message string) dcgmDevice {
	if match := gpuInMessage().FindStringSubmatch(message); match != nil {
		return dcgmDevice{"GPU", dcgmID(match[1])}
	}
	return dcgmDevice{}
}

func (d dcgmDevice) String() string {
	if d == (dcgmDevice{}) {
		return allGPUs
	}
	return d.group + " " + string(d.id)
}

// dcgmParts has what a document says of its devices. It never has a location, since DCGM's
// numbers are not slots.
type dcgmParts struct {
	known map[dcgmDevice]nodeapi.Part
	// gpuModel is set if all the GPUs have the same.
	gpuModel string
}

func (d dcgmDocument) parts() dcgmParts {
	parts := dcgmParts{known: map[dcgmDevice]nodeapi.Part{}}
	for _, group := range d.EntityGroups {
		for _, e := range group.Entities {
			part := nodeapi.Part{Serial: dcgmValue(e.Serial)}
			if group.Group == "GPU" {
				part.Model = pciModel(e.DeviceID)
			}
			parts.known[dcgmDevice{group.Group, e.ID}] = part
		}
	}
	for id, serial := range d.Serials {
		parts.known[dcgmDevice{"GPU", id}] = nodeapi.Part{Serial: dcgmValue(serial)}
	}
	// DCGM 3 does not say which GPU each of these belongs to.
	if ids := slices.Compact(slices.Clone(d.DeviceIDs)); len(ids) == 1 {
		parts.gpuModel = pciModel(ids[0])
	}
	return parts
}

func (p dcgmParts) of(device dcgmDevice) nodeapi.Part {
	part := p.known[device]
	switch device.group {
	case "", "GPU":
		part.Kind, part.Model = gpuKind, cmp.Or(part.Model, p.gpuModel)
	case "CPU":
		part.Kind = "cpu"
	case "Switch":
		part.Kind = "nvswitch"
	}
	return part
}

// pciModel names a GPU's model as lspci -n does. DCGM gives no better name.
func pciModel(deviceID string) string {
	if dcgmValue(deviceID) == "" {
		return ""
	}
	return "10de:" + strings.ToLower(deviceID)
}

// dcgmValue returns "" in place of a filler, such as "<<<NOT_SUPPORTED>>>".
func dcgmValue(text string) string {
	if strings.HasPrefix(text, "<<<") || text == "N/A" || strings.Trim(text, "0") == "" {
		return ""
	}
	return text
}
