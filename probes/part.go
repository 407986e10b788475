package probes

// A Part tells a technician which piece of hardware to take out. Leave empty
// what the host does not tell: never guess a slot.
type Part struct {
	// Kind is a lower-case word, such as [PartDrive].
	Kind string
	// Location is the slot, bay or port, as it is labelled.
	Location                string
	Serial, Model, Firmware string
}

// The kinds of part that the built-in probes name.
const (
	PartMachine     = "machine"
	PartBoard       = "board"
	PartChassis     = "chassis"
	PartBMC         = "bmc"
	PartCPU         = "cpu"
	PartDIMM        = "dimm"
	PartDrive       = "drive"
	PartController  = "controller"
	PartNIC         = "nic"
	PartGPU         = "gpu"
	PartFan         = "fan"
	PartPowerSupply = "psu"
	// PartPCIe is a PCIe slot, or a device on the bus of which no more is known.
	PartPCIe = "pcie"
)

// An Installed is a part that is in the node now. See [Result.ListParts].
type Installed struct {
	Part
	// ID is what the part goes by in every boot, such as its slot or its PCI address.
	ID string
	// Names are what findings may call it in this boot, such as "nvme0". The first is the usual one.
	Names []string
}

// About returns f with its physical part.
func (f Finding) About(part Part) Finding {
	f.Part = part
	return f
}

// ListParts gives all the parts of one kind that the probe sees. Do not call it if some
// could not be seen. With the list, the agent:
//
//   - publishes the node's inventory;
//   - fills in the part of any probe's finding whose subject is the part's ID, serial number or
//     one of its names, if the finding or its reason gives a kind;
//   - notices a part that has been replaced, and clears its findings and counts.
func (r *Result) ListParts(kind string, parts ...Installed) {
	if r.Parts == nil {
		r.Parts = map[string][]Installed{}
	}
	r.Parts[kind] = parts
}
