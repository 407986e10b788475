package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/blockdev"
	"nodefit.io/nodefit/probes/internal/lazy"
)

// mostPaths holds the most paths that each device has had, by its UUID. multipathd takes a
// path out of the device once it has been dead for a while.
var mostPaths = probes.Memory[map[string]int]{Key: "mostPaths", Lifetime: probes.ThisBoot}

// A multipath is a device with several paths to one volume.
type multipath struct {
	device, name string
	// active are the paths that work. expected is how many there should be.
	active   []string
	expected int
}

// readMultipaths reads the multipath devices that the host has mounted. The others are pods'.
func (j *judgement) readMultipaths(devices []string) {
	most := map[string]int{}
	for _, device := range devices {
		if !strings.HasPrefix(device, "dm-") {
			continue
		}
		uuid, _ := j.host.Text(path.Join(blockDir, device, "dm/uuid"))
		if !strings.HasPrefix(uuid, "mpath-") {
			continue
		}
		m := multipath{device: device, name: j.layout.mapperName(device)}
		failed, err := host.Ask(j.host, "multipath/"+device, func() ([]string, error) { return askFailedPaths(j.host, m.name) })
		if err != nil {
			j.res.Unread("multipath status", err)
			failed = j.logged.failedPaths
		}
		paths := j.layout.beneath(device)
		m.active = slices.DeleteFunc(slices.Clone(paths), func(p string) bool {
			number, _ := blockdev.Number(j.host, p)
			return slices.Contains(failed, number) || j.isDown(p)
		})
		m.expected = max(len(paths), mostPaths.Recall(j.req)[uuid])
		most[uuid] = m.expected
		j.multipaths = append(j.multipaths, m)
	}
	mostPaths.Store(j.res, most)
}

// failedPath is a path in a status line such as "2 0 0 0 1 1 A 0 2 0 8:16 A 0 8:32 F 1".
var failedPath = lazy.Regexp(`(\d+:\d+) F \d`)

func parseFailedPaths(status string) (numbers []string) {
	for _, m := range failedPath().FindAllStringSubmatch(status, -1) {
		numbers = append(numbers, m[1])
	}
	return numbers
}

// askFailedPaths does what "dmsetup status --noflush" does, and returns the failed paths' numbers.
func askFailedPaths(h *host.Host, name string) ([]string, error) {
	control, err := h.Open("/dev/mapper/control")
	if err != nil {
		return nil, err
	}
	defer control.Close()
	buffer := make([]byte, 16<<10)
	header := unix.DmIoctl{
		Version:   [3]uint32{unix.DM_VERSION_MAJOR},
		Data_size: uint32(len(buffer)), Data_start: unix.SizeofDmIoctl, Flags: unix.DM_NOFLUSH_FLAG,
	}
	copy(header.Name[:len(header.Name)-1], name)
	if _, err := binary.Encode(buffer, binary.NativeEndian, header); err != nil {
		return nil, err
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, control.Fd(), unix.DM_TABLE_STATUS, uintptr(unsafe.Pointer(&buffer[0]))); errno != 0 {
		return nil, errno
	}
	if _, err := binary.Decode(buffer, binary.NativeEndian, &header); err != nil {
		return nil, err
	}
	start := int(header.Data_start) + unix.SizeofDmTargetSpec
	if header.Flags&unix.DM_BUFFER_FULL_FLAG != 0 || header.Target_count != 1 || start > len(buffer) {
		return nil, errors.New("the status of " + name + " is not that of one multipath target")
	}
	status, _, _ := bytes.Cut(buffer[start:], []byte{0})
	return parseFailedPaths(string(status)), nil
}
