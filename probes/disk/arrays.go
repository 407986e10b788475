package disk

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/source"
)

// An array is one md device.
type array struct {
	name, level, state string
	// size is the number of members that it should have, and missing how many of them it lacks.
	size, missing int
	// copies is how often RAID 10 stores each block.
	copies int
}

func readArrays(h *host.Host, names []string) (arrays []array, err error) {
	for _, name := range names {
		a, isArray, readErr := readArray(h, name)
		if err = cmp.Or(err, source.Broken(readErr)); isArray {
			arrays = append(arrays, a)
		}
	}
	return arrays, err
}

func readArray(h *host.Host, name string) (a array, isArray bool, err error) {
	a.name = name
	file := func(file string) string { return path.Join(blockDir, name, "md", file) }
	if a.state, err = h.Text(file("array_state")); err != nil || a.state == "clear" {
		return a, false, err
	}
	if a.state == "inactive" {
		// The container of a firmware RAID set is never active. Its arrays are devices of their own.
		metadata, _ := h.Text(file("metadata_version"))
		return a, !strings.HasPrefix(metadata, "external:") || strings.Contains(metadata, "/"), nil
	}
	if a.level, err = h.Text(file("level")); err != nil {
		return a, false, err
	}
	// While an array is reshaped, its old size follows in brackets.
	size, err := h.Text(file("raid_disks"))
	if err != nil {
		return a, false, err
	}
	size, _, _ = strings.Cut(size, " ")
	if a.size, err = strconv.Atoi(size); err != nil {
		return a, false, fmt.Errorf("%s: %w", file("raid_disks"), err)
	}
	if a.level == "raid10" {
		layout, _ := h.Uint(file("layout")) // a byte each for the near and the far copies
		a.copies = max(int(layout&0xff)*int(layout>>8&0xff), 2)
	}
	missing, err := h.Uint(file("degraded")) // levels with no redundancy have no such file
	a.missing = int(missing)
	return a, true, err
}

// tolerates reports whether the array can work without so many members.
func (a array) tolerates(lost int) bool {
	switch a.level {
	case "raid1", "multipath":
		return lost < a.size
	case "raid4", "raid5":
		return lost <= 1
	case "raid6":
		return lost <= 2
	case "raid10":
		// It depends on which ones. If they are the wrong ones, the kernel calls the array broken.
		return (a.size-lost)*a.copies >= a.size
	}
	return lost == 0
}

func (a array) hasFailed() bool {
	return a.state == "broken" || a.state == "inactive" || !a.tolerates(a.missing)
}

// members returns the members whose state has a flag, such as "in_sync" or "faulty".
func (a array) members(h *host.Host, flag string) (names []string) {
	dir := path.Join(blockDir, a.name, "md")
	files, _ := h.List(dir)
	for _, file := range files {
		if name, isMember := strings.CutPrefix(file, "dev-"); isMember {
			if state, _ := h.Text(path.Join(dir, file, "state")); slices.Contains(strings.Split(state, ","), flag) {
				names = append(names, name)
			}
		}
	}
	return names
}
