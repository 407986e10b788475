//go:build vm

package vm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

// firmware gives the machine a serial number, three memory slots, and a label for the first drive's bay.
func firmware(t *testing.T, serialOfA2 string) part {
	p := part{flags: "-smbios type=1,manufacturer=Dell,product=R760,serial=MACHINE-7X2"}
	for i, structure := range []string{
		hosts.DIMM(0x1100, "DIMM_A1", "Not Specified", "DIMM-GOOD"),
		hosts.DIMM(0x1101, "DIMM_A2", "Not Specified", serialOfA2),
		hosts.DIMM(0x1102, "DIMM_A3", "Not Specified", ""),
		hosts.PCISlot(0x0900, "SSD Bay 0", 1, 0),
	} {
		file := filepath.Join(t.TempDir(), fmt.Sprint(i))
		require.NoError(t, os.WriteFile(file, []byte(structure), 0o644))
		p.flags += " -smbios file=" + file
	}
	return p
}

// stateDisk holds the agent's state folder from one boot to the next.
func stateDisk(t *testing.T) part {
	return part{
		flags: fmt.Sprintf("-blockdev file,node-name=state,filename=%s -device virtio-blk-pci,drive=state", ext4Image(t)),
		setup: "modprobe -a virtio_blk crc32c_generic ext4; mkdir -p /var/lib/nodefit; mount -t ext4 /dev/vda /var/lib/nodefit",
	}
}

func (a agent) powerOff(t *testing.T) {
	a.run(t, "killall nodefit; while pidof nodefit; do sleep 0.2; done; umount /var/lib/nodefit")
	a.qemu.Kill()
}

func (a agent) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	plugin, err := lab.Build(t.Context(), "./cmd/kubectl-nodefit")
	require.NoError(t, err)
	out, err := exec.CommandContext(t.Context(), plugin, append(args, "--kubeconfig", a.cluster.Kubeconfig)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// awaitChecked waits until the Node shows that the bmc probe has been checked in this boot, and returns its verdict.
func (a agent) awaitChecked(t *testing.T) (bmc nodeapi.Probe) {
	t.Helper()
	bootID := strings.TrimSpace(a.run(t, "cat /proc/sys/kernel/random/boot_id"))
	a.await(t, `wget -qO- 127.0.0.1:20260/metrics | grep -q '^nodefit_bmc_power_supplies'`)
	_, err := a.cluster.AwaitNode(t.Context(), guestNode, func(n *corev1.Node) bool {
		s, _ := nodeapi.ReadSummary(n.Annotations)
		if s == nil {
			return false
		}
		bmc, _ = s.Probe("bmc")
		return s.BootID == bootID && bmc.Status != nodeapi.Unknown
	})
	require.NoError(t, err)
	return bmc
}

// assertInOrder looks for each text after the one before it.
func assertInOrder(t *testing.T, whole string, texts ...string) {
	t.Helper()
	rest := whole
	for _, text := range texts {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("no %q in its place in:\n%s", text, whole)
		}
	}
}

func TestFromAFaultToTheReplacedPart(t *testing.T) {
	bmc, state := startBMC(t), stateDisk(t)
	g, _ := startAgent(t, bmcConfig, bmc.part(), state, firmware(t, "DIMM-BAD"), drive(0))
	reboot := func(serialOfA2 string) nodeapi.Probe {
		g.powerOff(t)
		g = bootAgent(t, g.cluster, bmcConfig, bmc.part(), state, firmware(t, serialOfA2), drive(0))
		return g.awaitChecked(t)
	}
	g.awaitChecked(t)
	assertInOrder(t, g.run(t, "nodefit inventory"), "Dell R760", "MACHINE-7X2", "DIMM_A1", "DIMM-GOOD", "DIMM_A2", "DIMM-BAD", "SSD Bay 0", "SERIAL0", "PSU-SERIAL-1")

	t.Log("Corrected errors warn, and name the slot.")
	for range 3 {
		bmc.logMemoryError(t, correctedInA2)
	}
	node := g.awaitReason(t, "BMCReady", "CorrectedMemoryEvents")
	assert.Contains(t, lab.Condition(node, "nodefit.io/BMCReady").Message, "DIMM_A2")

	t.Log("An uncorrected one taints, and a reboot clears that.")
	bmc.logMemoryError(t, uncorrectedInA2)
	g.awaitReason(t, "BMCReady", "UncorrectedMemoryEvent", "hardware")
	assert.Equal(t, nodeapi.OK, reboot("DIMM-BAD").Status)
	g.awaitReason(t, "BMCReady", "Healthy")

	t.Log("A second keeps the node out, through further reboots.")
	bmc.logMemoryError(t, uncorrectedInA2)
	g.awaitReason(t, "BMCReady", "UncorrectedMemoryEvent", "hardware")
	for range 2 {
		assert.Equal(t, nodeapi.Fail, reboot("DIMM-BAD").Status)
		g.awaitReason(t, "BMCReady", "UncorrectedMemoryEvent", "hardware")
	}

	t.Log("The LED is lit, and put out.")
	assert.Contains(t, g.kubectl(t, "identify", guestNode, "--for", "30m"), "is lit until")
	assert.Contains(t, bmc.lastChassisCommand(t), "set identify 255")
	assert.Contains(t, g.kubectl(t, "identify", guestNode, "--off"), "is out")
	assert.Contains(t, bmc.lastChassisCommand(t), "set identify 0")

	t.Log("The ticket has the slot and both serial numbers, though the machine is off.")
	g.powerOff(t)
	ticket := g.kubectl(t, "ticket", guestNode)
	t.Log(ticket)
	assertInOrder(t, ticket, "replace dimm DIMM_A2", "MACHINE-7X2", "DIMM_A2", "DIMM-BAD", "a1 90 02", "Earlier faults", "CorrectedMemoryEvents", "UncorrectedMemoryEvent")
	assert.Contains(t, g.kubectl(t, "inventory", "--serial", "dimm-bad"), guestNode)

	t.Log("A boot with a new serial number clears it all.")
	g = bootAgent(t, g.cluster, bmcConfig, bmc.part(), state, firmware(t, "DIMM-NEW"), drive(0))
	g.awaitChecked(t)
	g.awaitReason(t, "BMCReady", "Healthy")
	steps := []string{
		"boot", "CorrectedMemoryEvents DIMM_A2", "UncorrectedMemoryEvent DIMM_A2", "action: reboot", "closed", "boot", "by reboot", "open",
		"UncorrectedMemoryEvent DIMM_A2", "action: replace", "closed", "boot", "LED was lit", "LED was put out",
		"boot", "replaced", "DIMM-BAD", "DIMM-NEW", "by replacement", "open",
	}
	onNode := g.kubectl(t, "history", guestNode)
	t.Log(onNode)
	assertInOrder(t, onNode, steps...)
	g.await(t, "nodefit history | tail -n 1 | grep -q open")
	assertInOrder(t, g.run(t, "nodefit history"), steps...)
	report := g.kubectl(t, "report")
	t.Log(report)
	assertInOrder(t, report, "UncorrectedMemoryEvent", "Dell R760", "KEEPS COMING BACK", guestNode)

	t.Log("The new DIMM starts with a clean record.")
	bmc.logMemoryError(t, uncorrectedInA2)
	g.awaitReason(t, "BMCReady", "UncorrectedMemoryEvent", "hardware")
	first := g.awaitChecked(t).Findings[0]
	assert.Equal(t, []string{"DIMM-NEW", "reboot", "reboot"}, []string{first.Part.Serial, first.Action, string(first.Clears)})
}
