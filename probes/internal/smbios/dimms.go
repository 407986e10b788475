package smbios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// SecondUncorrectedError is the rule for replacing a DIMM, whoever reports its errors. One may be
// chance, such as a cosmic ray.
var SecondUncorrectedError = probes.Escalation{
	Episodes: 2, Window: 30 * 24 * time.Hour, AcrossBoots: true, Ruleset: 2,
	Action: probes.ActionReplace,
	Remedy: "Replace the DIMM: this is not its first uncorrected error. If its slot is not known, look in the BMC's event log.",
}

// A DIMM is a memory slot, and the module in it.
type DIMM struct {
	// Part has the slot's label as its Location, unless the firmware gives none that is unique.
	probes.Part
	// ID is the location, or else the structure's handle.
	ID string
	// Locator and Bank are as the firmware has them.
	Locator, Bank string
	Empty         bool
	// key and bankKey are the location, and the bank with the locator, in the form that Find compares.
	key, bankKey string
}

// FullName is what the kernel calls the DIMM when the firmware reports its errors.
func (d DIMM) FullName() string { return strings.TrimSpace(d.Bank + " " + d.Locator) }

// DIMMs are a machine's memory slots.
type DIMMs []DIMM

// ReadDIMMs lists the slots, the empty ones too.
func ReadDIMMs(h *host.Host) (DIMMs, error) {
	devices, err := readStructures(h, memoryDeviceType)
	var all DIMMs
	for _, device := range slices.DeleteFunc(devices, isFlash) {
		d := DIMM{ID: fmt.Sprintf("handle %#04x", device.wordAt(handleOffset)), Locator: device.textAt(locatorOffset), Bank: device.textAt(bankOffset)}
		d.Part = probes.Part{
			Kind:   probes.PartDIMM,
			Serial: Serial(device.textAt(serialOffset)),
			Model:  strings.TrimSpace(Filled(device.textAt(makerOffset)) + " " + Filled(device.textAt(partNumberOffset))),
		}
		// Firmware may give a module that it has switched off no size, but it is still in the slot.
		d.Empty = device.wordAt(sizeOffset) == 0 && d.Serial == ""
		all = append(all, d)
	}
	return all.located(), err
}

// located leaves out the locations and the serial numbers that several slots share, which tell nothing.
func (all DIMMs) located() DIMMs {
	located := slices.Clone(all)
	for i, d := range all {
		isOnly := func(alike func(DIMM) bool) bool { return len(all.where(alike)) == 1 }
		switch {
		case Filled(d.Locator) == "":
		case isOnly(func(other DIMM) bool { return other.Locator == d.Locator }):
			d.Location = d.Locator
		case isOnly(func(other DIMM) bool { return other.FullName() == d.FullName() }):
			d.Location = d.FullName()
		}
		if !isOnly(func(other DIMM) bool { return other.Serial == d.Serial }) {
			d.Serial = ""
		}
		d.ID, d.key, d.bankKey = cmp.Or(d.Location, d.ID), labelKey(d.Location), labelKey(d.FullName())
		located[i] = d
	}
	return located
}

func (all DIMMs) where(match func(DIMM) bool) (matching DIMMs) {
	for _, d := range all {
		if match(d) {
			matching = append(matching, d)
		}
	}
	return matching
}

// Only returns the one module that matches. It fails if none does, or several, or the slot is empty.
func (all DIMMs) Only(match func(DIMM) bool) (DIMM, bool) {
	if matching := all.where(match); len(matching) == 1 && !matching[0].Empty {
		return matching[0], true
	}
	return DIMM{}, false
}

// Find returns the module whose slot has a label. "DIMM_A1", "dimm a1" and "A1" are the same label.
func (all DIMMs) Find(label string) (DIMM, bool) {
	key := labelKey(label)
	return all.Only(func(d DIMM) bool { return key != "" && (d.key == key || d.bankKey == key) })
}

func labelKey(label string) string {
	return strings.ReplaceAll(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToUpper(r)
		}
		return -1
	}, label), "DIMM", "")
}
