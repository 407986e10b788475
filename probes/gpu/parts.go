package gpu

import (
	"context"
	"slices"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/gpu/nvreport"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
	"nodefit.io/nodefit/probes/internal/smbios"
)

// These are for the findings of a reason that is not always about a GPU.
var (
	aGPU       = probes.Part{Kind: probes.PartGPU}
	anNVSwitch = probes.Part{Kind: "nvswitch"}
)

// listParts lists the GPUs on the bus. The agent remembers what NVML has told of one that it no longer lists.
func (p *probe) listParts(ctx context.Context, res *probes.Result, f facts, uuids map[string]string) {
	if f.identifyErr != nil {
		return
	}
	key := ""
	for _, c := range f.cards {
		key += c.Address + c.driver
	}
	parts, ok := p.cards.Get(ctx, p.host, key, func() []probes.Installed { return describeCards(p.host, f.cards) })
	if !ok {
		return
	}
	parts = slices.Clone(parts)
	if a := f.nvidia.answer; a != nil {
		for _, g := range a.GPUs {
			if i := slices.IndexFunc(parts, func(part probes.Installed) bool { return part.ID == g.Address }); i >= 0 {
				parts[i].Serial, parts[i].Model, parts[i].Firmware = serialOf(g, a.GPUs), g.Name, g.VBIOS
			}
		}
	}
	for i, part := range parts {
		if uuid := uuids[part.ID]; uuid != "" { // device plugins and DRA drivers go by this
			parts[i].Names = []string{part.ID, uuid}
		}
	}
	res.ListParts(probes.PartGPU, parts...)
}

// serialOf gives the UUID where the GPUs have no serial numbers. It does not for one that only
// fails to tell its own, or that would look like a replacement.
func serialOf(g nvreport.GPU, all []nvreport.GPU) string {
	if slices.ContainsFunc(all, func(g nvreport.GPU) bool { return smbios.Serial(g.Serial) != "" || g.Lost || g.SerialFailed }) {
		return smbios.Serial(g.Serial)
	}
	return g.UUID
}

func describeCards(h *host.Host, cards []card) (parts []probes.Installed) {
	if len(cards) == 0 {
		return nil
	}
	slots := pci.ReadSlots(h)
	for _, c := range cards {
		part := probes.Installed{ID: c.Address, Names: []string{c.Address}, Part: probes.Part{Location: slots.Locate(c.Address)}}
		if c.Vendor == pci.VendorAMD && c.hasVendorDriver() {
			text := func(file string) string {
				value, _ := h.Text(c.Path(file))
				return value
			}
			part.Model, part.Firmware = text("product_name"), text("vbios_version")
			if part.Serial = smbios.Serial(text("serial_number")); h.Missing(c.Path("serial_number")) {
				part.Serial = smbios.Serial(text("unique_id"))
			}
		}
		parts = append(parts, part)
	}
	return parts
}
