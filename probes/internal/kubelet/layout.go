// Package kubelet finds the kubelet's files, wherever a distribution keeps them.
package kubelet

import (
	"cmp"
	"slices"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/failed"
)

// A Layout says where one distribution keeps things. Lists are candidates, in order.
type Layout struct {
	Name string
	// Root is the kubelet's root folder.
	Root string
	// Configs are the kubelet's configuration file.
	Configs []string
	// RuntimeRoots are the container runtime's data folder.
	RuntimeRoots []string
	// ClientCerts and ServingCerts are the kubelet's certificates, where the distribution keeps
	// them outside of Root.
	ClientCerts, ServingCerts []string
	Runtime                   Runtime
	// Moved says that the distribution runs, but its folders were not found.
	Moved bool
	// Err is a read that failed while the distribution was looked for. The layout may then be the
	// wrong one, so a probe that finds no fault with it has not shown that the node is healthy.
	Err error

	// arguments are the files that may hold the kubelet's flags, and later ones override
	// earlier ones. Any may have drop-ins.
	arguments []string
	// marker is a path that exists only on this distribution.
	marker string
}

// Runtime says where a distribution keeps the container runtime's things, and
// what runs the kubelet. Lists are candidates, in order.
type Runtime struct {
	Sockets       []string
	CNIConfigDirs []string
	CNIBinDirs    []string
	// CNIDirsMoved says that the CNI's folders are known to be somewhere other than those above.
	CNIDirsMoved bool
	// KubeletUnits are systemd units. Several distributions embed the kubelet in their own.
	KubeletUnits []string
	// Units gives the systemd unit behind each socket that has one of its own.
	Units map[string]string
}

// Find returns the host's layout, and whether it may have a kubelet. A root that
// is not empty is the user's setting. It replaces the layout's own, and says that
// there is a kubelet, so that a typo or a missing mount cannot switch probes off.
func Find(h *host.Host, root string) (layout Layout, installed bool) {
	s := search{host: h}
	layout, running := s.layout()
	layout.Root, layout.Err = cmp.Or(root, layout.Root), s.err
	return layout, root != "" || running || s.err != nil || !h.Missing(layout.Root)
}

// A search looks for the distribution, and keeps the first read that fails.
type search struct {
	host *host.Host
	err  error
}

// layout prefers a distribution that has run in this boot to one that has only left its folders
// behind, and then one whose folders are found.
func (s *search) layout() (layout Layout, running bool) {
	var unlocated, idle []Layout
	for _, d := range distributions {
		running := slices.ContainsFunc(d.running, s.exists)
		if !running && !slices.ContainsFunc(d.installed, s.exists) {
			continue
		}
		layout, located := s.locate(d)
		switch {
		case running && located:
			return layout, true
		case located:
			idle = append(idle, layout)
		case running && (!d.sharesRuntime || slices.ContainsFunc(d.installed, s.exists)):
			layout.Moved, layout.Runtime.CNIDirsMoved = true, d.holdsCNI
			unlocated = append(unlocated, layout)
		}
	}
	return slices.Concat(unlocated, idle, []Layout{standard})[0], len(unlocated) > 0
}

// locate lays a distribution out in the folders that its flags name, or else in its usual ones.
func (s *search) locate(d distribution) (layout Layout, located bool) {
	flags, err := readFlags(s.host, d.arguments)
	s.note(err)
	named := folders{data: cmp.Or(lastValue(flags, dataDirFlag), d.dataDir), kubelet: lastValue(flags, kubeletRootFlag)}
	for _, where := range slices.Compact([]folders{named, {data: d.dataDir}}) {
		layout = d.layout(where)
		layout.arguments = d.arguments
		if s.exists(layout.marker) {
			return layout, true
		}
	}
	// Whoever moves the kubelet's root most often moves it to where CSI drivers expect it.
	layout.Root = defaultRoot
	return layout, false
}

func (s *search) exists(name string) bool {
	_, err := s.host.Stat(name)
	s.note(err)
	return err == nil
}

func (s *search) note(err error) { s.err = cmp.Or(s.err, failed.Read(err)) }
