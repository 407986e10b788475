package nvme

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/blockdev"
	"nodefit.io/nodefit/probes/internal/source"
	"nodefit.io/nodefit/probes/internal/volume"
)

const (
	classDir = "/sys/class/nvme"
	// identityMaxAge bounds how long a change without a uevent, such as new
	// firmware or a resized namespace, goes unseen.
	identityMaxAge = 10 * time.Minute
)

// A controller is one entry of /sys/class/nvme.
type controller struct {
	name string
	identity
	state    string
	stateErr error
}

// identity is what rarely changes. What could not be read is empty.
type identity struct {
	model, serial, firmware string
	address                 string
	// port tells apart the controllers of one drive.
	port string
	// fabric and cloud mark volumes that come and go with pods.
	fabric, cloud bool
	bytes         uint64
	// namespaces are the names of its block devices, with spaces between them.
	namespaces string
	// err is from the first file that is there and could not be read.
	err error
}

// live is also true if the state cannot be read, so that the drive is still asked
// for its SMART page.
func (c controller) live() bool { return c.state == "live" || c.stateErr != nil }

// starting reports whether the controller is still being set up, and has no model yet.
func (c controller) starting() bool {
	return c.model == "" && (!c.live() && c.state != "dead" || errors.Is(c.stateErr, fs.ErrNotExist))
}

func (c controller) local() bool { return !c.fabric && !c.cloud && !c.starting() }

// String names the drive well enough to find it in the chassis.
func (c controller) String() string {
	details := slices.DeleteFunc([]string{c.model, c.serial, c.address}, func(s string) bool { return s == "" })
	if len(details) == 0 {
		return c.name
	}
	return c.name + " (" + strings.Join(details, ", ") + ")"
}

// isOtherPortOf reports whether two controllers are those of one dual-ported drive. Their ids
// must differ, because separate cheap or virtual drives may share a serial number.
func (c controller) isOtherPortOf(other controller) bool {
	return c.serial != "" && c.serial == other.serial && c.model == other.model && c.port != other.port
}

// part has no location: the agent takes that from the list of parts.
func (c controller) part() probes.Part {
	return probes.Part{Kind: probes.PartDrive, Serial: c.serial, Model: c.model, Firmware: c.firmware}
}

// A controllerLister lists controllers, caching their identities from check to check.
type controllerLister struct {
	host         *host.Host
	volumeModels []string
	// changed is set by a uevent.
	changed atomic.Bool
	known   map[string]identity
	readAt  time.Duration
}

func (l *controllerLister) controllers() ([]controller, error) {
	// A replay sends no uevents, and its files may be edited while the agent runs.
	if now := l.host.Uptime(); l.changed.Swap(false) || l.host.Replayed() || now-l.readAt > identityMaxAge {
		l.known, l.readAt = nil, now
	}
	names, err := l.host.Numbered(classDir, "nvme")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	controllers := make([]controller, 0, len(names))
	known := make(map[string]identity, len(names))
	for _, name := range names {
		id, cached := l.known[name]
		c := controller{name: name, identity: id}
		if !c.fabric && !c.cloud {
			// The state comes first: the kernel adds that file after those of the identity.
			c.state, c.stateErr = l.host.Text(path.Join(classDir, name, "state"))
		}
		if !cached {
			c.identity = l.identify(name)
		}
		if (!cached || c.stateErr != nil) && l.host.Missing(path.Join(classDir, name)) {
			continue // unplugged while it was being read
		}
		// Cache a local drive's identity only if it is live and has a size: namespaces appear a
		// moment after their controller, and a reset may activate new firmware.
		if c.err == nil && (c.fabric || c.cloud || c.live() && c.bytes > 0) {
			known[name] = c.identity
		}
		controllers = append(controllers, c)
	}
	l.known = known
	return controllers, nil
}

func (l *controllerLister) identify(name string) identity {
	dir := path.Join(classDir, name)
	h, release := l.host.Near(dir)
	defer release()
	var broken error
	text := func(file string) string {
		value, err := h.Text(path.Join(dir, file))
		broken = cmp.Or(broken, source.Broken(err))
		return value
	}
	if isFabric(text("transport")) {
		return identity{fabric: true}
	}
	model := text("model")
	if volume.IsCloud(model, l.volumeModels...) {
		return identity{model: model, cloud: true}
	}
	id := identity{
		model:    model,
		serial:   text("serial"),
		firmware: text("firmware_rev"),
		address:  text("address"),
		port:     text("cntlid"),
	}
	id.namespaces, id.bytes = namespaces(h, dir)
	id.err = broken
	return id
}

func isFabric(transport string) bool {
	return slices.Contains([]string{"tcp", "rdma", "fc", "loop"}, transport)
}

// namespaces lists and adds up a controller's namespaces: nvme0n1, or nvme0c0n1 with
// native multipath. There are none if any of them cannot be read.
func namespaces(h *host.Host, dir string) (names string, bytes uint64) {
	entries, _ := h.List(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry, "nvme") {
			continue
		}
		size, err := blockdev.Size(h, path.Join(dir, entry))
		if err != nil {
			return "", 0
		}
		names, bytes = names+" "+entry, bytes+size
	}
	return names, bytes
}
