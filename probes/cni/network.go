package cni

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"

	"nodefit.io/nodefit/internal/jsonerr"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/failed"
)

const (
	maxConfigs = 32
	// maxReferences stops a Multus config that names itself.
	maxReferences = 4
)

// A network is one config file.
type network struct {
	file string
	// invalid says why the runtime would refuse the file.
	invalid error
	// chain lists the plugins' types in order, with those that a wrapper calls.
	chain []string
	// programs are what the chain runs, and binDirs where else a wrapper looks for them.
	programs, binDirs []string
	// sockets are where the config says that plugins' daemons listen, by the plugin's type.
	sockets map[string]string
	// references counts the other files that wrappers named, and partial says
	// that one of them could not be read.
	references int
	partial    bool
	// referenceErr is a read of such a file that failed.
	referenceErr error
}

// pluginConf is a plugin's config, or a list of them, as a wrapper embeds either.
type pluginConf struct {
	Type string
	IPAM struct{ Type string }

	Plugins         []pluginConf
	Delegate        struct{ Type string } // Flannel
	Delegates       []pluginConf          // Multus
	ClusterNetwork  string                // Multus
	BinDir          string                // Multus
	DaemonSocketDir string                // Multus
}

// configFiles lists a folder's files with one of the extensions, in the order that runtimes use.
func configFiles(h *host.Host, dir string, extensions ...string) (files []string, err error) {
	names, err := h.List(dir)
	for _, name := range names {
		if !slices.Contains(extensions, path.Ext(name)) || len(files) == maxConfigs {
			continue
		}
		file := path.Join(dir, name)
		if info, err := h.Stat(file); err != nil || !info.IsDir() {
			files = append(files, file)
		}
	}
	return files, err
}

// readNetwork returns an error if the agent cannot read the file, which says
// nothing about whether the runtime can.
func readNetwork(h *host.Host, file string) (network, error) {
	n := network{file: file}
	err := n.load(h, file)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return n, err
	}
	n.invalid = err
	return n, nil
}

func (n *network) load(h *host.Host, file string) error {
	list, err := readList(h, file)
	if err != nil {
		return err
	}
	if !list.LoadOnlyInlinedPlugins {
		// Since CNI 1.1, a folder named after the network holds more of its plugins.
		more, err := configFiles(h, path.Join(path.Dir(file), list.Name), ".conf")
		if failed.Read(err) != nil {
			return err
		}
		for _, file := range more {
			single, err := readList(h, file)
			if err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			list.Plugins = append(list.Plugins, single.Plugins...)
		}
	}
	if len(list.Plugins) == 0 {
		return errors.New("it names no plugin")
	}
	for _, plugin := range list.Plugins {
		var conf pluginConf
		// libcni has checked the keys that the CNI specification defines. A plugin may use one of
		// pluginConf's other keys for a value of another type. Unmarshal skips such a value, so its
		// error is ignored.
		_ = json.Unmarshal(plugin.Bytes, &conf)
		n.add(h, conf)
	}
	return nil
}

func readList(h *host.Host, file string) (*libcni.NetworkConfigList, error) {
	data, err := h.ReadRedacted(file, redact)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("line %d is not valid JSON", errorLine(data, err))
	}
	if path.Ext(file) == ".conflist" {
		list, err := libcni.NetworkConfFromBytes(data)
		return list, jsonerr.Reword(err)
	}
	plugin, err := libcni.NetworkPluginConfFromBytes(data)
	if err != nil {
		return nil, jsonerr.Reword(err)
	}
	return &libcni.NetworkConfigList{Plugins: []*libcni.PluginConfig{plugin}, LoadOnlyInlinedPlugins: true}, nil
}

func (n *network) add(h *host.Host, conf pluginConf) {
	t := plugins[conf.Type]
	if conf.Type != "" {
		n.chain = append(n.chain, conf.Type)
	}
	n.addProgram(conf.Type)
	if conf.Type == "multus-shim" && path.IsAbs(conf.DaemonSocketDir) {
		n.sockets = map[string]string{conf.Type: path.Join(conf.DaemonSocketDir, multusSocket)}
	}
	if t.delegate != "" {
		n.addProgram(cmp.Or(conf.Delegate.Type, t.delegate))
	}
	if t.runsIPAM {
		n.addProgram(cmp.Or(conf.IPAM.Type, t.ipam))
	}
	if conf.Type != "" && !t.wraps {
		return
	}
	if path.IsAbs(conf.BinDir) {
		n.binDirs = append(n.binDirs, conf.BinDir)
	}
	for _, inner := range slices.Concat(conf.Plugins, conf.Delegates) {
		n.add(h, inner)
	}
	// The path is as Multus's pod sees it. If the file cannot be loaded from here, the network is
	// only partly known, which is not a fault.
	if file := strings.TrimPrefix(conf.ClusterNetwork, "/host"); path.IsAbs(file) {
		n.references++
		if n.references > maxReferences {
			n.partial = true
		} else if err := n.load(h, file); err != nil {
			n.partial, n.referenceErr = true, failed.Read(err)
		}
	}
}

func (n *network) addProgram(program string) {
	if program != "" && !slices.Contains(n.programs, program) {
		n.programs = append(n.programs, program)
	}
}

// product names the CNI product, by the first plugin that is not a wrapper such as Multus, or by
// the wrapper if there is no other. It is empty for a network that has only loopback.
func (n *network) product() string {
	var wrapper string
	for _, plugin := range n.chain {
		switch t := plugins[plugin]; {
		case t.wraps:
			wrapper = cmp.Or(t.product, plugin)
		case plugin != "loopback":
			return cmp.Or(t.product, plugin)
		}
	}
	return wrapper
}
