package host

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// patience is only ever waited out by a test that fails.
const patience = time.Minute

// lay writes files under root. A content of "-> target" makes a symlink, and a name that ends in a slash a folder.
func lay(t testing.TB, root string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		local := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(local), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			require.NoError(t, os.Symlink(target, local))
		} else if strings.HasSuffix(name, "/") {
			require.NoError(t, os.MkdirAll(local, 0o755))
		} else {
			require.NoError(t, os.WriteFile(local, []byte(content), 0o644))
		}
	}
	return root
}

func replayed(t testing.TB, path string) *Host {
	t.Helper()
	h, err := Replay(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, h.Close()) })
	return h
}

// mounted opens a folder as a live host.
func mounted(t testing.TB, files map[string]string) *Host {
	t.Helper()
	h, err := Live(lay(t, lay(t, t.TempDir(), map[string]string{bootIDPath: "boot-1\n"}), files))
	require.NoError(t, err)
	return h
}

// onBothKernels runs a test with openat2 and without.
func onBothKernels(t *testing.T, test func(t *testing.T)) {
	t.Run("openat2", test)
	t.Run("fallback", func(t *testing.T) {
		openat2 = func(int, string, *unix.OpenHow) (int, error) { return -1, unix.ENOSYS }
		defer func() { openat2 = unix.Openat2 }()
		test(t)
	})
}

func TestSymlinksResolveInsideTheRoot(t *testing.T) {
	outer := t.TempDir()
	lay(t, outer, map[string]string{
		"note":            "outside",
		"only-outside":    "outside",
		"root/note":       "inside",
		"root/a/b/":       "",
		"root/a/absolute": "-> /note",
		"root/a/climbing": "-> ../../../../note",
		"root/a/up":       "-> ../..",
		"root/a/chain":    "-> absolute",
		"root/deep":       "-> a/b",
		"root/a/local":    "-> " + filepath.Join(outer, "only-outside"),
		"root/a/parent":   "-> ../../only-outside",
		"root/loop":       "-> loop",
		"link":            "-> root",
	})
	h := replayed(t, filepath.Join(outer, "link"))
	onBothKernels(t, func(t *testing.T) {
		for _, name := range []string{
			"/note", "note", "/../note", "/a/absolute", "/a/climbing", "/a/up/note", "/a/up/../note", "/a/chain", "/deep/../absolute",
		} {
			text, err := h.Text(name)
			assert.NoError(t, err, name)
			assert.Equal(t, "inside", text, name)
			resolved, err := h.Resolve(name)
			assert.NoError(t, err, name)
			assert.Equal(t, "/note", resolved, name)
		}
		for _, name := range []string{"/a/local", "/a/parent", "/../only-outside", "/a/up/only-outside"} {
			_, err := h.ReadFile(name)
			assert.EqualError(t, err, "open "+name+": no such file or directory")
			assert.False(t, h.Exists(name), name)
			_, err = h.Local(name)
			assert.ErrorIs(t, err, fs.ErrNotExist, name)
		}
		names, err := h.List("/a/up")
		assert.NoError(t, err)
		assert.Equal(t, []string{"a", "deep", "loop", "note"}, names)
		_, err = h.ReadFile("/loop")
		assert.ErrorIs(t, err, unix.ELOOP)
	})
}

func TestReadlinkStaysInsideTheRoot(t *testing.T) {
	outer := lay(t, t.TempDir(), map[string]string{"real/root/a/b/": "", "real/root/deep": "-> a/b", "real/root/a/driver": "-> ../gone", "link": "-> real"})
	h := replayed(t, filepath.Join(outer, "link/root"))
	onBothKernels(t, func(t *testing.T) {
		target, err := h.Readlink("/deep/../driver")
		require.NoError(t, err)
		assert.Equal(t, "../gone", target)
		target, err = h.Readlink("deep")
		require.NoError(t, err)
		assert.Equal(t, "a/b", target)
		_, err = h.Readlink("/..")
		assert.ErrorIs(t, err, unix.EINVAL, "the folder above the root is a symlink, and must not be seen")
		_, err = h.Readlink("/deep/")
		assert.ErrorIs(t, err, unix.EINVAL)
		_, err = h.Readlink("/gone/driver")
		assert.EqualError(t, err, "readlink /gone/driver: no such file or directory")
	})
}

func TestContentIsNotChangedByLaterReads(t *testing.T) {
	for _, size := range []int{1, len(buffer{}) - 1, len(buffer{}), len(buffer{}) + 1} {
		h := mounted(t, map[string]string{"a": strings.Repeat("a", size), "b": strings.Repeat("b", size)})
		first, err := h.ReadFile("/a")
		require.NoError(t, err)
		_, err = h.ReadFile("/b")
		require.NoError(t, err)
		assert.Equal(t, strings.Repeat("a", size), string(first))
	}
}

func TestAReplayedFolderCanBeReplaced(t *testing.T) {
	root := lay(t, t.TempDir(), map[string]string{"note": "old"})
	h := replayed(t, root)
	require.NoError(t, os.RemoveAll(root))
	require.NoError(t, os.Rename(lay(t, t.TempDir(), map[string]string{"note": "new"}), root))
	text, err := h.Text("/note")
	require.NoError(t, err)
	assert.Equal(t, "new", text)
}

func TestAFIFOHangsNothing(t *testing.T) {
	h := mounted(t, nil)
	fifo := filepath.Join(h.Root(), "fifo")
	require.NoError(t, unix.Mkfifo(fifo, 0o644))
	onBothKernels(t, func(t *testing.T) {
		data, err := h.ReadFile("/fifo")
		assert.NoError(t, err)
		assert.Empty(t, data)

		silentWriter, err := os.OpenFile(fifo, os.O_RDWR, 0)
		require.NoError(t, err)
		defer silentWriter.Close()
		_, err = h.ReadFile("/fifo")
		assert.ErrorIs(t, err, unix.EAGAIN)
		assert.ErrorIs(t, h.Scan("/fifo", func(string) bool { return true }), unix.EAGAIN)
		_, err = h.List("/fifo")
		assert.ErrorIs(t, err, unix.ENOTDIR)
	})
}

func TestOversizedFilesAreErrorsAndNeverCutShort(t *testing.T) {
	h := mounted(t, map[string]string{"fits": strings.Repeat("x", maxFile), "over": strings.Repeat("x", maxFile+1)})
	data, err := h.ReadFile("/fits")
	assert.NoError(t, err)
	assert.Len(t, data, maxFile)
	_, err = h.ReadFile("/over")
	assert.EqualError(t, err, "read /over: file too large")
	assert.EqualError(t, h.Scan("/over", func(string) bool { return true }), "read /over: file too large")
}

func TestUint(t *testing.T) {
	h := mounted(t, map[string]string{"decimal": "010\n", "hex": "0x10de\n", "negative": "-1\n", "empty": ""})
	for name, want := range map[string]uint64{"/decimal": 10, "/hex": 0x10de} {
		n, err := h.Uint(name)
		assert.NoError(t, err)
		assert.Equal(t, want, n)
	}
	for _, name := range []string{"/negative", "/empty", "/missing"} {
		_, err := h.Uint(name)
		assert.ErrorContains(t, err, name)
	}
}

func TestNumberedSortsByNumberAndSkipsLookAlikes(t *testing.T) {
	h := mounted(t, map[string]string{"d/cpu10": "", "d/cpu2": "", "d/cpu0": "", "d/cpufreq": "", "d/cpu": "", "d/cpu1x": ""})
	names, err := h.Numbered("/d", "cpu")
	require.NoError(t, err)
	assert.Equal(t, []string{"cpu0", "cpu2", "cpu10"}, names)
}

func TestLiveNeedsTheHostsProc(t *testing.T) {
	_, err := Live(t.TempDir())
	assert.ErrorContains(t, err, "does not hold the host's /proc")
}
