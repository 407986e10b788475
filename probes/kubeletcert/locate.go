package kubeletcert

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/kubelet"
)

// A role is one use of a certificate, and the files that may hold it.
type role struct {
	name  string
	files []string
	// fallback is in use only if none of the files exists.
	fallback string
	// required says that the config named the file.
	required bool
}

func roles(h *host.Host, config Config) []role {
	layout, _ := kubelet.Find(h, config.KubeletRoot)
	pki := path.Join(layout.Root, "pki")
	client := role{name: "client", files: []string{pki + "/kubelet-client-current.pem"}, fallback: pki + "/kubelet-client.crt"}
	serving := role{name: "serving", files: []string{pki + "/kubelet-server-current.pem"}, fallback: pki + "/kubelet.crt"}
	switch layout.Name {
	case "k3s", "rke2":
		agent := path.Join("/var/lib/rancher", layout.Name, "agent")
		client.files = append(client.files, agent+"/client-kubelet.crt")
		serving.files = append(serving.files, agent+"/serving-kubelet.crt")
	case "microk8s":
		const forBoth = "/var/snap/microk8s/current/certs/kubelet.crt"
		client.files, serving.files = append(client.files, forBoth), append(serving.files, forBoth)
	default:
		serving.files = append(serving.files, "/etc/kubernetes/certs/kubeletserver.crt") // AKS
	}
	return []role{client.withConfiguredFile(config.Client), serving.withConfiguredFile(config.Serving)}
}

// withConfiguredFile replaces the search with the file that the config names, if it names one.
func (r role) withConfiguredFile(file string) role {
	if file == "" {
		return r
	}
	return role{name: r.name, files: []string{file}, required: true}
}

// find returns the certificate in use. Of several, that is the one issued
// last: the others were left by an earlier set-up.
func (r role) find(h *host.Host) (newest certificate, found bool, err error) {
	for _, file := range r.files {
		cert, err := readCertificate(h, file)
		switch {
		case errors.Is(err, fs.ErrNotExist) && !r.required && !isLink(h, file):
		case err != nil:
			return certificate{}, false, fmt.Errorf("%s certificate: %w", r.name, err)
		case !found || cert.notBefore.After(newest.notBefore):
			newest, found = cert, true
		}
	}
	if !found && r.fallback != "" {
		return role{name: r.name, files: []string{r.fallback}}.find(h)
	}
	return newest, found, nil
}

// rotationOff reports whether the kubelet has gone back to its own serving
// certificate, which leaves the last one that it requested on disk.
func (r role) rotationOff(h *host.Host, config Config) bool {
	if r.name != "serving" || r.required || !h.Exists(r.fallback) {
		return false
	}
	layout, _ := kubelet.Find(h, config.KubeletRoot)
	settings, found, _ := layout.Settings(h)
	return found && !settings.ServerTLSBootstrap
}

// isLink reports whether file is a symlink. A symlink whose target is missing is an error, while no
// file at all is not.
func isLink(h *host.Host, file string) bool {
	_, err := h.Readlink(file)
	return err == nil
}
