// Package inventory searches and shows lists of parts, for the agent's command and the plugin's.
package inventory

import (
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
)

// A Filter picks the parts that hold each of its texts, in any letter case. An empty text picks all.
type Filter struct {
	Kind, Serial, Model, Firmware string
}

// A Flag describes one of a Filter's fields to a command.
type Flag struct {
	Name, Usage string
	Value       *string
}

// Flags returns the filter's fields.
func (f *Filter) Flags() []Flag {
	return []Flag{
		{"kind", "only the parts of this `kind`, such as dimm, drive, nic, gpu or psu", &f.Kind},
		{"serial", "only the parts whose serial number holds this `text`", &f.Serial},
		{"model", "only the parts whose model holds this `text`", &f.Model},
		{"firmware", "only the parts whose firmware version holds this `text`", &f.Firmware},
	}
}

// Apply returns the parts that match. It never returns nil.
func (f Filter) Apply(parts nodeapi.PartList) []nodeapi.ListedPart {
	holds := func(field, text string) bool {
		return strings.Contains(strings.ToLower(field), strings.ToLower(strings.TrimSpace(text)))
	}
	return slices.DeleteFunc(append([]nodeapi.ListedPart{}, parts...), func(p nodeapi.ListedPart) bool {
		return !holds(p.Kind, f.Kind) || !holds(p.Serial, f.Serial) || !holds(p.Model, f.Model) || !holds(p.Firmware, f.Firmware)
	})
}

// Heading names the cells of a Row.
func Heading() []string { return []string{"KIND", "LOCATION", "NAME", "MODEL", "SERIAL", "FIRMWARE"} }

// Row shows one part.
func Row(p nodeapi.ListedPart) []string {
	if p.Location == "" && p.HasSlot() {
		p.Location = "not known"
	}
	if p.Missing {
		p.Kind += " (missing)"
	}
	return []string{p.Kind, p.Location, p.Name, p.Model, p.Serial, p.Firmware}
}
