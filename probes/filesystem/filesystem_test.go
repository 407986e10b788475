package filesystem

import (
	"encoding/json"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/probetest"
)

type files = probetest.Files

const (
	root    = "8:1 / / rw - ext4 /dev/sda1 rw"
	onNFS   = "0:50 / /var/lib/kubelet rw - nfs4 files.example:/k rw,addr=192.0.2.5"
	podsNFS = "0:51 / /var/lib/kubelet/pods/a/volumes/v rw - nfs4 192.0.2.5:/v rw,addr=192.0.2.5"
	waiting = "nfs: server 192.0.2.5 not responding, still trying"
)

// table is a mount table. Its lines leave out the first two fields.
func table(lines ...string) files {
	return files{"proc/1/mountinfo": "1 1 " + strings.Join(lines, "\n1 1 ") + "\n", "var/lib/kubelet/": ""}
}

func trialOf(point string, o outcome) files {
	value, _ := json.Marshal(o)
	return files{"answers/filesystem/trials/" + url.PathEscape(point) + ".json": `{"value": ` + string(value) + `}`}
}

var roomy = outcome{Bytes: 100 << 30, FreeBytes: 40 << 30, Inodes: 1000, FreeInodes: 900}

func TestOneLook(t *testing.T) {
	const kubelet = "8:17 / /var/lib/kubelet rw - xfs /dev/sdb1 rw"
	zfs := table("0:25 / / rw - zfs rpool/ROOT/os rw")
	for name, tc := range map[string]struct {
		settings string
		files    files
		log      []string
		want     string
	}{
		"healthy":                 {files: table(root).With(trialOf("/", roomy))},
		"read-only after errors":  {files: table("8:1 / / rw - ext4 /dev/sda1 ro,errors=remount-ro"), want: "fail FilesystemReadOnly /"},
		"in a new kernel's words": {files: table("8:1 / / rw - ext4 /dev/sda1 rw,emergency_ro"), want: "fail FilesystemReadOnly /"},
		"remounted read-only":     {files: table("8:1 / / ro - ext4 /dev/sda1 ro"), want: "fail FilesystemReadOnly /"},
		"an immutable system":     {files: table("8:1 / / ro - ext4 /dev/sda1 ro", kubelet).With(trialOf("/", outcome{Bytes: 1 << 30}))},
		"one bound twice":         {files: table("8:1 / / ro - ext4 /dev/sda1 rw", "8:1 /var /var rw - ext4 /dev/sda1 rw")},
		"the logs are read-only":  {files: table(root, "8:2 / /var/log ro - ext4 /dev/sda2 ro"), want: "fail FilesystemReadOnly /var/log"},
		"data that is only read":  {settings: "paths: [/data]", files: table(root, "8:2 / /data ro - ext4 /dev/sda2 ro")},
		"an unrelated mount":      {files: table(root, "8:2 / /mnt rw - ext4 /dev/sda2 ro")},
		"an aborted journal":      {files: table(root).With(trialOf("/", outcome{SyncErr: syscall.EROFS})), want: "fail FilesystemReadOnly /"},
		"shut down":               {files: table(root).With(trialOf("/", outcome{LookErr: syscall.EIO})), want: "fail FilesystemBroken /"},
		"not allowed":             {files: table(root).With(trialOf("/", outcome{LookErr: syscall.EACCES}))},
		"cannot be synced":        {files: table(root).With(trialOf("/", outcome{SyncErr: syscall.EINVAL}))},
		"hung":                    {files: table(root).With(trialOf("/", outcome{Late: true})), want: "fail FilesystemHung /"},
		"overloaded":              {files: table(root).With(trialOf("/", outcome{Late: true, Busy: true})), want: "warn FilesystemSlow /"},
		"little space":            {files: table(root).With(trialOf("/", outcome{Bytes: 100 << 30, FreeBytes: 4 << 30})), want: "warn FilesystemNearlyFull /"},
		"no space":                {files: table(root).With(trialOf("/", outcome{Bytes: 100 << 30})), want: "fail FilesystemFull /"},
		"no inodes":               {files: table(root).With(trialOf("/", outcome{Inodes: 1000})), want: "fail FilesystemFull /"},
		"a full root without pods": {
			files: table(root, kubelet).With(trialOf("/", outcome{Bytes: 100 << 30})), want: "warn FilesystemNearlyFull /",
		},
		"a suspended pool": {files: zfs.With(files{"proc/spl/kstat/zfs/rpool/state": "SUSPENDED\n"}), want: "fail PoolSuspended rpool"},
		"a degraded pool":  {files: zfs.With(files{"proc/spl/kstat/zfs/rpool/state": "DEGRADED\n"}), want: "warn PoolDegraded rpool"},
		"the runtime's pool": {
			files: table(root, "0:25 / /var/lib/containerd/io.containerd.snapshotter.v1.zfs rw - zfs tank/images rw").With(files{"proc/spl/kstat/zfs/tank/state": "SUSPENDED\n"}),
			want:  "fail PoolSuspended tank",
		},
		"another pool":       {files: zfs.With(files{"proc/spl/kstat/zfs/rpool/state": "ONLINE\n", "proc/spl/kstat/zfs/tank/state": "SUSPENDED\n"})},
		"a pool, by the log": {files: zfs, log: []string{"WARNING: Pool 'rpool' has encountered an uncorrectable I/O failure and has been suspended.\n"}, want: "fail PoolSuspended rpool"},

		"a needed server, by the log": {files: table(root, onNFS), log: []string{waiting}, want: "fail FilesystemHung /var/lib/kubelet"},
		"it came back":                {files: table(root, onNFS), log: []string{waiting, "nfs: server 192.0.2.5 OK"}},
		"it answers, whatever the log": {
			files: table(root, onNFS).With(trialOf("/var/lib/kubelet", roomy)), log: []string{waiting},
		},
		"forged":           {files: table(root, onNFS), log: probetest.Forgeries(waiting)},
		"a pod's server":   {files: table(root, podsNFS), log: []string{waiting}},
		"the host's other": {files: table(root, "0:50 / /home rw - nfs 192.0.2.5:/home rw"), log: []string{waiting}, want: "warn MountNotResponding /home"},
		"CephFS": {
			settings: "paths: [/data]", files: table(root, "0:50 / /data rw - ceph 192.0.2.1:6789:/ rw"),
			log: []string{"ceph: mds0 hung"}, want: "fail FilesystemHung /data",
		},
		"CIFS": {
			settings: "paths: [/data]", files: table(root, "0:50 / /data rw - cifs //files.example/share rw"),
			log: []string{`CIFS: VFS: \\files.example has not responded in 180 seconds. Reconnecting...`}, want: "fail FilesystemHung /data",
		},
		"a FUSE daemon that died": {
			settings: "paths: [/data]", files: table(root, "0:50 / /data rw - fuse.s3fs s3fs rw").With(trialOf("/data", outcome{LookErr: syscall.ENOTCONN})),
			want: "fail FilesystemBroken /data",
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := probetest.Start(t, Definition, tc.settings, tc.files)
			a.Log(tc.log...)
			got := a.Check()
			require.NoError(t, got.Err)
			if tc.want == "" {
				assert.Equal(t, probetest.OK, got.Status, got.Problems())
			} else {
				assert.Equal(t, tc.want, string(got.Status)+" "+strings.Join(got.Problems(), ", "))
			}
		})
	}
}

func TestARemountIsSeenAtTheNextCheck(t *testing.T) {
	a := probetest.Start(t, Definition, "", table(root))
	for _, step := range []struct {
		line   string
		usable float64
	}{{root, 1}, {"8:1 / / rw - ext4 /dev/sda1 ro", 0}, {root, 1}} {
		a.Write(table(step.line))
		usable, measured := a.Check().Reading(usableMetric.Name, "/")
		assert.True(t, measured)
		assert.InDelta(t, step.usable, usable, 0, step.line)
	}
}

func TestASoftMountsTimeoutLapses(t *testing.T) {
	a := probetest.Start(t, Definition, "", table(root, onNFS))
	a.Log("nfs: server files.example not responding, timed out")
	assert.Equal(t, probetest.Fail, a.Check().Status)
	a.Advance(timeoutStands + time.Second)
	assert.Equal(t, probetest.OK, a.Check().Status)
}

func TestWithoutAMountTable(t *testing.T) {
	assert.Equal(t, probetest.Absent, probetest.Start(t, Definition, "", nil).Check().Status)
	assert.Equal(t, probetest.Unknown, probetest.Start(t, Definition, "", files{"proc/1/mountinfo": "garbled\n"}).Check().Status)
}

// This one starts real children, on the filesystem of the test's own folder.
func TestARealTrialWritesAndLeavesNothing(t *testing.T) {
	h, err := host.Live("/")
	require.NoError(t, err)
	defer h.Close()
	dir := t.TempDir()
	before, err := os.Stat(dir)
	require.NoError(t, err)
	require.NoError(t, os.Chtimes(dir, time.Time{}, before.ModTime().Add(-time.Hour)))

	cfg := Config{WritePaths: []string{dir, dir + "/absent"}}
	cfg.SetDefaults()
	res, err := New(probes.Env{Host: h}, cfg).Check(t.Context(), probes.Request{})
	require.NoError(t, err)

	after, err := os.Stat(dir)
	require.NoError(t, err)
	assert.False(t, after.ModTime().Before(before.ModTime()), "no file was made")
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
	assert.Contains(t, res.Findings, probes.SourceUnreadable.On(dir+"/absent", "lstat %s/absent: no such file or directory", dir))
}
