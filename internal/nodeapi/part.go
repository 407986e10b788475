package nodeapi

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// MachineKind is the kind of the part that stands for the whole machine.
const MachineKind = "machine"

// A Part is a piece of hardware. What the host does not tell is empty.
type Part struct {
	Kind string `json:"kind,omitempty"`
	// Location is the slot, bay or port, as it is labelled.
	Location string `json:"location,omitempty"`
	Serial   string `json:"serial,omitempty"`
	Model    string `json:"model,omitempty"`
	Firmware string `json:"firmware,omitempty"`
}

// Or returns p, with other's values in the fields that p leaves empty.
func (p Part) Or(other Part) Part {
	return Part{
		Kind:     cmp.Or(p.Kind, other.Kind),
		Location: cmp.Or(p.Location, other.Location),
		Serial:   cmp.Or(p.Serial, other.Serial),
		Model:    cmp.Or(p.Model, other.Model),
		Firmware: cmp.Or(p.Firmware, other.Firmware),
	}
}

// Clean returns p with CleanName applied to each field.
func (p Part) Clean() Part {
	return Part{Kind: CleanName(p.Kind), Location: CleanName(p.Location), Serial: CleanName(p.Serial), Model: CleanName(p.Model), Firmware: CleanName(p.Firmware)}
}

// Is reports whether two descriptions are known to be of one part: by their serial numbers, or
// without those by their locations.
func (p Part) Is(other Part) bool {
	if p.Serial != "" && other.Serial != "" {
		return p.Kind == other.Kind && p.Serial == other.Serial
	}
	return p.Kind == other.Kind && p.Location != "" && p.Location == other.Location
}

// HasSlot reports whether the part is of a kind that a technician has to find within the machine.
func (p Part) HasSlot() bool {
	return !slices.Contains([]string{"", MachineKind, "board", "chassis", "bmc"}, p.Kind)
}

// String gives all that is known, as in "drive, Bay 3, model PM9A3, serial S64F".
func (p Part) String() string {
	if p.Location == "" && p.HasSlot() {
		p.Location = "slot not known"
	}
	var known []string
	for _, field := range []struct{ label, value string }{
		{"", p.Kind}, {"", p.Location}, {"model ", p.Model}, {"serial ", p.Serial}, {"firmware ", p.Firmware},
	} {
		if field.value != "" {
			known = append(known, field.label+field.value)
		}
	}
	return strings.Join(known, ", ")
}

// A ListedPart is one entry of a node's inventory.
type ListedPart struct {
	Part
	// Name is what the host calls it, such as "nvme0". It is empty if that is just its location.
	Name string `json:"name,omitempty"`
	// Missing is set for a part that was there, and has been neither replaced nor acknowledged.
	Missing bool `json:"missing,omitempty"`
}

// A PartList is a node's inventory. In JSON, parts in a row that are alike share their kind,
// model and firmware, which would otherwise be most of it.
type PartList []ListedPart

type partGroup struct {
	Part
	Each []ListedPart `json:"each"`
}

// MarshalJSON writes [{"kind": ..., "model": ..., "firmware": ..., "each": [{"location": ...}, ...]}, ...].
func (l PartList) MarshalJSON() ([]byte, error) {
	groups := []partGroup{}
	for _, p := range l {
		shared := Part{Kind: p.Kind, Model: p.Model, Firmware: p.Firmware}
		if len(groups) == 0 || groups[len(groups)-1].Part != shared {
			groups = append(groups, partGroup{Part: shared})
		}
		p.Part = Part{Location: p.Location, Serial: p.Serial}
		last := &groups[len(groups)-1]
		last.Each = append(last.Each, p)
	}
	return json.Marshal(groups)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (l *PartList) UnmarshalJSON(data []byte) error {
	var groups []partGroup
	if err := json.Unmarshal(data, &groups); err != nil {
		return err
	}
	*l = nil
	for _, group := range groups {
		for _, p := range group.Each {
			p.Part = p.Or(group.Part)
			*l = append(*l, p)
		}
	}
	return nil
}

// Machine returns the part that stands for the whole machine, or the zero value.
func (l PartList) Machine() Part {
	if i := slices.IndexFunc(l, func(p ListedPart) bool { return p.Kind == MachineKind }); i >= 0 {
		return l[i].Part
	}
	return Part{}
}
