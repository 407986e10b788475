package cni

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/cri"
	"nodefit.io/nodefit/probes/internal/failed"
	"nodefit.io/nodefit/probes/internal/kubelet"
)

// searchDirs are the folders to look in.
type searchDirs struct {
	configDirs, binDirs []string
	// Folders that neither the user nor the runtime named are guesses.
	configGuessed, binGuessed bool
	// moved says that the distribution's own folders are not where a guess would look.
	moved bool
}

func findSearchDirs(config Config, setup cri.Setup, usual kubelet.Runtime) (p searchDirs) {
	p.moved = usual.CNIDirsMoved
	switch {
	case config.ConfigDir != "":
		p.configDirs = []string{config.ConfigDir}
	case setup.CNIConfigDir != "":
		p.configDirs = []string{setup.CNIConfigDir}
	default:
		p.configDirs, p.configGuessed = usual.CNIConfigDirs, true
	}
	switch {
	case len(config.BinDirs) > 0:
		p.binDirs = config.BinDirs
	case len(setup.CNIBinDirs) > 0:
		p.binDirs = setup.CNIBinDirs
	default:
		p.binDirs, p.binGuessed = usual.CNIBinDirs, true
	}
	return p
}

// files are what the runtime would find on disk.
type files struct {
	searchDirs
	// configDir is the folder in use. network is zero if it holds no config.
	configDir string
	network   network
	configErr error

	broken []brokenProgram
	binErr error
}

type brokenProgram struct{ name, problem string }

func readFiles(h *host.Host, where searchDirs, setup cri.Setup) files {
	f := files{searchDirs: where}
	var candidates []string
	f.configDir, candidates, f.configErr = findConfigs(h, where.configDirs)
	// containerd takes the first file whatever it holds; CRI-O the first that it can use.
	if setup.Name != "cri-o" && len(candidates) > 1 {
		candidates = candidates[:1]
	}
	first := f
	for i, file := range candidates {
		f.network, f.configErr = readNetwork(h, file)
		if setup.RunsLoopback {
			f.network.addProgram("loopback")
		}
		f.broken, f.binErr = checkPrograms(h, f.network.programs, slices.Concat(where.binDirs, f.network.binDirs))
		if f.configErr != nil || f.network.invalid == nil && (len(f.broken) == 0 || f.binErr != nil) {
			return f
		}
		if i == 0 {
			first = f
		}
	}
	return first
}

// findConfigs returns the first folder that holds configs, or else the last that exists.
func findConfigs(h *host.Host, dirs []string) (dir string, configs []string, err error) {
	found := false
	for _, candidate := range dirs {
		configs, listErr := configFiles(h, candidate, ".conf", ".conflist", ".json")
		missing := errors.Is(listErr, fs.ErrNotExist)
		if len(configs) > 0 || listErr != nil && !missing {
			return candidate, configs, listErr
		}
		if !missing || !found {
			dir, err, found = candidate, listErr, !missing
		}
	}
	return dir, nil, err
}

// checkPrograms finds each program as libcni does, and never runs one. An error means that nodefit
// cannot see some folder, so programs listed as broken may be fine.
func checkPrograms(h *host.Host, programs, dirs []string) (broken []brokenProgram, err error) {
	for _, name := range programs {
		if problem, accessErr := checkProgram(h, name, dirs); problem != "" {
			broken, err = append(broken, brokenProgram{name, problem}), cmp.Or(failed.Read(accessErr), err, accessErr)
		}
	}
	if len(broken) > 0 && err == nil && !slices.ContainsFunc(dirs, h.Exists) {
		err = fmt.Errorf("%s: %w", strings.Join(dirs, ", "), fs.ErrNotExist)
	}
	return broken, err
}

func checkProgram(h *host.Host, name string, dirs []string) (problem string, err error) {
	if strings.Contains(name, "/") {
		return "a plugin's type cannot be a path", nil
	}
	for _, dir := range dirs {
		file := path.Join(dir, name)
		info, statErr := h.Stat(file)
		switch {
		case failed.Read(statErr) != nil:
			return statErr.Error(), statErr
		case errors.Is(statErr, fs.ErrPermission), statErr != nil && linksToMissingDir(h, file):
			err = statErr
		case statErr != nil || !info.Mode().IsRegular():
		case info.Size() == 0:
			return file + " is empty", nil
		case info.Mode()&0o111 == 0:
			return file + " is not executable", nil
		default:
			return "", nil
		}
	}
	return "it is not in " + strings.Join(dirs, ", "), err
}

// linksToMissingDir reports whether file is a symlink into a folder that is not there. On k3s and
// NixOS that is more likely a missing mount than a missing program.
func linksToMissingDir(h *host.Host, file string) bool {
	target, err := h.Readlink(file)
	if !path.IsAbs(target) {
		target = path.Join(path.Dir(file), target)
	}
	return err == nil && !h.Exists(path.Dir(target))
}
