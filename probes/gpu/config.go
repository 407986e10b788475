package gpu

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/setting"
)

// Config holds the probe's settings.
type Config struct {
	Expect struct {
		// Count is the fewest GPUs that the node may have. Zero expects none.
		Count int `yaml:"count"`
	} `yaml:"expect"`
	// LinkGrace is how long after boot, or after planned work, NVLinks may still be training.
	LinkGrace time.Duration `yaml:"linkGrace"`
	// SharedFabric says so for a Fabric Manager whose own settings cannot be found.
	SharedFabric bool `yaml:"sharedFabric"`
	Wear         Wear `yaml:"wear"`
	// Repeats gives Xid codes another limit than the default.
	Repeats map[int]probes.Rate `yaml:"repeats"`
	// Xids and SXids give codes another class than the tables do.
	Xids  map[int]class `yaml:"xids"`
	SXids map[int]class `yaml:"sxids"`
	NVML  struct {
		Timeout time.Duration `yaml:"timeout"`
		// Helper and Library choose code that runs as root, so they need Env.AllowExec.
		Helper  string `yaml:"helper"`
		Library string `yaml:"library"`
	} `yaml:"nvml"`
}

// SetDefaults sets the values that a file may then override.
func (c *Config) SetDefaults() {
	c.LinkGrace = 10 * time.Minute
	c.Wear = defaultWear()
	c.NVML.Timeout = 40 * time.Second
}

// Validate checks the settings.
func (c *Config) Validate() error {
	switch {
	case c.Expect.Count < 0:
		return probes.Invalid("expect.count", "must not be negative")
	case c.LinkGrace < 0:
		return probes.Invalid("linkGrace", "must not be negative")
	case c.NVML.Timeout <= 0:
		return probes.Invalid("nvml.timeout", "must be longer than 0s")
	}
	return cmp.Or(
		setting.OptionalPath("nvml.helper", c.NVML.Helper),
		setting.OptionalPath("nvml.library", c.NVML.Library),
		validateClasses("xids", c.Xids),
		validateClasses("sxids", c.SXids),
		validateRepeats(c.Repeats),
	)
}

func validateRepeats(limits map[int]probes.Rate) error {
	for _, code := range slices.Sorted(maps.Keys(limits)) {
		switch key, limit := "repeats."+strconv.Itoa(code), limits[code]; {
		case code <= 0:
			return probes.Invalid(key, "a code is a positive number")
		case limit.Count < 1 || limit.Count > maxRepeats || limit.Window <= 0:
			return probes.Invalid(key, "needs a count from 1 to %d, and a window", maxRepeats)
		}
	}
	return nil
}

func validateClasses(key string, classes map[int]class) error {
	for _, code := range slices.Sorted(maps.Keys(classes)) {
		key := key + "." + strconv.Itoa(code)
		if code <= 0 {
			return probes.Invalid(key, "a code is a positive number")
		}
		if class := classes[code]; class != ignore && class.reason() == nil {
			return probes.Invalid(key, "%q is not a class: use ignore, app, info, warn, reset, reboot or service", class)
		}
	}
	return nil
}
