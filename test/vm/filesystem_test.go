//go:build vm

package vm

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// fill writes to a folder until its filesystem has no space left.
func fill(folder string) string {
	return "cat /dev/zero >" + folder + "/filler || true; sync; cat /dev/zero >>" + folder + "/filler || true"
}

// nfsServer exports /export over NFS 4.2, and mounts it at /mnt/nfs. It writes the kernel's
// export tables itself, which is all that the server's daemons would do.
var nfsServer = part{setup: `modprobe -a crc32c_generic nfsd nfsv4 nft_ct
	mkdir -p /export /mnt/nfs; mount -t tmpfs none /export; mount -t nfsd none /proc/fs/nfsd
	cd /proc/fs/nfsd; echo -3 >versions; echo 'tcp 2049' >portlist; echo 2 >threads
	cd /proc/net/rpc; never=2147483647
	echo "nfsd 127.0.0.1 $never local" >auth.unix.ip/channel
	echo "local /export $never $((0x2402)) 0 0 0" >nfsd.export/channel
	echo "local 1 \\x00000000 $never /export" >nfsd.fh/channel
	mount -t nfs4 -o vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1 127.0.0.1:/ /mnt/nfs`}

// fuseMount mounts a FUSE filesystem. Its daemon's process ID is in /tmp/fuse.
func fuseMount(at string) string {
	return "modprobe fuse; mkdir -p /shown " + at + "; bindfs -f /shown " + at + ` >/dev/console 2>&1 & echo $! >/tmp/fuse
		until grep -q ' ` + at + ` fuse' /proc/mounts; do sleep 0.2; done`
}

func TestFilesystem(t *testing.T) {
	const kubelet = "/var/lib/kubelet"
	g := boot(t, disks(t))
	needing := func(paths string) {
		g.configure(t, "probes: {filesystem: {answerWithin: 4s, writePaths: ["+kubelet+"], paths: ["+paths+"]}}")
	}
	needing("")
	g.expect(t, "filesystem", "ok")
	assert.Equal(t, "lost+found\npods\n", g.run(t, "ls -A "+kubelet), "the trial leaves no file")

	t.Run("no space", func(t *testing.T) {
		g.run(t, fill(kubelet))
		g.expect(t, "filesystem", "fail: FilesystemFull "+kubelet)
		g.run(t, "cd "+kubelet+"; truncate -s $(($(stat -c %s filler) - 1250000)) filler")
		g.expect(t, "filesystem", "warn: FilesystemNearlyFull "+kubelet)
		g.run(t, "rm "+kubelet+"/filler")
		g.expect(t, "filesystem", "ok")
	})

	t.Run("no inodes", func(t *testing.T) {
		g.run(t, "mkdir "+kubelet+"/many; cd "+kubelet+"/many; seq 5000 | xargs touch 2>/dev/null || true")
		g.expect(t, "filesystem", "fail: FilesystemFull "+kubelet)
		g.run(t, "rm -r "+kubelet+"/many")
		g.expect(t, "filesystem", "ok")
	})

	t.Run("frozen, and check still exits", func(t *testing.T) {
		g.configure(t, "probes: {filesystem: {answerWithin: 4s}}") // with no folder to write in
		g.run(t, "fsfreeze --freeze "+kubelet)
		g.expect(t, "filesystem", "fail: FilesystemHung "+kubelet)
		g.run(t, "fsfreeze --unfreeze "+kubelet)
		g.expect(t, "filesystem", "ok")
	})

	t.Run("a dead FUSE daemon is a pod's fault, unless the node needs it", func(t *testing.T) {
		g.run(t, "umount "+podVolume+"; "+fuseMount(podVolume)+"; kill -STOP $(cat /tmp/fuse)")
		g.expect(t, "filesystem", "ok")
		g.run(t, "kill -KILL $(cat /tmp/fuse); umount -l "+podVolume+"; "+fuseMount("/mnt/fuse"))
		needing("/mnt/fuse")
		g.expect(t, "filesystem", "ok")
		g.run(t, "kill -STOP $(cat /tmp/fuse)")
		g.expect(t, "filesystem", "fail: FilesystemHung /mnt/fuse")
		g.run(t, "kill -CONT $(cat /tmp/fuse)")
		g.expect(t, "filesystem", "ok")
		g.run(t, "kill -KILL $(cat /tmp/fuse)")
		g.expect(t, "filesystem", "fail: FilesystemBroken /mnt/fuse")
	})

	t.Run("a silent NFS server", func(t *testing.T) {
		g.run(t, nfsServer.setup)
		needing("/mnt/nfs")
		g.expect(t, "filesystem", "ok")
		g.run(t, "nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; }; add rule inet cut in tcp dport 2049 drop'")
		g.expect(t, "filesystem", "fail: FilesystemHung /mnt/nfs")
		g.run(t, "nft delete table inet cut")
		g.expect(t, "filesystem", "ok")
	})

	t.Run("an aborted journal, under a mount that still says rw", func(t *testing.T) {
		g.configure(t, "") // with no folder to write in
		g.run(t, abortJournal("vda", kubelet))
		g.expect(t, "filesystem", "fail: FilesystemReadOnly "+kubelet, "fail: FilesystemBroken "+kubelet)
		g.run(t, "umount "+kubelet+"; mount -t ext4 /dev/vda "+kubelet)
		g.expect(t, "filesystem", "ok")
	})
}
