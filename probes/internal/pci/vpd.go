package pci

import (
	"cmp"
	"encoding/binary"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/smbios"
)

// ProductData returns what a card's Vital Product Data say of it. Many cards have none, and only
// root may read it. It can be slow.
func ProductData(h *host.Host, address string) (model, serial string) {
	data, _ := h.ReadFile(Device{Address: address}.Path("vpd"))
	return parseProductData(data)
}

// The data are items of a tag, two bytes of length and a value. The read-only item holds fields of
// a two-letter keyword, one byte of length and a value.
func parseProductData(data []byte) (model, serial string) {
	const nameTag, readOnlyTag, headerSize = 0x82, 0x90, 3
	fields := map[string]string{}
	for len(data) >= headerSize && (data[0] == nameTag || data[0] == readOnlyTag) {
		end := headerSize + int(binary.LittleEndian.Uint16(data[1:]))
		if end > len(data) {
			break
		}
		value := data[headerSize:end]
		if data[0] == nameTag {
			fields["name"] = string(value)
		}
		for data[0] == readOnlyTag && len(value) >= headerSize && headerSize+int(value[2]) <= len(value) {
			fieldEnd := headerSize + int(value[2])
			fields[string(value[:2])], value = string(value[headerSize:fieldEnd]), value[fieldEnd:]
		}
		data = data[end:]
	}
	// The part number is what is ordered. The name may be a paragraph.
	return cmp.Or(smbios.Filled(fields["PN"]), smbios.Filled(strings.TrimSpace(fields["name"]))), smbios.Serial(fields["SN"])
}

// IDs returns a device's vendor and device ids, as in "15b3:101d", or "".
func IDs(h *host.Host, address string) string {
	vendor, _ := h.Text(Device{Address: address}.Path("vendor"))
	device, _ := h.Text(Device{Address: address}.Path("device"))
	if vendor == "" || device == "" {
		return ""
	}
	return strings.TrimPrefix(vendor, "0x") + ":" + strings.TrimPrefix(device, "0x")
}
