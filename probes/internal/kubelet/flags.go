package kubelet

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes/host"
)

// The kubelet's flags.
const (
	policyFlag  = "--topology-manager-policy"
	optionsFlag = "--topology-manager-policy-options"
	runtimeFlag = "--container-runtime-endpoint"
	addressFlag = "--healthz-bind-address"
	portFlag    = "--healthz-port"
	rotateFlag  = "--rotate-server-certificates"
	cgroupFlag  = "--cgroup-root"
)

// The distributions' flags.
const (
	dataDirFlag     = "--data-dir"
	kubeletRootFlag = "--kubelet-root-dir"
)

var keptFlags = []string{policyFlag, optionsFlag, runtimeFlag, addressFlag, portFlag, rotateFlag, cgroupFlag, dataDirFlag, kubeletRootFlag}

// dataDirSpellings are k3s's other ways to give that flag: the short form, the key in its config file, and the variable.
var dataDirSpellings = []string{"-d", "data-dir:", "K3S_DATA_DIR"}

// readFlags returns the kept flags in those of the files that exist, each as "--name=value". It
// includes the drop-ins of a unit or of k3s's config.
func readFlags(h *host.Host, names []string) (flags []string, err error) {
	for _, name := range names {
		files := []string{name}
		if ext, ok := map[string]string{".service": ".conf", ".yaml": ".yaml"}[path.Ext(name)]; ok {
			dropIns, err := listDropIns(h, name+".d", ext)
			if err != nil {
				return nil, err
			}
			files = append(files, dropIns...)
		}
		for _, file := range files {
			data, err := h.ReadRedacted(file, keepFlags)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			flags = append(flags, strings.Fields(string(data))...)
		}
	}
	return flags, nil
}

func lastValue(flags []string, name string) string {
	for _, flag := range slices.Backward(flags) {
		if value, ok := strings.CutPrefix(flag, name+"="); ok {
			return value
		}
	}
	return ""
}

// keepFlags reduces a file of arguments, a unit or shell variables that hold them,
// to the kept flags, as "--name=value" lines.
func keepFlags(data []byte) []byte {
	words := splitWords(string(data))
	var kept []byte
	for i, word := range words {
		name, value, _ := strings.Cut(word, "=")
		switch {
		case slices.Contains(dataDirSpellings, name):
			name = dataDirFlag
		case value != "" && strings.HasPrefix("--"+name, policyFlag): // k3s's kubelet-arg has no dashes
			name = "--" + name
		}
		if !slices.Contains(keptFlags, name) {
			continue
		}
		if value == "" && name != rotateFlag && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			value = words[i+1]
		}
		isVariable := strings.Contains(value, "$") // which is set elsewhere
		needsPath := name == dataDirFlag || name == kubeletRootFlag
		if !isVariable && (!needsPath || path.IsAbs(value)) {
			kept = fmt.Appendf(kept, "%s=%s\n", name, value)
		}
	}
	return kept
}

var unquote = strings.NewReplacer(`=--`, " --", `kubelet-arg=`, " ", `\x20`, " ", `\`, " ", `"`, " ", `'`, " ", "\ufeff", " ")

// splitWords drops comments and quotes. It joins a line that ends in a backslash to the next,
// because k3s's installer writes a flag and its value on two lines. After any other line it puts
// the word "-", which no flag takes for its value.
func splitWords(text string) (words []string) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		words = append(words, strings.Fields(unquote.Replace(line))...)
		if !strings.HasSuffix(strings.TrimSpace(line), `\`) {
			words = append(words, "-")
		}
	}
	return words
}
