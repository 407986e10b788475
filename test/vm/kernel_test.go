//go:build vm

package vm

import "testing"

// abortJournal makes an ext4 error that forces a filesystem read-only.
func abortJournal(device, mountPoint string) string {
	return "mount -o remount,errors=remount-ro " + mountPoint + "; echo test >/sys/fs/ext4/" + device + "/trigger_fs_error"
}

// outgrowMemoryLimit has a pod killed for its use of memory.
const outgrowMemoryLimit = `cd /sys/fs/cgroup/` + podCgroup + `; echo 8M >memory.max
	sh -c 'echo $$ >cgroup.procs; exec dd if=/dev/zero of=/dev/null bs=32M count=1' || true
	echo max >memory.max; dmesg | grep -q 'Memory cgroup out of memory'`

func TestKernel(t *testing.T) {
	g := boot(t, disks(t), cgroups)
	g.expect(t, "kernel", "ok")

	t.Run("a pod's volume is not the node's fault", func(t *testing.T) {
		g.run(t, abortJournal("vdb", podVolume)+"; dmesg | grep -q 'Aborting journal on device vdb'")
		g.expect(t, "kernel", "ok")
	})

	t.Run("nor is a pod that outgrows its memory limit", func(t *testing.T) {
		g.run(t, outgrowMemoryLimit)
		g.expect(t, "kernel", "ok")
	})

	t.Run("nor a line that a program wrote to the log", func(t *testing.T) {
		g.run(t, "echo '<0>watchdog: Watchdog detected hard LOCKUP on cpu 0' >/dev/kmsg")
		g.expect(t, "kernel", "ok")
	})

	t.Run("an error on the node's disk, then an aborted journal", func(t *testing.T) {
		g.run(t, "mount -o remount,errors=continue /var/lib/kubelet; echo test >/sys/fs/ext4/vda/trigger_fs_error")
		g.expect(t, "kernel", "warn: FilesystemError vda")
		g.run(t, abortJournal("vda", "/var/lib/kubelet"))
		g.expect(t, "kernel", "fail: FilesystemError vda, FilesystemFailed vda")
	})
}
