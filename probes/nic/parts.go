package nic

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/netdev"
	"nodefit.io/nodefit/probes/internal/pci"
)

// cloudDrivers are those of the NICs that a cloud attaches and detaches as pods come and go.
var cloudDrivers = []string{"ena", "virtio_net", "gve", "hv_netvsc", "vif"}

// listParts lists one part for each PCI function, used or not.
func (p *probe) listParts(ctx context.Context, res *probes.Result, links []netdev.Link, used []string) {
	key := strings.Join(used, " ")
	for _, link := range links {
		key += "/" + link.Name
	}
	if parts, ok := p.parts.Get(ctx, p.host, key, func() []probes.Installed { return describe(pci.ReadSlots(p.host), links) }); ok {
		res.ListParts(probes.PartNIC, parts...)
	}
}

func describe(slots pci.Slots, links []netdev.Link) (parts []probes.Installed) {
	for _, link := range links {
		driver, _ := link.Host.Readlink(link.Path("device/driver"))
		if slices.Contains(cloudDrivers, path.Base(driver)) {
			if role, _ := link.Role(); role != netdev.Vital {
				continue
			}
		}
		address := cmp.Or(link.PCIAddress(), link.Name)
		if i := slices.IndexFunc(parts, func(p probes.Installed) bool { return p.ID == address }); i >= 0 {
			parts[i].Names = append(parts[i].Names, link.Name)
			continue
		}
		firmware, _ := link.Firmware()
		parts = append(parts, slots.NIC(address, firmware, link.Name))
	}
	return parts
}
