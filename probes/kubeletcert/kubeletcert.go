// Package kubeletcert judges the kubelet's client and serving certificates by
// how much of their life is left.
package kubeletcert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/kubelet"
	"nodefit.io/nodefit/probes/internal/setting"
)

// Config is the probe's settings.
type Config struct {
	// KubeletRoot is the kubelet's --root-dir, where it is not the distribution's own.
	KubeletRoot string `yaml:"kubeletRoot"`
	// Client and Serving name certificate files that must exist, in place of a search.
	Client  string `yaml:"client"`
	Serving string `yaml:"serving"`
	// WarnBefore is for certificates that the kubelet does not rotate.
	WarnBefore time.Duration `yaml:"warnBefore"`
	// FailBefore is shortened for a rotating certificate with a short life.
	FailBefore time.Duration `yaml:"failBefore"`
}

// SetDefaults warns a month ahead and fails a day ahead.
func (c *Config) SetDefaults() {
	c.WarnBefore, c.FailBefore = 30*24*time.Hour, 24*time.Hour
}

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	if c.WarnBefore < 0 {
		return probes.Invalid("warnBefore", "must not be negative")
	}
	if c.FailBefore < 0 {
		return probes.Invalid("failBefore", "must not be negative")
	}
	return cmp.Or(
		setting.OptionalPath("kubeletRoot", c.KubeletRoot),
		setting.OptionalPath("client", c.Client),
		setting.OptionalPath("serving", c.Serving),
	)
}

type probe struct {
	config Config
	host   *host.Host
}

// New returns the probe.
func New(env probes.Env, config Config) probes.Probe {
	return &probe{config: config, host: env.Host}
}

func (p *probe) Check(_ context.Context, req probes.Request) (probes.Result, error) {
	var res probes.Result
	var present []string
	layout, _ := kubelet.Find(p.host, p.config.KubeletRoot)
	errs := []error{layout.Err}
	for _, r := range roles(layout, p.config) {
		cert, found, err := r.find(p.host)
		if found && cert.overdue(p.host.Now()) {
			cert.unused, err = r.rotationOff(p.host, layout)
		}
		if found {
			cert.judge(&res, r.name, p.config, p.host.Now())
		}
		if found || err != nil {
			present, errs = append(present, r.name), append(errs, err)
		}
	}
	for _, name := range res.Track(req.Known, "certificates", present) {
		res.Add(certMissing.On(name, "the kubelet's %s certificate is gone", name))
	}
	if root := p.config.KubeletRoot; len(present) == 0 && root != "" && p.host.Missing(root) {
		return res, fmt.Errorf("kubeletRoot is %s, which does not exist or is not mounted", root)
	}
	res.Absent = len(present) == 0 && len(res.Findings) == 0 && layout.Err == nil
	return res, errors.Join(errs...)
}

// Watch wakes the probe as soon as a certificate is renewed. It watches folders, since the kubelet
// rotates by replacing a symlink.
func (p *probe) Watch(ctx context.Context, wake func()) {
	var folders []string
	layout, _ := kubelet.Find(p.host, p.config.KubeletRoot)
	for _, r := range roles(layout, p.config) {
		for _, file := range r.files {
			folders = append(folders, path.Dir(file))
		}
	}
	slices.Sort(folders)
	p.host.WatchFiles(ctx, wake, slices.Compact(folders)...)
}
