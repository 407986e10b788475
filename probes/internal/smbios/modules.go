package smbios

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"path"
	"strings"

	"nodefit.io/nodefit/probes/host"
)

const (
	// entriesDir has a folder for each structure, such as "17-0", once the module dmi_sysfs is
	// loaded. tablePath has all the structures in one file. Only root may read either.
	entriesDir = "/sys/firmware/dmi/entries"
	tablePath  = "/sys/firmware/dmi/tables/DMI"

	memoryDeviceType = 17
)

// Offsets of the fields of a Memory Device structure.
const (
	sizeOffset         = 0x0c
	memoryTypeOffset   = 0x12
	typeDetailOffset   = 0x13
	extendedSizeOffset = 0x1c
)

// MemoryModules returns the size in bytes of each module of RAM that the firmware lists. It may
// list one that it has switched off. The list is empty if the firmware does not know every size.
func MemoryModules(h *host.Host) (sizes []uint64, err error) {
	table, err := readMemoryDevices(h)
	if err != nil {
		return nil, err
	}
	for _, device := range memoryDevices(table) {
		size, known := deviceSize(device)
		if !known {
			return nil, nil
		}
		if size > 0 && isRAM(device) {
			sizes = append(sizes, size)
		}
	}
	return sizes, nil
}

func readMemoryDevices(h *host.Host) (table []byte, err error) {
	table, err = h.ReadRedacted(tablePath, keepMemoryDevices)
	if !errors.Is(err, fs.ErrNotExist) {
		return table, err
	}
	entries, err := h.List(entriesDir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry, "17-") {
			continue
		}
		device, err := h.ReadRedacted(path.Join(entriesDir, entry, "raw"), keepMemoryDevices)
		if err != nil {
			return nil, err
		}
		table = append(table, device...)
	}
	return table, err
}

// endOfStrings ends each structure, after its fields and any strings.
var endOfStrings = []byte{0, 0}

// keepMemoryDevices drops the other structures and all strings, which hold serial numbers.
func keepMemoryDevices(table []byte) (kept []byte) {
	for _, device := range memoryDevices(table) {
		kept = append(append(kept, device...), endOfStrings...)
	}
	return kept
}

// memoryDevices returns the fields of each Memory Device in a table. A structure starts with its
// type and the length of its fields.
func memoryDevices(table []byte) (devices [][]byte) {
	const headerSize = 4
	for len(table) >= headerSize && table[1] >= headerSize && int(table[1]) <= len(table) {
		fields := table[:table[1]]
		if fields[0] == memoryDeviceType {
			devices = append(devices, fields)
		}
		_, table, _ = bytes.Cut(table[len(fields):], endOfStrings)
	}
	return devices
}

// deviceSize is zero for an empty slot.
func deviceSize(device []byte) (size uint64, known bool) {
	const unknown, extended, inKiB = 0xffff, 0x7fff, 0x8000
	if len(device) < typeDetailOffset+2 {
		return 0, false
	}
	switch field := uint64(binary.LittleEndian.Uint16(device[sizeOffset:])); {
	case field == unknown, field == extended && len(device) < extendedSizeOffset+4:
		return 0, false
	case field == extended:
		return uint64(binary.LittleEndian.Uint32(device[extendedSizeOffset:])) << 20, true
	case field&inKiB != 0:
		return (field &^ inKiB) << 10, true
	default:
		return field << 20, true
	}
}

// isRAM is false for the firmware's own flash chip, and for persistent memory.
func isRAM(device []byte) bool {
	const rom, eprom, nonVolatile = 0x08, 0x0c, 1 << 12 // flash is among the types from ROM to EPROM
	kind := device[memoryTypeOffset]
	return (kind < rom || kind > eprom) && binary.LittleEndian.Uint16(device[typeDetailOffset:])&nonVolatile == 0
}
