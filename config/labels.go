package config

import (
	"time"

	"nodefit.io/nodefit/internal/labels"
	"nodefit.io/nodefit/internal/probeconf"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/featurefiles"
)

const featureFilesName = "featurefiles"

// labelSettings are the keys under "labels".
type labelSettings struct {
	labels.Config `yaml:",inline"`
	FeatureFiles  featurefiles.Config `yaml:"featureFiles"`
}

// featureFilesProbe is not among the built-ins, since its settings are not under "probes".
func (s labelSettings) featureFilesProbe() Probe {
	builder := probes.Using(featurefiles.New)()
	*builder.Settings().(*featurefiles.Config) = s.FeatureFiles
	return newProbe(probes.Definition{Name: featureFilesName, Reasons: featurefiles.Reasons}, probeconf.Entry{
		Name:    featureFilesName,
		Enabled: s.FeatureFiles.Enabled,
		// A change to a file wakes it, so the interval only bounds how late an expiry is seen.
		Interval: time.Minute,
		Timeout:  10 * time.Second,
		Builder:  builder,
		Policy:   verdict.ProbePolicy{Name: featureFilesName, Reasons: featurefiles.Reasons},
	})
}
