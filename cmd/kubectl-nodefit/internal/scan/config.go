package scan

import (
	"fmt"

	"nodefit.io/nodefit/internal/bounded"
	"nodefit.io/nodefit/internal/helmvalues"
	"nodefit.io/nodefit/internal/yamlconf"
)

const (
	// maxConfig leaves room for others among the 256 KiB that a pod's annotations may have.
	maxConfig = 200 << 10
	// maxFile is for Helm values, which hold more than the config.
	maxFile = 1 << 20
)

var errTooLarge = fmt.Errorf("the config is larger than the %d KiB that a scan can give to its pods", maxConfig>>10)

// ReadConfig reads a config file for Options, with notes for the user. Of Helm values it takes only the config, since
// the pods show it to others. The image judges whether it is valid, since it may have other probes than this plugin knows.
func ReadConfig(path string) (text []byte, notes []string, err error) {
	data, err := bounded.ReadFile(path, maxFile)
	if err != nil {
		return nil, nil, err
	}
	text, source, err := configIn(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, source.Notes(), nil
}

// configIn returns UTF-8, since an annotation can hold nothing else.
func configIn(data []byte) ([]byte, helmvalues.Source, error) {
	if len(data) > maxFile {
		return nil, helmvalues.ConfigFile, errTooLarge
	}
	text, source, err := helmvalues.Config(data)
	if err != nil {
		return nil, source, err
	}
	if text = yamlconf.Text(text); len(text) > maxConfig {
		return nil, source, errTooLarge
	}
	tree, err := yamlconf.Parse(text)
	if err == nil && tree == nil {
		err = yamlconf.ErrEmpty
	}
	return text, source, err
}
