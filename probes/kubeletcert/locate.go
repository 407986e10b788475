package kubeletcert

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/failed"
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

func roles(layout kubelet.Layout, config Config) []role {
	pki := path.Join(layout.Root, "pki")
	client := role{name: "client", files: []string{pki + "/kubelet-client-current.pem"}, fallback: pki + "/kubelet-client.crt"}
	serving := role{name: "serving", files: []string{pki + "/kubelet-server-current.pem"}, fallback: pki + "/kubelet.crt"}
	if layout.Moved && len(layout.ClientCerts) > 0 {
		// Its certificates were not found, and any in the usual place are from an earlier set-up.
		client, serving = role{name: client.name}, role{name: serving.name}
	}
	client.files = append(client.files, layout.ClientCerts...)
	serving.files = append(serving.files, layout.ServingCerts...)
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
// certificate, which leaves the last one that it requested on disk. If a read fails, it may have.
func (r role) rotationOff(h *host.Host, layout kubelet.Layout) (bool, error) {
	if r.name != "serving" || r.required || !h.Exists(r.fallback) {
		return false, nil
	}
	settings, found, err := layout.Settings(h)
	if failed.Read(err) != nil {
		return true, err
	}
	return found && !settings.ServerTLSBootstrap, nil
}

// isLink reports whether file is a symlink. A symlink whose target is missing is an error, while no
// file at all is not.
func isLink(h *host.Host, file string) bool {
	_, err := h.Readlink(file)
	return err == nil
}
