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
}

// A Reservation is memory that the kubelet sets aside on one NUMA node.
type Reservation struct {
	NUMANode int `yaml:"numaNode"`
}

const (
	policyFlag  = "--topology-manager-policy"
	optionsFlag = "--topology-manager-policy-options"
	runtimeFlag = "--container-runtime-endpoint"
	addressFlag = "--healthz-bind-address"
	portFlag    = "--healthz-port"
	rotateFlag  = "--rotate-server-certificates"
)

var keptFlags = []string{policyFlag, optionsFlag, runtimeFlag, addressFlag, portFlag, rotateFlag}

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
	for _, name := range l.arguments {
		if err := s.mergeArguments(h, name); err != nil {
			return Settings{}, false, err
		}
	}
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

// mergeArguments reads the flags in a file, and in the drop-ins of a unit or of k3s's config.
func (s *Settings) mergeArguments(h *host.Host, name string) error {
	files := []string{name}
	if ext, ok := map[string]string{".service": ".conf", ".yaml": ".yaml"}[path.Ext(name)]; ok {
		dropIns, err := listDropIns(h, name+".d", ext)
		if err != nil {
			return err
		}
		files = append(files, dropIns...)
	}
	for _, file := range files {
		data, err := h.ReadRedacted(file, keepFlags)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.mergeFlags(string(data))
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

// mergeFlags reads what keepFlags returns.
func (s *Settings) mergeFlags(flags string) {
	for flag := range strings.FieldsSeq(flags) {
		switch name, value, _ := strings.Cut(flag, "="); name {
		case policyFlag:
			s.TopologyManagerPolicy = cmp.Or(value, s.TopologyManagerPolicy)
		case runtimeFlag:
			s.ContainerRuntimeEndpoint = value
		case rotateFlag:
			s.ServerTLSBootstrap = value != "false"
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

// keepFlags reduces a file of arguments, a unit or shell variables that hold them,
// to the flags that Settings covers, as "--name=value" lines.
func keepFlags(data []byte) []byte {
	unquote := strings.NewReplacer(`=--`, " --", `kubelet-arg=`, " ", `\x20`, " ", `\`, " ", `"`, " ", `'`, " ")
	var kept []byte
	for line := range strings.Lines(string(data)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(unquote.Replace(line))
		for i, word := range words {
			name, value, _ := strings.Cut(word, "=")
			if value != "" && strings.HasPrefix("--"+name, policyFlag) { // k3s's kubelet-arg has no dashes
				name = "--" + name
			}
			if !slices.Contains(keptFlags, name) {
				continue
			}
			if value == "" && name != rotateFlag && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
				value = words[i+1]
			}
			if !strings.Contains(value, "$") { // a variable, which is set elsewhere
				kept = fmt.Appendf(kept, "%s=%s\n", name, value)
			}
		}
	}
	return kept
}
