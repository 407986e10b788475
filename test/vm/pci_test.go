//go:build vm

package vm

import "testing"

func TestPCI(t *testing.T) {
	g := boot(t, card, screen)

	t.Run("a console's graphics chip is no GPU, unless one is expected", func(t *testing.T) {
		g.expect(t, "gpu", "absent")
		g.configure(t, "probes: {gpu: {expect: {count: 1}}}")
		g.expect(t, "gpu", "fail: DriverMissing 0000:00:03.0")
	})

	t.Run("a non-fatal AER error, then a fatal one", func(t *testing.T) {
		g.expect(t, "pcie", "ok")
		g.command(t, "pcie_aer_inject_error card POISON_TLP")
		// virtio's driver cannot recover from any error.
		const before = "PCIeNonFatalError 0000:01:00.0, PCIeRecoveryFailed 0000:00:02.0"
		g.expect(t, "pcie", "warn: "+before)
		g.command(t, "pcie_aer_inject_error card MALF_TLP")
		// The card's port counts the error too, and gets no finding for it.
		g.expect(t, "pcie", "fail: PCIeFatalError 0000:01:00.0, "+before)
	})
}
