// Package featurefiles publishes the labels that other tools write to files in
// node-feature-discovery's format. It has no condition.
package featurefiles

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/setting"
)

const (
	maxFileSize = 64 << 10 // node-feature-discovery's own limit
	maxFiles    = 128
	// maxLabels keeps a runaway writer from bloating the Node.
	maxLabels = 256
	// settleTime gives a writer that does not rename its file into place time to finish.
	settleTime = time.Second
)

// Config is the "labels.featureFiles" section of the config file.
type Config struct {
	// Enabled is off by default: whoever can write to Dir can then label the node.
	Enabled bool   `yaml:"enabled"`
	Dir     string `yaml:"dir"`
}

// SetDefaults sets the folder that vendors' tools write to.
func (c *Config) SetDefaults() { c.Dir = "/etc/kubernetes/node-feature-discovery/features.d" }

// Validate checks a Config that was read from the file.
func (c *Config) Validate() error { return setting.Paths("dir", c.Dir) }

var featureIgnored = &probes.Reason{
	Name:     "FeatureIgnored",
	Severity: probes.Info,
	Meaning:  "A feature file, or a line of one, is malformed, too large or names a reserved label.",
	Action:   probes.ActionNone,
	Remedy:   "Correct the tool that writes the file.",
}

// Reasons lists what the probe can report.
var Reasons = []*probes.Reason{featureIgnored}

type probe struct {
	host *host.Host
	dir  string
}

// New returns the reader of feature files. The caller must check Config.Enabled.
func New(env probes.Env, config Config) probes.Probe { return &probe{host: env.Host, dir: config.Dir} }

// filesWithLabels names the files that gave labels when they were last read.
var filesWithLabels = probes.Memory[[]string]{Key: "files", Lifetime: probes.Always}

// Check implements probes.Probe. A file that cannot be read could set or
// override any label, so the check then declares none, and they all stay as they are.
func (p *probe) Check(_ context.Context, req probes.Request) (res probes.Result, _ error) {
	names, err := p.host.List(p.dir)
	switch {
	case errors.Is(err, host.ErrNotRecorded):
		return res, nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return res, fmt.Errorf("the labels stay as they are: %w", err)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, ".") })
	if len(names) > maxFiles {
		res.Add(featureIgnored.On(p.dir, "only the first %d files are read", maxFiles))
		names = names[:maxFiles]
	}
	labels := map[string]string{}
	hadLabels := filesWithLabels.Recall(req)
	var haveLabels []string
	for _, name := range names {
		text, err := p.read(path.Join(p.dir, name))
		// A stray file that never gave a label must not hold up the others for ever.
		if _, unusable := errors.AsType[unusableError](err); unusable && !slices.Contains(hadLabels, name) {
			res.Add(featureIgnored.On(name, "%v", err))
			continue
		} else if err != nil {
			return res, fmt.Errorf("the labels stay as they are, since %s cannot be read: %w", name, err)
		}
		found, problem := parse(text, p.host.Now())
		maps.Copy(labels, found)
		if len(found) > 0 {
			haveLabels = append(haveLabels, name)
		}
		if problem != nil {
			res.Add(featureIgnored.On(name, "%v", problem))
		}
	}
	filesWithLabels.Store(&res, haveLabels)
	keys := slices.Sorted(maps.Keys(labels))
	if len(keys) > maxLabels {
		res.Add(featureIgnored.On(p.dir, "only the first %d labels are published", maxLabels))
		keys = keys[:maxLabels]
	}
	res.Declare("*", "")
	for _, key := range keys {
		res.Declare(key, labels[key])
	}
	return res, nil
}

// Watch implements probes.Watcher.
func (p *probe) Watch(ctx context.Context, wake func()) {
	settled := time.AfterFunc(settleTime, wake)
	defer settled.Stop()
	p.host.WatchFiles(ctx, func() { settled.Reset(settleTime) }, p.dir)
}
