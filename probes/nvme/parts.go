package nvme

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/pci"
)

// listParts lists the drives, unless one could not be identified.
func (p *probe) listParts(ctx context.Context, res *probes.Result, local []controller) {
	if !allSettled(local) {
		return
	}
	var addresses []string
	for _, c := range local {
		addresses = append(addresses, c.address)
	}
	bays, _ := p.bays.Get(ctx, p.host, strings.Join(addresses, " "), func() map[string]string {
		bays := map[string]string{}
		if len(addresses) > 0 {
			slots := pci.ReadSlots(p.host)
			for _, address := range addresses {
				bays[address] = slots.Locate(address)
			}
		}
		return bays
	})
	var parts []probes.Installed
	for _, drive := range drivesOf(local) {
		part := probes.Installed{Part: drive.part(), ID: cmp.Or(drive.address, drive.name)}
		part.Location = bays[drive.address]
		for _, c := range local {
			if c.name == drive.name || c.isOtherPortOf(drive) {
				part.Names = slices.Concat(part.Names, []string{c.name, c.address}, strings.Fields(c.namespaces))
			}
		}
		parts = append(parts, part)
	}
	res.ListParts(probes.PartDrive, parts...)
}
