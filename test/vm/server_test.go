//go:build vm

package vm

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
)

// noDaemons switches off the probes that would rightly miss a kubelet, a
// container runtime and a time daemon.
const noDaemons = "probes: {cni: {enabled: false}, services: {enabled: false}, clock: {enabled: false}, pods: {enabled: false}}"

func TestWholeServer(t *testing.T) {
	g := boot(t, sockets(512), drive(0), drive(1), lacp, card, screen, disks(t))

	t.Run("a clean boot raises nothing", func(t *testing.T) {
		g.configure(t, noDaemons)
		defer g.configure(t, "")
		want := map[string]string{
			"bond": "ok", "kernel": "ok", "memory": "ok", "numa": "ok", "nvme": "ok", "pcie": "ok",
			"cpu": "ok", "filesystem": "ok", "limits": "ok", "nic": "ok", "disk": "absent",
			"bmc": "absent", "csi": "absent", "devices": "absent", "gpu": "absent", "infiniband": "absent", "kubeletcert": "absent",
		}
		poll(t, func() error { // LACP takes some seconds to agree.
			if r, text := g.check(t, ""); !maps.Equal(r.verdicts(), want) {
				return fmt.Errorf("the probes say %q, want %q:\n%s", r.verdicts(), want, text)
			}
			return nil
		})
	})

	t.Run("a capture gives the same report on another machine", func(t *testing.T) {
		// One fault that only an ioctl shows, one that only sysfs does, and one in the log.
		g.setWarnings(t, 0, readOnly)
		g.setCable(t, 0, "off")
		g.run(t, abortJournal("vda", "/var/lib/kubelet"))
		g.expect(t, "bond", "warn: BondMemberDown bond0/eth0")

		nodefit, err := lab.Build(t.Context(), "./cmd/nodefit")
		require.NoError(t, err)
		capture := filepath.Join(t.TempDir(), "capture.tar.gz")
		var replayed report
		poll(t, func() error { // A starved guest can miss a deadline in one run and not the other.
			_, live := g.check(t, "")
			require.NoError(t, os.WriteFile(capture, []byte(g.run(t, "cd $(mktemp -d); nodefit capture file >&2; cat file")), 0o644))
			text, err := exec.Command(nodefit, "check", "-o", "json", "--replay", capture).Output()
			require.EqualError(t, err, "exit status 2")
			if string(text) != live {
				return fmt.Errorf("the guest says:\n%s\nand its capture:\n%s", live, text)
			}
			return json.Unmarshal(text, &replayed)
		})
		assert.Equal(t, "fail: DriveReadOnly nvme0", replayed.verdicts()["nvme"])
		assert.Contains(t, replayed.verdicts()["bond"], "BondMemberDown bond0/eth0")
		assert.Contains(t, replayed.verdicts()["kernel"], "FilesystemFailed vda")
	})
}
