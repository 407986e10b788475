package hosts

import (
	"encoding/binary"
	"strings"
)

// DIMM returns an SMBIOS Memory Device structure: a module of 16 GiB, or an empty slot if it has no serial number.
func DIMM(handle uint16, locator, bank, serial string) string {
	fields := make([]byte, 0x28)
	fields[0], fields[1], fields[0x12] = 17, byte(len(fields)), 0x22
	binary.LittleEndian.PutUint16(fields[0x02:], handle)
	fields[0x10], fields[0x11], fields[0x17], fields[0x18], fields[0x1a] = 1, 2, 3, 4, 5
	if serial == "" {
		return structure(fields, locator, bank, "NO DIMM", "NO DIMM", "NO DIMM")
	}
	binary.LittleEndian.PutUint16(fields[0x0c:], 16<<10)
	return structure(fields, locator, bank, "Samsung", serial, "M321R2GA3BB6-CQK   ")
}

// PCISlot returns an SMBIOS System Slots structure, for a slot in use.
func PCISlot(handle uint16, label string, bus, device byte) string {
	fields := make([]byte, 0x11)
	fields[0], fields[1], fields[0x04], fields[0x07], fields[0x0f], fields[0x10] = 9, byte(len(fields)), 1, 4, bus, device<<3
	binary.LittleEndian.PutUint16(fields[0x02:], handle)
	return structure(fields, label)
}

func structure(fields []byte, texts ...string) string {
	return string(fields) + strings.Join(texts, "\x00") + "\x00\x00"
}
