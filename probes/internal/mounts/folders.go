package mounts

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/kubelet"
)

// lookupLimit bounds the wait for following the folders' symlinks, which hangs
// when a disk or a file server does.
const lookupLimit = 5 * time.Second

// KubeletFolder is the place of the kubelet's root folder in a Locator's list.
const KubeletFolder = 1

const usualKubeletRoot = "/var/lib/kubelet"

// ErrLookupHangs says that a filesystem on the way to a needed folder does not answer.
var ErrLookupHangs = errors.New("looking up the folders that the node needs hangs")

// A Folder is one that the node needs in order to run pods.
type Folder struct {
	// Name is the path as the distribution or the config gives it.
	Name string
	// Resolved is Name with symlinks followed, or Name if the folder does not exist.
	Resolved string
	// Exists is false for a folder that this node does not use, such as another
	// container runtime's, or that could not be looked up.
	Exists bool
	// Mount holds the folder, or would if it existed. It is zero if no mount does.
	Mount Mount
}

// A Locator finds the folders that the node needs and the mounts that hold them.
// Keep it from one check to the next: while one lookup hangs, it starts no other.
// Only one goroutine at a time may use it.
type Locator struct {
	Host *host.Host
	// KubeletRoot is the kubelet's root folder. Empty means the distribution's usual one.
	KubeletRoot string
	// Paths are further folders that the node needs.
	Paths []string

	lookup host.Call[[]Folder]
}

// Locate returns the root folder, the kubelet's, the container runtime's and
// then those of Paths.
//
// It also passes every mount to visit, unless that is nil, so that a caller need
// not read the table again. forPod says that the kubelet made the mount for a
// pod's volume.
func (l *Locator) Locate(ctx context.Context, visit func(m Mount, forPod bool)) ([]Folder, error) {
	folders, err := l.lookUpWithinLimit(ctx, l.lookUp)
	if err != nil {
		return nil, err
	}
	return withMounts(l.Host, folders, visit)
}

// Guess is Locate for a host on which its lookup hangs. It follows no symlink, and
// leaves out the folders that only a lookup can find.
func (l *Locator) Guess() ([]Folder, error) {
	var folders []Folder
	for _, name := range slices.Concat([]string{"/", cmp.Or(l.KubeletRoot, usualKubeletRoot)}, l.Paths) {
		folders = append(folders, Folder{Name: path.Clean(name), Resolved: path.Clean(name), Exists: name == "/"})
	}
	return withMounts(l.Host, folders, nil)
}

func withMounts(h *host.Host, folders []Folder, visit func(m Mount, forPod bool)) ([]Folder, error) {
	kubeletRoot := folders[KubeletFolder].Resolved
	pods, plugins := path.Join(kubeletRoot, "pods"), path.Join(kubeletRoot, "plugins")
	err := Scan(h, func(m Mount) {
		for i := range folders {
			if f := &folders[i]; m.hides(f.Mount, f.Resolved) {
				f.Mount = m
			}
		}
		if visit != nil {
			visit(m, within(m.Point, pods) || within(m.Point, plugins))
		}
	})
	if err != nil {
		return nil, err
	}
	return folders, nil
}

// hides reports whether m holds a folder in place of an earlier line of the table. The
// deepest mount holds the folder. Of two at the same point, the later hides the earlier.
func (m Mount) hides(earlier Mount, folder string) bool {
	return within(folder, m.Point) && len(m.Point) >= len(earlier.Point)
}

func (l *Locator) lookUpWithinLimit(ctx context.Context, lookUp func() []Folder) ([]Folder, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	folders, err := l.lookup.Do(ctx, func() ([]Folder, error) { return lookUp(), nil })
	if errors.Is(err, host.ErrHung) {
		return nil, ErrLookupHangs
	}
	return folders, err
}

// lookUp returns the folders without their mounts. It may hang.
func (l *Locator) lookUp() (folders []Folder) {
	layout, _ := kubelet.Find(l.Host, l.KubeletRoot)
	for _, name := range slices.Concat([]string{"/", layout.Root}, layout.RuntimeRoots, l.Paths) {
		f := Folder{Name: path.Clean(name), Resolved: path.Clean(name)}
		if resolved, err := l.Host.Resolve(f.Name); err == nil {
			f.Resolved, f.Exists = resolved, true
		}
		folders = append(folders, f)
	}
	return folders
}

// within reports whether name is the folder dir or lies under it.
func within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (dir == "/" || rest == "" || rest[0] == '/')
}
