package cni

import (
	"cmp"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/cri"
	"nodefit.io/nodefit/probes/internal/dial"
	"nodefit.io/nodefit/probes/internal/setting"
)

// Config holds the probe's settings. A path that is left empty is asked of the
// container runtime, or else found by distribution.
type Config struct {
	// KubeletRoot is the kubelet's root folder.
	KubeletRoot string `yaml:"kubeletRoot"`
	// RuntimeSocket is the container runtime's CRI socket.
	RuntimeSocket string `yaml:"runtimeSocket"`
	// ConfigDir holds the network configs, and BinDirs the plugins.
	ConfigDir string   `yaml:"configDir"`
	BinDirs   []string `yaml:"binDirs"`
	// Agents adds to the built-in table, by plugin type. An entry replaces the
	// built-in one, so an empty one switches that off.
	Agents map[string]agentSettings `yaml:"agents"`
}

// agentSettings say how to tell that the daemon behind a plugin is up. At most one
// of HTTP, GRPC, Connect and File is set.
type agentSettings struct {
	// HTTP is the URL of a health endpoint.
	HTTP string `yaml:"http"`
	// GRPC is the address of a gRPC health service: host:port or a socket's path.
	GRPC string `yaml:"grpc"`
	// Connect is an address that must accept a connection.
	Connect string `yaml:"connect"`
	// File is a file that the daemon writes once it is ready.
	File string `yaml:"file"`
	// DaemonSets are the names that the daemon's DaemonSet may have. Its pod
	// decides when there is no endpoint to ask.
	DaemonSets []string `yaml:"daemonSets"`
}

// endpoint returns the one of HTTP, GRPC, Connect and File that is set, if any.
func (a *agentSettings) endpoint() string { return cmp.Or(a.HTTP, a.GRPC, a.Connect, a.File) }

// Validate checks the settings.
func (c *Config) Validate() error {
	if err := cri.ValidateSocket(c.RuntimeSocket); err != nil {
		return probes.Invalid("runtimeSocket", "%v", err)
	}
	return cmp.Or(
		setting.OptionalPath("kubeletRoot", c.KubeletRoot),
		setting.OptionalPath("configDir", c.ConfigDir),
		setting.Paths("binDirs", c.BinDirs...),
	)
}

// Validate checks one agent's settings.
func (a *agentSettings) Validate() error {
	var chosen string
	for _, way := range []struct {
		key, value string
		err        error
	}{
		{"http", a.HTTP, dial.ValidateURL(a.HTTP)},
		{"grpc", a.GRPC, dial.Validate(a.GRPC)},
		{"connect", a.Connect, dial.Validate(a.Connect)},
		{"file", a.File, nil},
	} {
		switch {
		case way.value == "":
			continue
		case chosen != "":
			return probes.Invalid(way.key, "cannot be set together with %s", chosen)
		case way.err != nil:
			return probes.Invalid(way.key, "%v", way.err)
		}
		chosen = way.key
	}
	return setting.OptionalPath("file", a.File)
}
