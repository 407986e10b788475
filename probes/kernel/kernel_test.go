package kernel

import (
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/storage"
	"nodefit.io/nodefit/probes/probetest"
)

// block is the sysfs of one block device, at a path under /sys/devices.
func block(number, place string, files ...string) probetest.Files {
	all := probetest.Files{
		"sys/dev/block/" + number:             "-> ../../devices/" + place,
		"sys/class/block/" + path.Base(place): "-> ../../devices/" + place,
		"sys/devices/" + place + "/dev":       number + "\n",
	}
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		all["sys/devices/"+place+"/"+name] = content
	}
	return all
}

func table(lines ...string) probetest.Files {
	return probetest.Files{"proc/1/mountinfo": strings.Join(lines, "\n") + "\n"}
}

func readOnly(device string) string {
	return "EXT4-fs (" + device + "): Remounting filesystem read-only"
}

func ioError(device string) string {
	return "I/O error, dev " + device + ", sector 8 op 0x0:(READ) flags 0x0"
}

func TestOnlyTheNodesStorageCounts(t *testing.T) {
	const root = "25 1 254:0 / / rw - ext4 /dev/vda rw"
	for name, tc := range map[string]struct {
		cfg   Config
		files probetest.Files
		log   []string
		want  []string
	}{
		"/dev/root is named by its number": {
			files: table("25 1 259:2 / / rw - ext4 /dev/root rw").With(block("259:2", "pci0/nvme0n1/nvme0n1p1")),
			log:   []string{readOnly("nvme0n1p1"), readOnly("nvme0n1p10")},
			want:  []string{"FilesystemFailed nvme0n1p1"},
		},
		"LVM on md on a partition of an iSCSI disk": {
			files: table(root, "30 25 253:3 / /var rw - xfs /dev/mapper/vg-var rw").With(
				block("253:3", "virtual/block/dm-3", "slaves/md127="),
				block("9:127", "virtual/block/md127", "slaves/sdb1="),
				block("8:17", "platform/host2/session1/block/sdb/sdb1", "partition=1"),
				block("8:16", "platform/host2/session1/block/sdb"),
				block("8:32", "platform/host3/session2/block/sdc")),
			log:  []string{"XFS (dm-3): Filesystem has been shut down due to log error (0x2).", ioError("sdb"), ioError("sdc")},
			want: []string{"FilesystemFailed dm-3", "DiskIOError sdb"},
		},
		"btrfs on device-mapper, by udev's link": {
			files: table("25 1 0:31 /@ / rw - btrfs /dev/mapper/crypt rw").With(probetest.Files{"dev/mapper/crypt": "-> ../dm-1", "dev/dm-1": ""}),
			log:   []string{"BTRFS info (device dm-1): forced readonly"},
			want:  []string{"FilesystemFailed dm-1"},
		},
		"btrfs on device-mapper, without /dev": {
			files: table("25 1 0:31 /@ / rw - btrfs /dev/mapper/crypt rw").With(
				block("253:0", "virtual/block/dm-0", "dm/name=swap\n"), block("253:1", "virtual/block/dm-1", "dm/name=crypt\n")),
			log:  []string{"BTRFS info (device dm-0): forced readonly", "BTRFS info (device dm-1): forced readonly"},
			want: []string{"FilesystemFailed dm-1"},
		},
		"btrfs logs under another of its devices": {
			files: table("25 1 0:31 / / rw - btrfs /dev/vdb rw").With(probetest.Files{"sys/fs/btrfs/a/devices/vdb": "", "sys/fs/btrfs/a/devices/vdc": ""}),
			log:   []string{"BTRFS info (device vdc): forced readonly"},
			want:  []string{"FilesystemFailed vdb"},
		},
		"btrfs as /dev/root": {
			files: table("25 1 0:31 / / rw - btrfs /dev/root rw").With(probetest.Files{"sys/fs/btrfs/a/devices/vda2": "", "sys/fs/btrfs/features/": ""}),
			log:   []string{"BTRFS info (device vda2): forced readonly"},
			want:  []string{"FilesystemFailed vda2"},
		},
		"the kubelet's folder is a symlink to another disk": {
			files: table(root, `30 25 254:16 / /mnt/fast\040disk rw - ext4 /dev/vdb rw`, "31 25 254:32 / /mnt/fast rw - ext4 /dev/vdc rw").
				With(probetest.Files{"var/lib/kubelet": "-> /mnt/fast disk/kubelet", "mnt/fast disk/kubelet/": ""}),
			log:  []string{readOnly("vdb"), readOnly("vdc")},
			want: []string{"FilesystemFailed vdb"},
		},
		"a mount hides the one under it": {
			files: table(root, "30 25 254:16 / /var/lib/containerd rw - ext4 /dev/vdb rw", "31 30 254:32 / /var/lib/containerd rw - ext4 /dev/vdc rw"),
			log:   []string{readOnly("vdb"), readOnly("vdc")},
			want:  []string{"FilesystemFailed vdc"},
		},
		"k3s keeps its runtime elsewhere": {
			files: table(root, "30 25 254:16 / /var/lib/rancher rw - ext4 /dev/vdb rw").With(probetest.Files{"var/lib/rancher/k3s/agent/": ""}),
			log:   []string{readOnly("vdb")},
			want:  []string{"FilesystemFailed vdb"},
		},
		"the settings name more folders": {
			cfg:   Config{KubeletRoot: "/data/kubelet", Paths: []string{"/scratch/"}},
			files: table(root, "30 25 254:16 / /data rw - ext4 /dev/vdb rw", "31 25 254:32 / /scratch rw - ext4 /dev/vdc rw", "32 25 254:48 / /boot rw - ext4 /dev/vdd rw"),
			log:   []string{readOnly("vdb"), readOnly("vdc"), readOnly("vdd")},
			want:  []string{"FilesystemFailed vdb", "FilesystemFailed vdc"},
		},
		"pods' volumes, mounted or raw": {
			files: table(root,
				"30 25 8:0 / /var/lib/kubelet/pods/u/volumes/csi/a/mount rw - ext4 /dev/longhorn/pvc-a rw",
				"31 25 8:16 / /var/lib/kubelet/plugins/csi/b/globalmount rw - ext4 /dev/sdb rw",
				"32 25 0:5 /sdc /var/lib/kubelet/plugins/csi/volumeDevices/c rw - devtmpfs udev rw").With(block("8:0", "pci0/block/sda")),
			log: []string{readOnly("sda"), ioError("sda"), readOnly("sdb"), ioError("sdb"), ioError("sdc")},
		},
		"a pod's subPath does not make the root a volume": {
			files: table(root, "30 25 254:0 /x /var/lib/kubelet/pods/u/volume-subpaths/c/0 rw - ext4 /dev/vda rw"),
			log:   []string{ioError("vda")},
			want:  []string{"DiskIOError vda"},
		},
		"of unmounted disks, only the local one": {
			files: table(root).With(
				block("8:0", "pci0/ata1/block/sda"),
				block("8:16", "pci0/usb1/block/sdb"),
				block("259:0", "pci0/nvme/nvme1/nvme1n1", "device/model=Amazon Elastic Block Store  \n"),
				block("259:1", "virtual/nvme-subsystem/nvme-subsys2/nvme2n1", "device/nvme2/transport=tcp\n")),
			log:  []string{ioError("sda"), ioError("sdb"), ioError("nvme1n1"), ioError("nvme2n1")},
			want: []string{"DiskIOError sda"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := probetest.New(t, tc.files)
			n.Log(tc.log...)
			out := n.Check(New(n.Env(), tc.cfg))
			assert.ElementsMatch(t, tc.want, out.Problems())
			assert.Empty(t, out.Notes())
		})
	}
}

func TestAFailedFilesystemClearsOnlyByAFreshMount(t *testing.T) {
	n := probetest.New(t, simpleHost.With(probetest.Files{"var/lib/kubelet/": ""}))
	p := New(n.Env(), Config{})
	n.Log(readOnly("vda"))
	out := n.Check(p)
	require.Equal(t, probetest.Fail, out.Status)
	assert.Equal(t, "the ext4 filesystem on vda stopped taking writes after an error; it holds /, /var/lib/kubelet", out.Findings[0].Message)

	n.Log("EXT4-fs (vda): re-mounted. Opts: (null)", "EXT4-fs (vdb): mounted filesystem with ordered data mode.")
	n.Advance(48 * time.Hour)
	assert.Equal(t, probetest.Fail, n.Check(p).Status)

	n.Log("EXT4-fs (vda): mounted filesystem with ordered data mode.")
	assert.Equal(t, probetest.OK, n.Check(p).Status)

	n.Log(readOnly("vda"))
	out = n.Check(p)
	assert.Equal(t, probetest.Fail, out.Status)
	records, _ := out.Reading("kernel_fault_records_total", "FilesystemFailed")
	assert.EqualValues(t, 2, records)
}

func TestEventsClearByQuietAndLockupsByReboot(t *testing.T) {
	n := probetest.New(t, simpleHost)
	p := New(n.Env(), Config{})
	n.Log(faults["SoftLockup cpus"][0], faults["HardLockup cpu12"][0])
	assert.Equal(t, []string{"HardLockup cpu12", "SoftLockup cpus"}, n.Check(p).Problems())
	n.Advance(time.Hour)
	assert.Equal(t, []string{"HardLockup cpu12"}, n.Check(p).Problems())
	n.Reboot()
	assert.Equal(t, probetest.OK, n.Check(New(n.Env(), Config{})).Status)
}

func TestOnlyGrowthOfExt4sErrorCountWarns(t *testing.T) {
	n := probetest.New(t, simpleHost.With(probetest.Files{"sys/fs/ext4/vda/errors_count": "4\n"}))
	p := New(n.Env(), Config{})
	assert.Equal(t, probetest.OK, n.Check(p).Status)
	n.Write(probetest.Files{"sys/fs/ext4/vda/errors_count": "5\n"})
	assert.Equal(t, []string{"FilesystemError vda"}, n.Check(p).Problems())
}

func TestTheMountTableIsReadSparingly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := probetest.New(t, simpleHost.With(probetest.Files{"sys/fs/ext4/vdb/errors_count": "0\n"}))
		p := New(n.Env(), Config{})
		n.Check(p)

		n.Write(table("25 1 254:16 / / rw - ext4 /dev/vdb rw"))
		assert.Empty(t, read(p.(probes.LogReader), readOnly("vdb")), "a flood shares one read")
		n.Advance(storage.IdleMaxAge / 2)
		_, known := n.Check(p).Reading("kernel_filesystem_errors_total", "vdb")
		assert.False(t, known, "an idle check does not read it")
		assert.NotEmpty(t, read(p.(probes.LogReader), readOnly("vdb")), "a new fault does")
	})
}

func TestWithoutTheLog(t *testing.T) {
	n := probetest.New(t, simpleHost)
	n.Remove("dev/kmsg")
	p := New(n.Env(), Config{})
	assert.Equal(t, probetest.Absent, n.Check(p).Status, "a replay that has none")

	_, err := p.Check(t.Context(), probes.Request{LogErr: unix.EPERM})
	assert.ErrorIs(t, err, unix.EPERM)
}

func TestSettingsMustBeAbsolutePaths(t *testing.T) {
	assert.NoError(t, (&Config{KubeletRoot: "/k", Paths: []string{"/a"}}).Validate())
	assert.EqualError(t, (&Config{KubeletRoot: "k"}).Validate(), `kubeletRoot: "k" is not an absolute path`)
	assert.EqualError(t, (&Config{Paths: []string{"/a", ""}}).Validate(), `paths: "" is not an absolute path`)
}
