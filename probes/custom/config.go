package custom

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"nodefit.io/nodefit/probes"
)

const (
	maxChecks = 64
	maxReason = 64
)

// Config is one custom probe: a single check, or several under All.
type Config struct {
	Check `yaml:",inline"`
	// All lists checks that share the probe's condition. The worst result wins.
	All []Check `yaml:"all,omitempty"`
}

// A Check is one test, of exactly one kind, and what to call its failure.
type Check struct {
	Reason   string          `yaml:"reason,omitempty"`
	Severity probes.Severity `yaml:"severity,omitempty"`
	Remedy   string          `yaml:"remedy,omitempty"`
	Action   probes.Action   `yaml:"action,omitempty"`

	HTTP    *httpSettings    `yaml:"http,omitempty"`
	TCP     *tcpSettings     `yaml:"tcp,omitempty"`
	GRPC    *grpcSettings    `yaml:"grpc,omitempty"`
	DNS     *dnsSettings     `yaml:"dns,omitempty"`
	File    *fileSettings    `yaml:"file,omitempty"`
	Systemd *systemdSettings `yaml:"systemd,omitempty"`
	Pod     *podSettings     `yaml:"pod,omitempty"`
	Log     *Log             `yaml:"log,omitempty"`
	Exec    *Exec            `yaml:"exec,omitempty"`
}

// A kind is the settings of one kind of check.
type kind interface {
	// reasons declares what the check reports. The first is its failure.
	reasons() []probes.Reason
	// build returns the check, which reports those reasons as the config names them.
	build(env probes.Env, reasons []*probes.Reason) probes.Probe
}

// kinds returns the settings that are present, and their keys.
func (c *Check) kinds() (kinds []kind, keys []string) {
	add := func(key string, k kind, present bool) {
		if present {
			kinds, keys = append(kinds, k), append(keys, key)
		}
	}
	add("http", c.HTTP, c.HTTP != nil)
	add("tcp", c.TCP, c.TCP != nil)
	add("grpc", c.GRPC, c.GRPC != nil)
	add("dns", c.DNS, c.DNS != nil)
	add("file", c.File, c.File != nil)
	add("systemd", c.Systemd, c.Systemd != nil)
	add("pod", c.Pod, c.Pod != nil)
	add("log", c.Log, c.Log != nil)
	add("exec", c.Exec, c.Exec != nil)
	return kinds, keys
}

// kind returns the settings of a valid check.
func (c *Check) kind() kind {
	kinds, _ := c.kinds()
	return kinds[0]
}

// reasons returns the reasons of the check's kind, in the user's words.
func (c *Check) reasons() []*probes.Reason {
	var reasons []*probes.Reason
	for i, r := range c.kind().reasons() {
		switch {
		case i == 0:
			r.Name, r.Severity = cmp.Or(c.Reason, r.Name), cmp.Or(c.Severity, r.Severity)
			r.Remedy, r.Action = cmp.Or(c.Remedy, r.Remedy), c.Action
			r.Action = r.ActionOrDefault()
		case r.Severity == probes.Warn:
			if c.Reason != "" {
				r.Name = c.Reason + "Warning"
			}
			r.Remedy = cmp.Or(c.Remedy, r.Remedy)
		}
		reasons = append(reasons, &r)
	}
	return reasons
}

func (c *Config) checks() []Check {
	if len(c.All) > 0 {
		return c.All
	}
	return []Check{c.Check}
}

// Reasons lists what a probe with this valid config reports, apart from the
// findings that a command prints.
func (c *Config) Reasons() []*probes.Reason {
	var all []*probes.Reason
	for _, check := range c.checks() {
		for _, r := range check.reasons() {
			if findReason(all, r.Name) == nil {
				all = append(all, r)
			}
		}
	}
	return all
}

// NamesOwnReasons reports whether a command may print reasons beyond those.
func (c *Config) NamesOwnReasons() bool {
	return slices.ContainsFunc(c.checks(), func(c Check) bool { return c.Exec != nil && c.Exec.Output == "json" })
}

func findReason(reasons []*probes.Reason, name string) *probes.Reason {
	if i := slices.IndexFunc(reasons, func(r *probes.Reason) bool { return r.Name == name }); i >= 0 {
		return reasons[i]
	}
	return nil
}

// Validate checks how the checks fit together. Each kind validates its own settings.
func (c *Config) Validate() error {
	switch {
	case len(c.All) == 0:
		return c.validate()
	case c.Check != Check{}:
		return probes.Invalid("all", "cannot go with a check, reason, severity, remedy or action beside it: move that into the list")
	case len(c.All) > maxChecks:
		return probes.Invalid("all", "holds %d checks, and %d is the most", len(c.All), maxChecks)
	}
	var seen []*probes.Reason
	for i, check := range c.All {
		if err := check.validate(); err != nil {
			return probes.Invalid("all", "check %d: %v", i+1, err)
		}
		r := check.reasons()[0]
		if other := findReason(seen, r.Name); other != nil && (other.Severity != r.Severity || other.Clears != r.Clears || other.Quiet != r.Quiet) {
			return probes.Invalid("all", "check %d: an earlier check has the reason %s with another severity or way to clear: give each its own reason", i+1, r.Name)
		}
		if other := findReason(seen, r.Name); other != nil && other.Action != r.Action {
			return probes.Invalid("all", "check %d: an earlier check has the reason %s with another action: give each its own reason", i+1, r.Name)
		}
		seen = append(seen, r)
	}
	return nil
}

func (c *Check) validate() error {
	switch _, keys := c.kinds(); {
	case len(keys) == 0:
		return errors.New("needs one of http, tcp, grpc, dns, file, systemd, pod, log and exec")
	case len(keys) > 1:
		return probes.Invalid(keys[1], "cannot go with %s: list several checks under all", keys[0])
	case c.Reason != "" && !isReason(c.Reason):
		return probes.Invalid("reason", "%q is not one CamelCase word of up to %d letters and digits", c.Reason, maxReason)
	}
	return nil
}

func isReason(name string) bool {
	const upper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return name != "" && len(name) <= maxReason && strings.Contains(upper, name[:1]) &&
		strings.Trim(name, upper+"abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

func validPattern(key, pattern string) error {
	if _, err := regexp.Compile(pattern); err != nil {
		return probes.Invalid(key, "%v", err)
	}
	return nil
}
