package pci

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes/probetest"
)

func TestABusKeepsAnIdentityOnlyWhileTheDeviceStays(t *testing.T) {
	const first, second, third = "0000:01:00.0", "0000:02:00.0", "0000:03:00.0"
	node := probetest.New(t, nil)
	plug := func(address, class, vendor string) {
		d := Device{Address: address}
		node.Write(probetest.Files{d.Path("class"): class, d.Path("vendor"): vendor})
	}
	var bus Bus
	list := func() []Device {
		devices, err := bus.Devices(node.Env().Host)
		require.NoError(t, err)
		return devices
	}
	plug(second, "0x030200", "0x10de")
	plug(third, "unreadable", "0x15b3")
	devices := list()
	assert.Equal(t, []Device{{second, 0x030200, 0x10de}, {third, 0, 0x15b3}}, devices)
	clear(devices) // the list is the caller's

	plug(first, "0x010802", "0x144d")
	plug(second, "not read again", "not read again")
	plug(third, "0x020000", "0x15b3")
	assert.Equal(t, []Device{{first, 0x010802, 0x144d}, {second, 0x030200, 0x10de}, {third, 0x020000, 0x15b3}}, list())

	require.NoError(t, os.RemoveAll(filepath.Join(node.Dir, devicesDir, second)))
	assert.Len(t, list(), 2)
	plug(second, "0x120000", "0x1002")
	assert.Equal(t, Device{second, 0x120000, 0x1002}, list()[1])
}
