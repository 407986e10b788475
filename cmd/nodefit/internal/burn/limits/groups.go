package limits

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/bounded"
)

// findGroups returns the process's cgroups, and all their ancestors that can be seen.
func findGroups(ownRoot, hostRoot string) ([]group, error) {
	membership, err := bounded.ReadFile(filepath.Join(ownRoot, "proc/self/cgroup"), maxFile)
	if err != nil {
		return nil, err
	}
	mountinfo, err := bounded.ReadFile(filepath.Join(ownRoot, "proc/self/mountinfo"), maxFile)
	if err != nil {
		return nil, err
	}
	mounts := parseMounts(string(mountinfo))

	var groups []group
	for line := range strings.SplitSeq(string(membership), "\n") {
		_, line, _ = strings.Cut(line, ":")
		controllers, path, _ := strings.Cut(line, ":")
		for _, m := range mounts {
			below, err := filepath.Rel(m.root, path)
			if err != nil || !filepath.IsLocal(below) || !m.holdsLimitsOf(controllers) {
				continue
			}
			top := filepath.Join(ownRoot, m.point)
			groups = append(groups, lineage(top, below)...)
			groups = append(groups, hiddenAncestors(top, filepath.Join(hostRoot, m.point))...)
		}
	}
	return groups, nil
}

// A mount shows the cgroups from root downward in the folder point.
type mount struct {
	root, point string
	// controllers is empty under v2.
	controllers []string
}

func parseMounts(mountinfo string) (mounts []mount) {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		place, filesystem := strings.Fields(before), strings.Fields(after)
		if len(place) < 5 || len(filesystem) < 3 {
			continue
		}
		m := mount{root: unescape(place[3]), point: unescape(place[4])}
		switch filesystem[0] {
		case "cgroup":
			m.controllers = strings.Split(filesystem[2], ",")
			mounts = append(mounts, m)
		case "cgroup2":
			mounts = append(mounts, m)
		}
	}
	return mounts
}

// holdsLimitsOf takes the controllers of a line of /proc/self/cgroup.
func (m mount) holdsLimitsOf(controllers string) bool {
	if controllers == "" {
		return m.controllers == nil
	}
	return slices.ContainsFunc(strings.Split(controllers, ","), func(c string) bool {
		return (c == "cpu" || c == "memory" || c == "blkio") && slices.Contains(m.controllers, c)
	})
}

// lineage returns the group at a relative path below top, and each one above it up to top.
func lineage(top, below string) (groups []group) {
	for ; below != "."; below = filepath.Dir(below) {
		groups = append(groups, group(filepath.Join(top, below)))
	}
	return append(groups, group(top))
}

// hiddenAncestors returns the groups above a container's topmost one, such as its pod's. A
// container is not told where its group is in the host's tree, so this searches for it.
func hiddenAncestors(ownTop, hostTop string) (groups []group) {
	const maxGroups = 20_000
	own, err := os.Stat(ownTop)
	if err != nil {
		return nil
	}
	hostTop, err = filepath.EvalSymlinks(hostTop)
	if err != nil {
		return nil
	}
	visited := 0
	_ = fs.WalkDir(os.DirFS(hostTop), ".", func(below string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil // groups come and go
		}
		if info, err := entry.Info(); err == nil && os.SameFile(info, own) {
			groups = lineage(hostTop, below)[1:]
		}
		visited++
		if groups != nil || visited >= maxGroups {
			return fs.SkipAll
		}
		return nil
	})
	return groups
}
