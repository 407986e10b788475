package host

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const adapterDir = "/sys/class/net/eth0"

var adapterFiles = map[string]string{
	"sys/class/net/eth0":                       "-> ../../devices/pci0/card/net/eth0",
	"sys/class/net/eth01/speed":                "another's",
	"sys/devices/pci0/card/vendor":             "0x15b3\n",
	"sys/devices/pci0/card/net/eth0/speed":     "25000\n",
	"sys/devices/pci0/card/net/eth0/1/speed":   "a subfolder's",
	"sys/devices/pci0/card/net/eth0/device":    "-> ../../../card",
	"sys/devices/pci0/card/net/eth0/alias":     "-> speed",
	"sys/devices/pci0/card/net/eth0/absolute":  "-> /note",
	"sys/devices/pci0/card/net/eth0/climbing":  "-> ../../../../../../../../../note",
	"sys/devices/pci0/card/net/eth0/dangling":  "-> gone",
	"sys/devices/pci0/card/net/eth0/recursive": "-> recursive",
	"note": "at the root",
}

// lookAtAdapter tries every kind of read on paths in and around adapterDir.
func lookAtAdapter(h *Host) (seen []string) {
	for _, rest := range []string{
		"", "/", "/speed", "//speed", "/speed/", "1/speed", "/1/speed", "/missing", "/alias", "/absolute", "/climbing", "/dangling",
		"/recursive", "/device", "/device/vendor", "/../../vendor",
	} {
		name := adapterDir + rest
		seen = append(seen, name, fmt.Sprint(h.Text(name)), fmt.Sprint(h.List(name)), fmt.Sprint(h.Readlink(name)), fmt.Sprint(h.Exists(name)))
	}
	return seen
}

func TestNearChangesNoAnswer(t *testing.T) {
	h := mounted(t, adapterFiles)
	want := lookAtAdapter(h)
	onBothKernels(t, func(t *testing.T) {
		for _, dir := range []string{adapterDir, adapterDir + "/", adapterDir + "/speed", adapterDir + "/missing", "/", ""} {
			near, release := h.Near(dir)
			assert.Equal(t, want, lookAtAdapter(near), dir)
			release()
		}
	})
}

func TestNearHoldsItsFolderOnlyUntilReleased(t *testing.T) {
	h := mounted(t, map[string]string{"drive/serial": "old"})
	near, release := h.Near("/drive")
	fd := near.held.fd
	require.NoError(t, os.Rename(filepath.Join(h.Root(), "drive"), filepath.Join(h.Root(), "pulled")))
	lay(t, h.Root(), map[string]string{"drive/serial": "new"})
	serial := func(h *Host) string {
		text, err := h.Text("/drive/serial")
		require.NoError(t, err)
		return text
	}
	assert.Equal(t, "old", serial(near))
	assert.Equal(t, "new", serial(h))

	release()
	_, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	assert.ErrorIs(t, err, unix.EBADF)
	assert.Equal(t, "new", serial(near))
}

func TestACaptureRecordsWhatIsReadThroughNear(t *testing.T) {
	live := mounted(t, adapterFiles)
	capture := live.Capture()
	near, release := live.Near(adapterDir)
	defer release()
	_, err := near.Text(adapterDir + "/speed")
	require.NoError(t, err)

	speed, err := replayed(t, save(t, capture)).Uint(adapterDir + "/speed")
	require.NoError(t, err)
	assert.EqualValues(t, 25000, speed)
}

func BenchmarkReadingADevice(b *testing.B) {
	h := mounted(b, adapterFiles)
	readEight := func(h *Host) {
		for range 8 {
			if _, err := h.Uint(adapterDir + "/speed"); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.Run("from the root", func(b *testing.B) {
		for b.Loop() {
			readEight(h)
		}
	})
	b.Run("near", func(b *testing.B) {
		for b.Loop() {
			near, release := h.Near(adapterDir)
			readEight(near)
			release()
		}
	})
}
