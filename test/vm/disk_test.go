//go:build vm

package vm

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func setDriveState(drive, state string) string {
	return "echo " + state + " >/sys/block/" + drive + "/device/state"
}

// checkMirror starts a check of md0 that is slow enough to outlast a test.
const checkMirror = `cd /sys/block/md0/md; echo 1 >sync_speed_min; echo 1 >sync_speed_max; echo check >sync_action
	until grep -q 'check =' /proc/mdstat; do sleep 0.2; done`

func TestMirror(t *testing.T) {
	g := boot(t, mirror(t))
	g.expect(t, "disk", "ok")
	smart := g.run(t, "cd /tmp; nodefit capture file >&2; tar -xzOf file answers/disks/sda/health.json")
	assert.Regexp(t, `"remapped": ?0`, smart)

	t.Run("a scheduled check is no fault", func(t *testing.T) {
		g.run(t, checkMirror)
		g.expect(t, "disk", "ok")
		g.run(t, "cd /sys/block/md0/md; echo idle >sync_action; echo system >sync_speed_min; echo system >sync_speed_max")
	})

	t.Run("one drive goes offline, and is put back", func(t *testing.T) {
		g.run(t, setDriveState("sdb", "offline"))
		g.expect(t, "disk", "warn: DiskOffline sdb", "warn: ArrayDegraded md0, DiskOffline sdb") // md notices at its next write
		g.run(t, "touch /var/lib/kubelet/file; sync")
		g.expect(t, "disk", "warn: ArrayDegraded md0, DiskOffline sdb")
		g.run(t, setDriveState("sdb", "running")+"; mdadm /dev/md0 --remove /dev/sdb")
		g.expect(t, "disk", "warn: ArrayDegraded md0")
		g.run(t, "mdadm /dev/md0 --add /dev/sdb")
		g.expect(t, "disk", "ok")
	})

	t.Run("both go", func(t *testing.T) {
		g.run(t, "sync; fsfreeze --freeze /var/lib/kubelet; sleep 1; "+setDriveState("sda", "offline")+"; "+setDriveState("sdb", "offline"))
		g.expect(t, "disk", "fail: DiskOffline sda, DiskOffline sdb, SystemStorageLost md0")
		g.run(t, setDriveState("sda", "running")+"; "+setDriveState("sdb", "running")+"; fsfreeze --unfreeze /var/lib/kubelet")
		g.expect(t, "disk", "ok")
	})

	t.Run("a SAS drive predicts its failure, and has a bad sector", func(t *testing.T) {
		g.run(t, "modprobe scsi_debug opts=2; until [ -e /dev/sdc ]; do sleep 0.2; done")
		g.expect(t, "disk", "ok")
		g.run(t, "sdparm --set=TEST=1,MRIE=6,DEXCPT=0 /dev/sdc; sg_turs /dev/sdc || sg_turs /dev/sdc")
		g.expect(t, "disk", "warn: DiskPredictsFailure sdc")
		g.run(t, "sdparm --set=TEST=0 /dev/sdc")
		g.expect(t, "disk", "ok")
		_, _, status := g.try(t, "dd if=/dev/sdc of=/dev/null skip=4660 count=1 iflag=direct")
		assert.NotZero(t, status)
		g.expect(t, "disk", "warn: DiskMediaErrors sdc")
	})
}

func TestMultipath(t *testing.T) {
	g := boot(t, san(t))
	g.expect(t, "disk", "ok")
	g.run(t, "dmsetup message san 0 queue_if_no_path; dmsetup message san 0 fail_path 8:16")
	g.expect(t, "disk", "warn: PathLost san")
	r, _ := g.check(t, "--probe disk")
	assert.Len(t, r.Probes[0].Findings, 1, "the device mapper answered, so nothing is noted as unread")
	g.run(t, "dmsetup message san 0 fail_path 8:0")
	g.expect(t, "disk", "fail: SystemStorageLost san")
	g.run(t, "dmsetup message san 0 reinstate_path 8:0; dmsetup message san 0 reinstate_path 8:16")
	g.expect(t, "disk", "ok")
}
