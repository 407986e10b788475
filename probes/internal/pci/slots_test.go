package pci

import (
	"path"
	"testing"

	"github.com/stretchr/testify/assert"

	"nodefit.io/nodefit/probes/probetest"
	"nodefit.io/nodefit/test/hosts"
)

func TestLocate(t *testing.T) {
	const table, port = "sys/firmware/dmi/tables/DMI", "sys/devices/pci0000:00/0000:00:03.0/"
	bus := probetest.Files{}
	for dir, class := range map[string]string{
		"0000:3b:00.0": "0x020000", "0000:3b:00.1": "0x020000",
		"../0000:00:04.0/0000:40:00.0": "0x060400", "../0000:00:04.0/0000:40:00.0/0000:41:00.0": "0x060400",
		"../0000:00:04.0/0000:40:00.0/0000:41:00.0/0000:42:00.0": "0x030200",
	} {
		bus[devicesDir+"/"+path.Base(dir)], bus[path.Join(port, dir, "class")] = "-> /"+path.Join(port, dir), class
	}
	for name, tc := range map[string]struct {
		files         probetest.Files
		address, want string
	}{
		"the card's address":       {probetest.Files{table: hosts.PCISlot(1, "Slot 3", 0x3b, 0)}, "0000:3b:00.0", "Slot 3"},
		"its second function":      {probetest.Files{table: hosts.PCISlot(1, "Slot 3", 0x3b, 0)}, "0000:3b:00.1", "Slot 3"},
		"the port's address":       {probetest.Files{table: hosts.PCISlot(1, "Slot 3", 0, 3)}, "0000:3b:00.1", "Slot 3"},
		"another card's slot":      {probetest.Files{table: hosts.PCISlot(1, "Slot 4", 0, 4)}, "0000:3b:00.0", ""},
		"behind a switch":          {probetest.Files{table: hosts.PCISlot(1, "Slot 4", 0, 4)}, "0000:42:00.0", "behind Slot 4"},
		"two slots at one address": {probetest.Files{table: hosts.PCISlot(1, "Slot 1", 0x3b, 0) + hosts.PCISlot(2, "Slot 2", 0x3b, 0)}, "0000:3b:00.0", ""},
		"a built-in device":        {probetest.Files{port + "0000:3b:00.1/label": "Embedded NIC 2\n"}, "0000:3b:00.1", "Embedded NIC 2"},
		"the kernel's slot":        {probetest.Files{slotsDir + "/7/address": "0000:3b:00\n"}, "0000:3b:00.1", "PCIe slot 7"},
		"slots that share a number": {
			probetest.Files{slotsDir + "/7/address": "0000:3b:00\n", slotsDir + "/7-1/address": "0000:40:00\n"}, "0000:3b:00.0", "",
		},
		"nothing": {nil, "0000:3b:00.0", ""},
	} {
		assert.Equal(t, tc.want, ReadSlots(probetest.New(t, bus.With(tc.files)).Env().Host).Locate(tc.address), name)
	}
}

const productData = "\x82\x0a\x00ConnectX-7" + "\x90\x1e\x00" + "PN\x0aMCX75310A " + "SN\x0aMT2317X001" + "RV\x01\x00" + "\x78"

func TestProductData(t *testing.T) {
	model, serial := parseProductData([]byte(productData))
	assert.Equal(t, []string{"MCX75310A", "MT2317X001"}, []string{model, serial})
	for end := range len(productData) - 1 {
		_, serial := parseProductData([]byte(productData[:end]))
		assert.Empty(t, serial, "half a serial number would look like another part")
	}
}
