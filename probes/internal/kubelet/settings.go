package kubelet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"nodefit.io/nodefit/probes/host"
)

// Settings is the part of the kubelet's configuration that probes use, and so
// all that a capture keeps of its files: the rest may hold credentials.
type Settings struct {
	Kind                         string            `yaml:"kind,omitempty"`
	TopologyManagerPolicy        string            `yaml:"topologyManagerPolicy,omitempty"`
	TopologyManagerPolicyOptions map[string]string `yaml:"topologyManagerPolicyOptions,omitempty"`
	MemoryManagerPolicy          string            `yaml:"memoryManagerPolicy,omitempty"`
	ReservedMemory               []Reservation     `yaml:"reservedMemory,omitempty"`
	ContainerRuntimeEndpoint     string            `yaml:"containerRuntimeEndpoint,omitempty"`
	HealthzBindAddress           string            `yaml:"healthzBindAddress,omitempty"`
	HealthzPort                  *int              `yaml:"healthzPort,omitempty"`
	ServerTLSBootstrap           bool              `yaml:"serverTLSBootstrap,omitempty"`
	PodLogsDir                   string            `yaml:"podLogsDir,omitempty"`
	CgroupRoot                   string            `yaml:"cgroupRoot,omitempty"`
}

// A Reservation is memory that the kubelet sets aside on one NUMA node.
type Reservation struct {
	NUMANode int `yaml:"numaNode"`
}

// Settings reads the configuration as the kubelet would: its file, then the
// drop-ins, then the flags. found is false if none of them is there.
func (l Layout) Settings(h *host.Host) (s Settings, found bool, err error) {
	for _, name := range l.Configs {
		var file Settings
		if err := file.merge(h, name); err != nil {
			return Settings{}, false, err
		}
		if file.Kind != "KubeletConfiguration" && file.TopologyManagerPolicy == "" {
			continue // not there, half written, or a kubeconfig
		}
		if err := file.mergeDropIns(h, name); err != nil {
			return Settings{}, false, err
		}
		s, found = file, true
		break
	}
	flags, err := readFlags(h, l.arguments)
	if err != nil {
		return Settings{}, false, err
	}
	s.mergeFlags(flags)
	return s, found || s.TopologyManagerPolicy != "", nil
}

// merge reads one file over s, if it exists.
func (s *Settings) merge(h *host.Host, name string) error {
	data, err := h.ReadRedacted(name, keepSettings)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if yaml.Unmarshal(data, s) != nil {
		return fmt.Errorf("%s is not a valid kubelet configuration", name)
	}
	return nil
}

func (s *Settings) mergeDropIns(h *host.Host, config string) error {
	dirs := []string{config + ".d", "/etc/kubernetes/kubelet.conf.d"}
	if dir := path.Dir(config); strings.HasSuffix(dir, ".d") {
		dirs = []string{dir}
	}
	if config == openShiftConfig {
		dirs = append(dirs, openShiftDropIns)
	}
	for _, dir := range slices.Compact(dirs) {
		files, err := listDropIns(h, dir, ".conf")
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := s.merge(h, file); err != nil {
				return err
			}
		}
	}
	return nil
}

func listDropIns(h *host.Host, dir, ext string) (files []string, err error) {
	names, err := h.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, name := range names {
		if path.Ext(name) == ext {
			files = append(files, path.Join(dir, name))
		}
	}
	return files, nil
}

// mergeFlags reads what readFlags returns.
func (s *Settings) mergeFlags(flags []string) {
	for _, flag := range flags {
		switch name, value, _ := strings.Cut(flag, "="); name {
		case policyFlag:
			s.TopologyManagerPolicy = cmp.Or(value, s.TopologyManagerPolicy)
		case runtimeFlag:
			s.ContainerRuntimeEndpoint = value
		case rotateFlag:
			s.ServerTLSBootstrap = value != "false"
		case cgroupFlag:
			s.CgroupRoot = value
		case addressFlag:
			s.HealthzBindAddress = value
		case portFlag:
			if port, err := strconv.Atoi(value); err == nil {
				s.HealthzPort = &port
			}
		case optionsFlag:
			s.TopologyManagerPolicyOptions = map[string]string{}
			for option := range strings.SplitSeq(value, ",") {
				key, value, _ := strings.Cut(option, "=")
				s.TopologyManagerPolicyOptions[key] = value
			}
		}
	}
}

// keepSettings reduces a configuration file to its Settings. An invalid file
// becomes a fixed invalid text, because a parse error could quote a credential.
func keepSettings(data []byte) []byte {
	var s Settings
	if yaml.Unmarshal(data, &s) == nil {
		if kept, err := yaml.Marshal(s); err == nil {
			return kept
		}
	}
	return []byte("invalid\n")
}
