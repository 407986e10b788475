package disk

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/burntest"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/limits"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/pattern"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes/probetest"
)

// sysfs has an NVMe drive with a partition (259:1), and a mirror of that and a SATA drive (9:0).
var sysfs = probetest.Files{
	"sys/dev/block/259:1": "-> /sys/block/nvme0n1/nvme0n1p1", "sys/block/nvme0n1/nvme0n1p1/partition": "1",
	"sys/block/nvme0n1/device/model": "PM9A3   \n", "sys/block/nvme0n1/device/serial": "S64F\n", "sys/block/nvme0n1/size": "2147483648",
	"sys/dev/block/9:0": "-> /sys/block/md0", "sys/block/md0/md/level": "raid1", "sys/block/sda/size": "2147483648",
	"sys/block/md0/slaves/nvme0n1p1": "-> /sys/block/nvme0n1/nvme0n1p1", "sys/block/md0/slaves/sda": "-> /sys/block/sda",
	"sys/dev/block/252:0": "-> /sys/block/zram0", "sys/block/zram0/": "",
}

var bay3 = nodeapi.Part{Kind: "drive", Location: "Bay 3", Model: "PM9A3", Serial: "S64F"}

// A rig is a tester on a made-up drive, which takes 10 ms of virtual time for a block.
type rig struct {
	*tester
	fs      filesystem
	data    []byte
	written size.Bytes
	fetched size.Bytes
	closed  bool
	// after is called at the end of each "write", "sync" and "read", and may spoil it.
	after     func(call string, block []byte) error
	interrupt func()
	// ended is closed when the test has returned.
	ended chan struct{}
}

func (r *rig) write(block []byte, offset int64) error {
	time.Sleep(10 * time.Millisecond)
	r.written += size.Bytes(copy(r.data[offset:], block))
	return r.after("write", block)
}

func (r *rig) read(block []byte, offset int64) error {
	time.Sleep(10 * time.Millisecond)
	r.fetched += size.Bytes(copy(block, r.data[offset:]))
	return r.after("read", block)
}

func (r *rig) sync() error { return r.after("sync", nil) }

func (r *rig) close() error {
	r.closed = true
	return nil
}

func (r *rig) on(call string, spoil func(block []byte) error) {
	r.after = func(made string, block []byte) error {
		if made == call {
			return spoil(block)
		}
		return nil
	}
}

func simulate(t *testing.T, duration time.Duration, change func(*rig)) (r *rig, test testreport.Test) {
	h := probetest.New(t, sysfs).Env().Host
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		r = &rig{
			tester: newTester(Setup{Dirs: []string{"/data"}, FileSize: 2 * blockSize, Host: h, Inventory: nodeapi.PartList{{Part: bay3}}, Limits: limits.None()}),
			fs:     filesystem{magic: unix.EXT4_SUPER_MAGIC, device: unix.Mkdev(259, 1), total: size.TiB, free: size.TiB / 2},
			after:  func(string, []byte) error { return nil }, interrupt: interrupt, ended: make(chan struct{}),
		}
		r.stat = func(string) (filesystem, error) { return r.fs, nil }
		r.create = func(string) (storage, error) { r.data = make([]byte, r.FileSize); return r, nil }
		r.readFromDrives = func() (size.Bytes, bool) { return r.fetched, true }
		change(r)
		test = r.test(ctx, duration)
		close(r.ended)
	})
	assert.Equal(t, r.data != nil, r.closed, "a file that was made is closed")
	return r, test
}

func TestASoundDriveHasTwoFigures(t *testing.T) {
	_, test := simulate(t, 400*time.Millisecond, func(r *rig) { r.FileSize = leastToTime })
	assert.Empty(t, burntest.Summary(test.Findings))
	want := testreport.Figure{Name: "disk-write", Subject: "/data", Part: bay3, Model: "PM9A3 of 1 TiB, file of 64 MiB", Value: 419, Unit: "MB/s", WarnOnly: true}
	require.Len(t, test.Figures, 2)
	assert.Equal(t, want, test.Figures[0])
	want.Name = "disk-read"
	assert.Equal(t, want, test.Figures[1])
}

func TestALongTestStopsWriting(t *testing.T) {
	r, _ := simulate(t, 500*time.Millisecond, func(*rig) {})
	assert.Equal(t, maxWrites*r.FileSize, r.written)
	assert.Greater(t, r.fetched, r.written)
}

func TestFaultsAreCaughtAndNamed(t *testing.T) {
	fail := func(call string, err error) func(*rig) {
		return func(r *rig) { r.on(call, func([]byte) error { return &os.PathError{Op: call, Err: err} }) }
	}
	for name, c := range map[string]struct {
		change func(*rig)
		want   string
	}{
		"a wrong bit": {func(r *rig) { r.on("sync", func([]byte) error { r.data[blockSize+5] ^= 4; return nil }) }, "DataCorrupted"},
		"a write that is lost": {func(r *rig) {
			var first []byte
			r.on("sync", func([]byte) error { first = append(first, r.data...); copy(r.data, first); return nil })
		}, "DataCorrupted"},
		"EIO on write":   {fail("write", unix.EIO), "ErrorUnderLoad"},
		"EIO on sync":    {fail("sync", unix.EIO), "ErrorUnderLoad"},
		"a medium error": {fail("read", unix.ENODATA), "ErrorUnderLoad"},
		"a hang":         {func(r *rig) { r.on("read", func([]byte) error { <-r.ended; return nil }) }, "ErrorUnderLoad"},
	} {
		t.Run(name, func(t *testing.T) {
			_, test := simulate(t, time.Second, c.change)
			require.Equal(t, []string{"fail " + c.want + " /data"}, burntest.Summary(test.Findings))
			assert.Equal(t, bay3, test.Findings[0].Part)
			assert.Contains(t, test.Findings[0].Message, "on nvme0n1")
		})
	}
}

func TestWhatStandsInTheWayIsNeitherAFaultNorAPass(t *testing.T) {
	refuse := func(err error) func(*rig) {
		return func(r *rig) { r.create = func(string) (storage, error) { return nil, err } }
	}
	for message, change := range map[string]func(*rig){
		"permission denied":     refuse(unix.EACCES),
		"read-only file system": refuse(unix.EROFS),
		"no space left":         func(r *rig) { r.on("write", func([]byte) error { return unix.ENOSPC }) },
		"leaves 16% free":       func(r *rig) { r.fs.free = r.fs.total * 16 / 100 },
		"other writers":         func(r *rig) { r.on("read", func([]byte) error { r.fs.free = r.fs.total / 7; return nil }) },
		"is in memory":          func(r *rig) { r.fs.magic = unix.TMPFS_MAGIC },
		"in memory, and not":    func(r *rig) { r.fs.device = unix.Mkdev(252, 0) },
		"not on a drive":        func(r *rig) { r.fs = filesystem{magic: unix.PROC_SUPER_MAGIC} },
		"on a network":          func(r *rig) { r.fs.magic = unix.NFS_SUPER_MAGIC },
		"answered from memory":  func(r *rig) { r.on("read", func([]byte) error { r.fetched = 0; return nil }) },
		"the cgroup's limit":    func(r *rig) { r.Limits.Memory = size.MiB },
		"canceled":              func(r *rig) { r.on("write", func([]byte) error { r.interrupt(); <-r.ended; return nil }) },
		"no answer in time": func(r *rig) {
			r.Limits.SlowedDisks = true
			r.on("write", func([]byte) error { <-r.ended; return nil })
		},
	} {
		t.Run(message, func(t *testing.T) {
			_, test := simulate(t, time.Second, change)
			require.Equal(t, []string{"info CouldNotTest /data"}, burntest.Summary(test.Findings))
			assert.Contains(t, test.Findings[0].Message, message)
		})
	}
}

func TestADiskThatTheKubeletKeepsFullOfImagesIsTested(t *testing.T) {
	_, test := simulate(t, time.Second, func(r *rig) { r.fs.free = r.fs.total * 17 / 100 })
	assert.Equal(t, nodeapi.OK, test.Status)
}

func TestTheFileTakesHalfOfTheRoomAtMost(t *testing.T) {
	got, err := filesystem{total: 100 * size.GiB, free: 18 * size.GiB}.fileSize(size.TiB)
	require.NoError(t, err)
	assert.Equal(t, size.GiB, got)
}

func TestAnArrayNamesNoSingleDrive(t *testing.T) {
	v := findVolume(probetest.New(t, sysfs).Env().Host, unix.Mkdev(9, 0), nil)
	assert.Equal(t, []string{"nvme0n1", "sda"}, v.names())
	assert.Equal(t, nodeapi.Part{Kind: "drive"}, v.part())
	assert.Equal(t, "PM9A3 of 1 TiB and unnamed drive of 1 TiB, 2 in raid1", v.model())
}

func TestARealFileHasNoNameAndIsReadFromTheDrive(t *testing.T) {
	for name, create := range map[string]func(string) (storage, error){
		"direct": createScratchFile,
		"through the page cache": func(dir string) (storage, error) {
			file, err := createAndUnlink(dir)
			return &scratchFile{file: file}, err
		},
		"on a filesystem that ignores O_DIRECT": func(dir string) (storage, error) {
			file, err := createAndUnlink(dir)
			return &scratchFile{file: file, direct: true}, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			file, err := create(dir)
			require.NoError(t, err)
			defer func() { assert.NoError(t, file.close()) }()
			block, data := newBlock(), pattern.Random(1)
			data.Fill(block, 0)
			require.NoError(t, file.write(block, 0))
			require.NoError(t, file.sync())
			names, err := os.ReadDir(dir)
			require.NoError(t, err)
			assert.Empty(t, names)

			fs, err := statFolder(dir)
			require.NoError(t, err)
			for range 2 {
				clear(block)
				before, counted := readFromDrives()
				require.NoError(t, file.read(block, 0))
				assert.Nil(t, data.Verify(block, 0))
				if after, _ := readFromDrives(); counted && unix.Major(fs.device) != 0 { // on a block device
					assert.GreaterOrEqual(t, after-before, blockSize)
				}
			}
		})
	}
}

func TestOnlyAFolderIsTested(t *testing.T) {
	test := Run(t.Context(), Setup{Dirs: []string{"disk.go", "missing"}, FileSize: blockSize, Limits: limits.None()}, time.Second)
	require.Equal(t, []string{"info CouldNotTest disk.go", "info CouldNotTest missing"}, burntest.Summary(test.Findings))
	assert.Contains(t, test.Findings[0].Message, "not a directory")
}
