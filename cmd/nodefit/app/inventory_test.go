package app

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/cmd/nodefit/internal/check"
	"nodefit.io/nodefit/probes/probetest"
	"nodefit.io/nodefit/test/hosts"
)

// rackServer has one part of each kind that sysfs tells of, with a fault in several.
func rackServer(t *testing.T) string {
	const bus = "sys/devices/pci0000:00/"
	files := probetest.Files{
		"sys/class/dmi/id/sys_vendor": "Acme\n", "sys/class/dmi/id/product_name": "R1\n", "sys/class/dmi/id/bios_version": "2.5\n",
		"sys/class/dmi/id/product_serial": "MACHINE-1\n", "sys/class/dmi/id/board_serial": "To Be Filled By O.E.M.\n",
		"sys/firmware/dmi/tables/DMI": hosts.DIMM(1, "A1", "Bank 0", "DIMM-1") + hosts.DIMM(2, "A2", "Bank 0", "") +
			hosts.PCISlot(3, "Slot 1", 0x10, 0) + hosts.PCISlot(4, "Slot 2", 0, 2) + hosts.PCISlot(5, "Bay 0", 0x30, 0) + hosts.PCISlot(6, "Slot 4", 0x40, 0),
	}
	card := func(port, address, class string, more probetest.Files) string {
		dir := bus + port + "/" + address + "/"
		files["sys/bus/pci/devices/"+address], files[dir+"class"], files[dir+"vendor"], files[dir+"device"] = "-> /"+dir, class, "0x15b3", "0x1021"
		for name, content := range more {
			files[dir+name] = content
		}
		return dir
	}
	card("0000:00:01.0", "0000:10:00.0", "0x120000", probetest.Files{
		"vendor": "0x1002", "driver": "-> ../amdgpu", "product_name": "MI300X", "serial_number": "GPU-1", "vbios_version": "113-M3",
		"ras/umc_err_count": "ue: 1\nce: 0\n",
	})
	nic := card("0000:00:02.0", "0000:20:00.0", "0x020000", probetest.Files{"vpd": "\x90\x0f\x00PN\x04CX-7SN\x05NIC-1\x78"})
	card("0000:00:03.0", "0000:30:00.0", "0x010802", nil)
	sas := card("0000:00:04.0", "0000:40:00.0", "0x010700", nil) + "host0/target0:0:0/0:0:0:0/"
	agent := probetest.New(t, files.With(probetest.Files{
		"sys/class/net/eth0/device": "-> /" + strings.TrimSuffix(nic, "/"), "answers/firmware/eth0.json": `{"value": "28.39.1002 (MT_1)"}`,
		"sys/class/nvme/nvme0/address": "0000:30:00.0", "sys/class/nvme/nvme0/state": "live",
		"sys/class/nvme/nvme0/model": "PM9A3", "sys/class/nvme/nvme0/serial": "NVME-1", "sys/class/nvme/nvme0/firmware_rev": "GDC5",
		"sys/class/block/sda": "-> /" + sas + "block/sda", sas + "block/sda/device": "-> ../..", sas + "state": "offline",
		sas + "model": "ST4000", sas + "vpd_pg80": "\x00\x80\x00\x05SAS-1", sas + "enclosure_device:Slot 07/": "",
	}))
	agent.Log(
		"nvme nvme0: I/O 12 QID 3 timeout, aborting",
		"pcieport 0000:00:02.0: AER: Uncorrected (Non-Fatal) error received: 0000:20:00.0",
		"pcieport 0000:00:04.0: DPC: containment event, status:0x1f01 source:0x0000",
		"NETDEV WATCHDOG: eth0 (mlx5_core): transmit queue 0 timed out",
	)
	return agent.Dir
}

func output(t *testing.T, args ...string) (stdout string, code int) {
	var out, errs bytes.Buffer
	code = execute(t.Context(), NewCommand(), args, &out, &errs)
	return out.String(), code
}

func TestInventoryListsEachPartOnce(t *testing.T) {
	dir := rackServer(t)
	table, code := output(t, "inventory", "--replay", dir)
	require.Zero(t, code)
	assert.Equal(t, `KIND|LOCATION|NAME|MODEL|SERIAL|FIRMWARE
machine|-|-|Acme R1|MACHINE-1|2.5
dimm|A1|-|Samsung M321R2GA3BB6-CQK|DIMM-1|-
drive|Bay 0|nvme0|PM9A3|NVME-1|GDC5
drive|Slot 07|sda|ST4000|SAS-1|-
gpu|Slot 1|0000:10:00.0|MI300X|GPU-1|113-M3
nic|Slot 2|eth0|CX-7|NIC-1|28.39.1002
pcie|Slot 4|0000:40:00.0|15b3:1021|-|-
`, regexp.MustCompile(`   +`).ReplaceAllString(table, "|"))

	capture := t.TempDir() + "/capture.tar.gz"
	_, code = output(t, "capture", "--replay", dir, capture)
	require.Zero(t, code)
	again, _ := output(t, "inventory", "--replay", capture)
	assert.Equal(t, table, again)

	_, code = output(t, "inventory", "--replay", dir, "--serial", "elsewhere")
	assert.Equal(t, 1, code)
}

func TestEachHardwareFindingNamesItsPart(t *testing.T) {
	text, _ := output(t, "check", "--replay", rackServer(t), "-o", "json")
	var report check.Report
	require.NoError(t, json.Unmarshal([]byte(text), &report))
	parts := map[string]string{}
	for _, p := range report.Probes {
		for _, f := range p.Findings {
			if f.Part.Kind != "" {
				parts[f.Reason] = strings.TrimSpace(f.Part.Kind + " " + f.Part.Location + " " + f.Part.Serial)
			}
		}
	}
	assert.Equal(t, map[string]string{
		"UncorrectableECC":  "gpu Slot 1 GPU-1",
		"ControllerTimeout": "drive Bay 0 NVME-1",
		"DiskOffline":       "drive Slot 07 SAS-1",
		"PCIeNonFatalError": "nic Slot 2 NIC-1",
		"PCIeLinkContained": "pcie Slot 4",
		"TransmitTimeout":   "nic Slot 2 NIC-1",
	}, parts)
}
