//go:build vm

package vm

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/need"
)

//go:embed init.sh
var initScript []byte

// guestModules are those that a test may load.
var guestModules = []string{
	"virtio_pci", "virtio_console", "virtio_net", "virtio_blk",
	"nvme", "bonding", "rdma_rxe", "ext4", "crc32c_generic", "crc32_generic",
	"ahci", "sd_mod", "scsi_debug", "virtio_scsi", "raid1", "dm-multipath", "dm-round-robin",
	"fuse", "nfsd", "nfsv4", "nft_ct", "dummy", "e1000e", "i2c-stub", "i2c-dev", "lm90",
	"ipmi_si", "ipmi_devintf",
}

// guestPrograms are those that a test may run, besides busybox's, with their Debian packages.
var guestPrograms = [][2]string{
	{"busybox", "busybox-static"}, {"setpci", "pciutils"}, {"rdma", "iproute2"}, {"nft", "nftables"}, {"ethtool", "ethtool"},
	{"mdadm", "mdadm"}, {"dmsetup", "dmsetup"}, {"sdparm", "sdparm"}, {"sg_turs", "sg3-utils"}, {"bindfs", "bindfs"},
}

// writeInitramfs makes the guest's whole filesystem, and returns its path.
func writeInitramfs(t *testing.T, k kernel) string {
	t.Helper()
	a := &archive{t: t, has: map[string]bool{".": true}}
	a.add("init", syscall.S_IFREG, initScript)
	for _, program := range guestPrograms {
		a.addProgram(program[0], need.Program(t, program[0], program[1]))
	}
	a.addProgram("full-ip", need.Program(t, "ip", "iproute2")) // The shell prefers its own "ip", which knows no bonds.
	nodefit, err := lab.Build(t.Context(), "./cmd/nodefit")
	require.NoError(t, err)
	a.copy("bin/nodefit", nodefit)
	if *npdPath != "" {
		a.copy("bin/node-problem-detector", *npdPath)
	}
	a.addModules(k)
	a.add("TRAILER!!!", 0, nil)

	file := filepath.Join(t.TempDir(), "initramfs")
	require.NoError(t, os.WriteFile(file, a.Bytes(), 0o644))
	return file
}

// An archive is in cpio's "newc" format, which the kernel unpacks.
type archive struct {
	bytes.Buffer
	t   *testing.T
	has map[string]bool
}

func (a *archive) add(name string, kind int, data []byte) {
	if a.has[name] {
		return
	}
	a.has[name] = true
	a.add(path.Dir(name), syscall.S_IFDIR, nil)
	pad := func() { a.Write(make([]byte, -a.Len()&3)) }
	a.WriteString("070701")
	// Inode, mode, owner, group, links, time, size, four device numbers, name's size, checksum.
	for _, field := range []int{0, kind | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0} {
		fmt.Fprintf(a, "%08x", field)
	}
	a.WriteString(name + "\x00")
	pad()
	a.Write(data)
	pad()
}

func (a *archive) copy(name, source string) {
	data, err := os.ReadFile(source)
	require.NoError(a.t, err)
	a.add(name, syscall.S_IFREG, data)
}

func (a *archive) addProgram(name, source string) {
	a.copy("bin/"+name, source)
	libraries, _ := exec.Command("ldd", source).Output() // It fails on a static program.
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
		a.copy(library[1:], library)
	}
}

// addModules adds the guest's modules, what they depend on, and an index of just those.
func (a *archive) addModules(k kernel) {
	index, err := os.ReadFile(filepath.Join(k.dir, k.modules(), "modules.dep"))
	require.NoError(a.t, err)
	dependencies := map[string]string{}
	var files []string
	for line := range strings.Lines(string(index)) {
		file, rest, _ := strings.Cut(line, ":")
		dependencies[file] = rest
		if name, _, _ := strings.Cut(path.Base(file), "."); slices.Contains(guestModules, name) {
			files = append(append(files, file), strings.Fields(rest)...)
		}
	}
	slices.Sort(files)
	var kept []byte
	for _, file := range slices.Compact(files) {
		kept = fmt.Appendf(kept, "%s:%s", file, dependencies[file])
		a.copy(path.Join(k.modules(), file), filepath.Join(k.dir, k.modules(), file))
	}
	a.add(path.Join(k.modules(), "modules.dep"), syscall.S_IFREG, kept)
	a.copy(path.Join(k.modules(), "modules.builtin"), filepath.Join(k.dir, k.modules(), "modules.builtin"))
}
