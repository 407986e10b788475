package memory

import (
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/lazy"
	"nodefit.io/nodefit/probes/internal/lookup"
	"nodefit.io/nodefit/probes/internal/smbios"
)

var (
	// Intel's EDAC drivers label a DIMM by its socket, controller, channel and place on the channel.
	// Some firmware spells out the same four numbers.
	edacPosition = lazy.Regexp(`^CPU_SrcID#(\d+)_(?:MC|Ha)#(\d+)_Chan#(\d+)_DIMM#(\d+)$`)
	bankPosition = lazy.Regexp(`(?i)^P(\d+)_Node(\d+)_Channel(\d+)_Dimm(\d+)$`)
	// severalDIMMs matches the subjects that stand for more than one.
	severalDIMMs = lazy.Regexp(`^(?:` + wholeMemory + `|mc\d+(?:/csrow\d+)?)$`)
)

// A dimmMap tells which module a name from EDAC or from the firmware stands for. It is never modified.
type dimmMap struct {
	all smbios.DIMMs
	// labels are EDAC's. byLabel has what is known of those, and of the ones in the config.
	labels  []string
	byLabel map[string]smbios.DIMM
}

// newDIMMMap takes the slots that the config gives for labels.
func newDIMMMap(all smbios.DIMMs, labels []string, slots map[string]string) dimmMap {
	m := dimmMap{all: all, labels: labels, byLabel: matchPositions(all, labels)}
	for _, label := range labels {
		if _, known := m.byLabel[label]; !known {
			m.byLabel[label], _ = all.Find(label)
		}
	}
	for label, slot := range slots {
		dimm, found := all.Find(slot)
		if !found {
			dimm.Location = slot
		}
		m.byLabel[label] = dimm
	}
	return m
}

// matchPositions finds none unless it finds all. If one is missing, the firmware counts in
// another way than the driver does, and those that agree may do so by chance.
func matchPositions(all smbios.DIMMs, labels []string) map[string]smbios.DIMM {
	found := map[string]smbios.DIMM{}
	for _, label := range labels {
		position := edacPosition().FindStringSubmatch(label)
		if position == nil {
			continue
		}
		dimm, ok := all.Only(func(d smbios.DIMM) bool {
			m := bankPosition().FindStringSubmatch(d.Bank)
			return m != nil && slices.Equal(m[1:], position[1:])
		})
		if !ok {
			return map[string]smbios.DIMM{}
		}
		found[label] = dimm
	}
	return found
}

func labelsOf(controllers []controller) (labels []string) {
	for _, c := range controllers {
		for _, p := range c.parts {
			labels = append(labels, p.name)
		}
	}
	return labels
}

// place adds the module to a finding about memory errors.
func (m dimmMap) place(f probes.Finding) probes.Finding {
	dimm, known := m.byLabel[f.Subject]
	if !known {
		dimm, _ = m.all.Find(f.Subject)
	}
	if dimm.Location != "" && !strings.Contains(f.Subject, dimm.Location) {
		f.Message += ", in slot " + dimm.Location
	}
	// Two errors somewhere in a controller may be on different modules.
	f.NoEscalation = f.Reason == uncorrectedMemoryError && strings.HasPrefix(f.Subject, "m") && severalDIMMs().MatchString(f.Subject)
	return f.About(dimm.Part)
}

func (m dimmMap) installed() (parts []probes.Installed) {
	for _, dimm := range m.all {
		if dimm.Empty {
			continue
		}
		part := probes.Installed{Part: dimm.Part, ID: dimm.ID}
		for _, label := range m.labels {
			if m.byLabel[label].ID == dimm.ID {
				part.Names = append(part.Names, label)
			}
		}
		if dimm.Location != "" {
			part.Names = append(part.Names, dimm.Location, dimm.FullName())
		}
		parts = append(parts, part)
	}
	return parts
}

// A dimmReader keeps the map for checks. SMBIOS does not change within a boot.
type dimmReader struct {
	read      bool
	last      dimmMap
	installed []probes.Installed
}

// update lists the modules in res, if SMBIOS can be read.
func (r *dimmReader) update(res *probes.Result, h *host.Host, controllers []controller, slots map[string]string) dimmMap {
	all, labels := r.last.all, labelsOf(controllers)
	changed := r.last.byLabel == nil || !slices.Equal(labels, r.last.labels)
	if !r.read {
		var err error
		all, err = smbios.ReadDIMMs(h) // the size's reader reports a failure
		r.read = err == nil
		changed = changed || r.read
	}
	if changed {
		r.last = newDIMMMap(all, labels, slots)
		r.installed = r.last.installed()
	}
	if r.read {
		res.ListParts(probes.PartDIMM, r.installed...)
	}
	return r.last
}

// A logDIMMs keeps the map for ReadLog, which runs before the first check.
type logDIMMs struct {
	lookups lookup.Set[dimmMap]
	recent  lookup.Recent[struct{}, dimmMap]
}

func (l *logDIMMs) get(h *host.Host, slots map[string]string) dimmMap {
	return l.recent.Get(struct{}{}, h.Uptime(), 2, func() dimmMap {
		m, _ := l.lookups.Do(edacDir, func() dimmMap {
			all, _ := smbios.ReadDIMMs(h)
			controllers, _ := (&edacReader{}).read(h)
			return newDIMMMap(all, labelsOf(controllers), slots)
		})
		return m
	})
}
