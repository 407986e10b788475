package accept

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"nodefit.io/nodefit/cmd/nodefit-controller/internal/setting"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/nodejob"
	"nodefit.io/nodefit/internal/testoutput"
	"nodefit.io/nodefit/internal/window"
	"nodefit.io/nodefit/probes"
)

// maxTests keeps the record on each Node small.
const maxTests = 8

// Config is the section "acceptance" of the config file.
type Config struct {
	Enabled bool `yaml:"enabled"`
	// Selector is for the nodes that may be tested at all.
	Selector  setting.Selector      `yaml:"selector"`
	Tests     map[string]TestConfig `yaml:"tests"`
	MaxAtOnce nodeapi.Limit         `yaml:"maxAtOnce"`
	// JobTimeout is a Job's deadline, unless its file has one.
	JobTimeout time.Duration `yaml:"jobTimeout"`
	// Attempts is how often a test is tried that cannot be run, with a pause of RetryAfter.
	Attempts   int           `yaml:"attempts"`
	RetryAfter time.Duration `yaml:"retryAfter"`
	Peers      PeersConfig   `yaml:"peers"`
	Retest     RetestConfig  `yaml:"retest"`

	// templates has what ReadFiles has read, under the keys of Tests.
	templates map[string]*batchv1.Job
}

// TestConfig is one Job, and how to read its outcome.
type TestConfig struct {
	Job string `yaml:"job"`
	// Output is the format of its log. With none, the exit status decides.
	Output   testoutput.Format `yaml:"output"`
	Selector setting.Selector  `yaml:"selector"`
	// WarnOnly turns its failures into warnings, for a test that is new to the fleet.
	WarnOnly bool `yaml:"warnOnly"`
}

// PeersConfig says when a node is slow among those of its model.
type PeersConfig struct {
	// Min is how many peers a figure needs before it is judged.
	Min int `yaml:"min"`
	// WarnBelow and FailBelow are shares of the peers' median.
	WarnBelow Percent `yaml:"warnBelow"`
	FailBelow Percent `yaml:"failBelow"`
	// Labels must be equal too, beside the model of the machine and of the part.
	Labels []string `yaml:"labels"`
}

// RetestConfig says when idle nodes are tested again.
type RetestConfig struct {
	// Every of zero means never.
	Every   time.Duration `yaml:"every"`
	Windows window.Set    `yaml:"windows"`
}

// SetDefaults leaves the tests off.
func (c *Config) SetDefaults() {
	*c = Config{
		Selector:  setting.NotControlPlane(),
		MaxAtOnce: nodeapi.Limit{N: 10, Percent: true}, JobTimeout: 15 * time.Minute, Attempts: 3, RetryAfter: 30 * time.Second,
		Peers: PeersConfig{Min: 5, WarnBelow: 85, FailBelow: 70, Labels: []string{corev1.LabelInstanceTypeStable}},
	}
}

// Validate does not read the files: see ReadFiles.
func (c *Config) Validate() error {
	switch {
	case c.Enabled && len(c.Tests) == 0:
		return probes.Invalid("tests", "needs at least one test")
	case len(c.Tests) > maxTests:
		return probes.Invalid("tests", "has %d tests, and the limit is %d", len(c.Tests), maxTests)
	case c.MaxAtOnce.N < 1:
		return probes.Invalid("maxAtOnce", "must be 1 or more")
	case c.JobTimeout < time.Second:
		return probes.Invalid("jobTimeout", "must be 1s or more")
	case c.Attempts < 1 || c.Attempts > 10:
		return probes.Invalid("attempts", "must be from 1 to 10")
	case c.Peers.Min < 3:
		return probes.Invalid("peers.min", "must be 3 or more, since fewer have no spread to speak of")
	case c.Peers.FailBelow > c.Peers.WarnBelow:
		return probes.Invalid("peers.failBelow", "must not be more than warnBelow")
	case slices.ContainsFunc(c.Peers.Labels, func(key string) bool { return len(validation.IsQualifiedName(key)) > 0 }):
		return probes.Invalid("peers.labels", "must list keys of labels")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tests)) {
		switch {
		case len(validation.IsDNS1123Label(name)) > 0:
			return probes.Invalid("tests."+name, "a name is lower-case letters, digits and dashes")
		case c.Tests[name].Job == "":
			return probes.Invalid("tests."+name, "needs a job, which is the file with its manifest")
		}
	}
	return nil
}

// ReadFiles reads the Jobs. Paths that are not absolute start at folder.
func (c *Config) ReadFiles(folder string) (err error) {
	if !c.Enabled {
		return nil
	}
	c.templates = map[string]*batchv1.Job{}
	for name, test := range c.Tests {
		if c.templates[name], err = nodejob.ReadTemplate(setting.PathFrom(folder, test.Job)); err != nil {
			return fmt.Errorf("acceptance.tests.%s.job: %w", name, err)
		}
	}
	return nil
}

// NodeLabels lists the labels that are read from cached Nodes.
func (c Config) NodeLabels() []string {
	keys := c.Selector.Keys()
	for _, test := range c.Tests {
		keys = append(keys, test.Selector.Keys()...)
	}
	return keys
}

// testsFor returns the names of a node's tests, in order.
func (c Config) testsFor(node *corev1.Node) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Tests)) {
		if c.Selector.Matches(node) && c.Tests[name].Selector.Matches(node) {
			names = append(names, name)
		}
	}
	return names
}

// A Percent is from 0 to 100.
type Percent int

// UnmarshalText reads "85%".
func (p *Percent) UnmarshalText(text []byte) error {
	digits, found := strings.CutSuffix(string(text), "%")
	n, err := strconv.Atoi(strings.TrimSpace(digits))
	if !found || err != nil || n < 0 || n > 100 {
		return fmt.Errorf("%.40q is not a whole percentage from 0%% to 100%%", text)
	}
	*p = Percent(n)
	return nil
}

func (p Percent) of(value float64) float64 { return value * float64(p) / 100 }
