package repair

import (
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/setting"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/nodejob"
	"nodefit.io/nodefit/internal/window"
	"nodefit.io/nodefit/probes"
)

// Config is the section "repair" of the config file.
type Config struct {
	Enabled bool         `yaml:"enabled"`
	Mode    nodeapi.Mode `yaml:"mode"`
	// Selector is a label selector for the nodes that may be repaired.
	Selector setting.Selector `yaml:"selector"`
	// After is how long a gate must have been closed.
	After   time.Duration `yaml:"after"`
	Windows window.Set    `yaml:"windows"`

	MaxUnavailable nodeapi.Limit `yaml:"maxUnavailable"`
	Pools          PoolConfig    `yaml:"pools"`
	Stop           StopConfig    `yaml:"stop"`
	// Remember is how long an attempt counts, toward the next step and toward MaxAttempts.
	Remember    time.Duration `yaml:"remember"`
	MaxAttempts int           `yaml:"maxAttempts"`

	Drain DrainConfig `yaml:"drain"`
	// Jobs has the file of each Job, under an action or under "probe/action".
	Jobs           map[string]string `yaml:"jobs"`
	JobTimeout     time.Duration     `yaml:"jobTimeout"`
	ReleaseTimeout time.Duration     `yaml:"releaseTimeout"`
	Patience       time.Duration     `yaml:"patience"`
	Webhook        WebhookConfig     `yaml:"webhook"`

	// templates has what ReadFiles has read, under the keys of Jobs.
	templates map[string]*batchv1.Job
}

// PoolConfig limits the nodes of one pool that are out of service.
type PoolConfig struct {
	Label          string        `yaml:"label"`
	MaxUnavailable nodeapi.Limit `yaml:"maxUnavailable"`
}

// StopConfig says when no new repair starts.
type StopConfig struct {
	// Failures is a number of nodes that repairs have not mended.
	Failures int `yaml:"failures"`
	// Alike is a number of nodes with one reason. A percentage is never less than minAlike.
	Alike nodeapi.Limit `yaml:"alike"`
}

// DrainConfig has the meanings of the flags of "kubectl nodefit maintain".
type DrainConfig struct {
	Timeout            time.Duration `yaml:"timeout"`
	WaitForJobs        time.Duration `yaml:"waitForJobs"`
	Force              bool          `yaml:"force"`
	DeleteEmptyDirData bool          `yaml:"deleteEmptyDirData"`
	RequireRoom        bool          `yaml:"requireRoom"`
}

// SetDefaults leaves repairs off, and in observe mode once they are on.
func (c *Config) SetDefaults() {
	*c = Config{
		Mode: nodeapi.Observe, Selector: setting.NotControlPlane(), After: 5 * time.Minute,
		MaxUnavailable: percent(5), Pools: PoolConfig{MaxUnavailable: percent(20)}, Stop: StopConfig{Failures: 3, Alike: percent(10)},
		Remember: 24 * time.Hour, MaxAttempts: 3,
		Drain: DrainConfig{Timeout: time.Hour}, JobTimeout: 15 * time.Minute, ReleaseTimeout: 30 * time.Minute, Patience: 5 * time.Minute,
	}
}

func percent(n int) nodeapi.Limit { return nodeapi.Limit{N: n, Percent: true} }

// Validate does not read the files: see ReadFiles.
func (c *Config) Validate() error {
	c.Mode = nodeapi.Mode(strings.ToLower(string(c.Mode)))
	switch {
	case c.Mode != nodeapi.Observe && c.Mode != nodeapi.Enforce:
		return probes.Invalid("mode", "must be observe or enforce")
	case c.Pools.Label != "" && len(validation.IsQualifiedName(c.Pools.Label)) > 0:
		return probes.Invalid("pools.label", "is not the key of a label")
	case c.MaxAttempts < 1 || c.MaxAttempts > 20:
		return probes.Invalid("maxAttempts", "must be from 1 to 20")
	case c.Stop.Failures < 1:
		return probes.Invalid("stop.failures", "must be 1 or more")
	case c.Stop.Alike.N < 1, !c.Stop.Alike.Percent && c.Stop.Alike.N < 2:
		return probes.Invalid("stop.alike", "must be a percentage, or 2 or more")
	}
	for key, length := range map[string]time.Duration{
		"remember": c.Remember, "drain.timeout": c.Drain.Timeout, "jobTimeout": c.JobTimeout, "releaseTimeout": c.ReleaseTimeout,
	} {
		if length < time.Second {
			return probes.Invalid(key, "must be 1s or more")
		}
	}
	for key := range c.Jobs {
		if action := key[strings.Index(key, "/")+1:]; !slices.Contains([]string{reset, reboot, replace}, action) {
			return probes.Invalid("jobs."+key, "must be reset, reboot or replace, or one of those after a probe, as in gpu/reset")
		}
	}
	return nil
}

// ReadFiles reads the Jobs, and sees that the webhook's files can be read. Paths that are not absolute start at folder.
func (c *Config) ReadFiles(folder string) (err error) {
	if !c.Enabled {
		return nil
	}
	c.templates = map[string]*batchv1.Job{}
	for key, path := range c.Jobs {
		if c.templates[key], err = nodejob.ReadTemplate(setting.PathFrom(folder, path)); err != nil {
			return fmt.Errorf("repair.jobs.%s: %w", key, err)
		}
	}
	c.Webhook.URLFile, c.Webhook.TokenFile = setting.PathFrom(folder, c.Webhook.URLFile), setting.PathFrom(folder, c.Webhook.TokenFile)
	if c.Webhook.isSet() {
		if _, _, err := c.Webhook.read(); err != nil {
			return fmt.Errorf("repair.webhook: %w", err)
		}
	}
	return nil
}

// NodeLabels lists the labels that repairs read from cached Nodes.
func (c Config) NodeLabels() []string {
	return append(c.Selector.Keys(), c.Pools.Label)
}

// template returns nil if there is no Job for an action.
func (c Config) template(probe, action string) *batchv1.Job {
	if own := c.templates[probe+"/"+action]; own != nil {
		return own
	}
	return c.templates[action]
}
