package mounts

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var mountLines = map[string]struct {
	line string
	want Mount
}{
	"plain":                    {"25 1 8:2 / / rw,relatime shared:1 - ext4 /dev/sda2 rw", Mount{"8:2", "/", "/", "ext4", "/dev/sda2", "rw,relatime", "rw"}},
	"no tags":                  {"25 1 0:31 /@ /var rw - btrfs /dev/vdb rw,subvol=/@", Mount{"0:31", "/@", "/var", "btrfs", "/dev/vdb", "rw", "rw,subvol=/@"}},
	"many tags":                {"25 1 9:0 / /a rw shared:1 master:2 unbindable - xfs /dev/md0 rw", Mount{"9:0", "/", "/a", "xfs", "/dev/md0", "rw", "rw"}},
	"escapes":                  {`25 1 9:0 / /a\040-\040b\134 rw - xfs /dev/x\040y rw`, Mount{"9:0", "/", `/a - b\`, "xfs", "/dev/x y", "rw", "rw"}},
	"no source":                {"25 1 0:9 / /run rw - tmpfs  rw", Mount{"0:9", "/", "/run", "tmpfs", "", "rw", "rw"}},
	"dash source":              {"25 1 0:9 / /run rw - tmpfs - rw", Mount{"0:9", "/", "/run", "tmpfs", "-", "rw", "rw"}},
	"read-only after an error": {"25 1 8:2 / / rw - ext4 /dev/sda2 ro,errors=remount-ro", Mount{"8:2", "/", "/", "ext4", "/dev/sda2", "rw", "ro,errors=remount-ro"}},
	"no options":               {"25 1 8:2 / / - ext4 /dev/sda2 rw", Mount{}},
	"cut short":                {"25 1 8:2 / / rw,relatime sha", Mount{}},
	"empty":                    {"", Mount{}},
}

func TestParse(t *testing.T) {
	for name, tc := range mountLines {
		t.Run(name, func(t *testing.T) {
			got, ok := parse(tc.line)
			assert.Equal(t, tc.want, got)
			assert.Equal(t, tc.want != Mount{}, ok)
		})
	}
}

func TestParseAllocatesNothing(t *testing.T) {
	line := mountLines["plain"].line
	assert.Zero(t, testing.AllocsPerRun(100, func() { parse(line) }))
}

func TestOptionsMatchWholeItems(t *testing.T) {
	for options, want := range map[Options]bool{
		"ro": true, "ro,relatime": true, "relatime,ro": true,
		"": false, "rw,errors=remount-ro": false, "rw,rootcontext=x": false,
	} {
		assert.Equal(t, want, options.Has("ro"), "%q", options)
	}
}

func FuzzParse(f *testing.F) {
	for _, tc := range mountLines {
		f.Add(tc.line)
	}
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)
	f.Fuzz(func(t *testing.T, text string) {
		if m, ok := parse(text); ok {
			require.True(t, within(m.Point, "/"))
		}
		// Whatever a folder is called, it cannot pose as another field.
		m, ok := parse("25 1 8:2 / /" + escape.Replace(text) + " rw - ext4 /dev/sda2 rw")
		require.True(t, ok)
		require.Equal(t, Mount{"8:2", "/", "/" + text, "ext4", "/dev/sda2", "rw", "rw"}, m)
	})
}
