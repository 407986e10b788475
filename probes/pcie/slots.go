package pcie

import (
	"context"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/pci"
)

// listSlots lists the slots that hold a card, so that an error at any address in one can name it.
func (p *probe) listSlots(ctx context.Context, res *probes.Result, devices []pci.Device) {
	var key strings.Builder
	for _, d := range devices {
		key.WriteString(d.Address)
	}
	if slots, ok := p.slots.Get(ctx, p.host, key.String(), func() []probes.Installed { return slotsInUse(p.host, devices) }); ok {
		res.ListParts(probes.PartPCIe, slots...)
	}
}

func slotsInUse(h *host.Host, devices []pci.Device) (parts []probes.Installed) {
	slots := pci.ReadSlots(h)
	if slots.Empty() {
		return nil
	}
	for _, d := range devices {
		if d.Class>>8 == pci.ClassBridge || pci.IsVirtualFunction(h, d.Path("")) {
			continue
		}
		location := slots.Locate(d.Address)
		if location == "" {
			continue
		}
		i := slices.IndexFunc(parts, func(p probes.Installed) bool { return p.ID == location })
		if i < 0 {
			i, parts = len(parts), append(parts, probes.Installed{ID: location, Part: probes.Part{Location: location, Model: pci.IDs(h, d.Address)}})
		}
		parts[i].Names = append(parts[i].Names, d.Address)
		// The port above a card reports the errors on its link.
		if above := pci.Above(h, d.Address); len(above) > 0 && !slices.Contains(parts[i].Names, above[0]) {
			parts[i].Names = append(parts[i].Names, above[0])
		}
	}
	return withoutSharedNames(parts)
}

// withoutSharedNames drops a bridge that leads to several slots.
func withoutSharedNames(parts []probes.Installed) []probes.Installed {
	count := map[string]int{}
	for _, part := range parts {
		for _, name := range part.Names {
			count[name]++
		}
	}
	for i := range parts {
		parts[i].Names = slices.DeleteFunc(parts[i].Names, func(name string) bool { return count[name] > 1 })
	}
	return parts
}
