package smbios

import (
	"encoding/binary"

	"nodefit.io/nodefit/probes/host"
)

// Offsets of the fields of a Memory Device structure.
const (
	handleOffset       = 0x02
	sizeOffset         = 0x0c
	locatorOffset      = 0x10
	bankOffset         = 0x11
	memoryTypeOffset   = 0x12
	typeDetailOffset   = 0x13
	makerOffset        = 0x17
	serialOffset       = 0x18
	partNumberOffset   = 0x1a
	extendedSizeOffset = 0x1c
)

// MemoryModules returns the size in bytes of each module of RAM that the firmware lists. It may
// list one that it has switched off. The list is empty if the firmware does not know every size.
func MemoryModules(h *host.Host) (sizes []uint64, err error) {
	devices, err := readStructures(h, memoryDeviceType)
	if err != nil {
		return nil, err
	}
	for _, device := range devices {
		size, known := deviceSize(device.fields)
		if !known {
			return nil, nil
		}
		if size > 0 && !isFlash(device) && !isPersistent(device) {
			sizes = append(sizes, size)
		}
	}
	return sizes, nil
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

// isFlash is true for the firmware's own chip.
func isFlash(device structure) bool {
	const rom, eprom = 0x08, 0x0c // flash is among the types from ROM to EPROM
	kind := device.byteAt(memoryTypeOffset)
	return kind >= rom && kind <= eprom
}

func isPersistent(device structure) bool {
	const nonVolatile = 1 << 12
	return device.wordAt(typeDetailOffset)&nonVolatile != 0
}
