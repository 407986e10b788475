package config

import (
	"errors"
	"fmt"
	"slices"

	"nodefit.io/nodefit/internal/bounded"
	"nodefit.io/nodefit/internal/helmvalues"
	"nodefit.io/nodefit/internal/yamlconf"
	"nodefit.io/nodefit/probes"
)

// maxSize is also the most that a ConfigMap holds.
const (
	maxSize  = 1 << 20
	tooLarge = "larger than 1 MiB, the most that a config may be"
)

// A Loader reads config files. The zero value knows the built-in probes, and
// gives a file that names no ruleset the first.
type Loader struct {
	// Extra are probes beside the built-in ones.
	Extra []probes.Definition
	// Ruleset is for a file that names none.
	Ruleset probes.Ruleset
}

// Load is [Loader.Load] with a zero Loader.
func Load(path string) (*File, error) { return Loader{}.Load(path) }

// Parse is [Loader.Parse] with a zero Loader.
func Parse(data []byte) (*File, error) { return Loader{}.Parse(data) }

// Validate reports a mistake in the definitions of the extra probes. No file can be read until it is corrected.
func (l Loader) Validate() error {
	_, err := newCatalog(Builtins(), l.Extra)
	return err
}

// Read returns a config file's content. It refuses one that is too large
// without reading it all.
func Read(path string) ([]byte, error) {
	data, err := bounded.ReadFile(path, maxSize)
	if err != nil {
		return nil, err
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is %s", path, tooLarge)
	}
	return data, nil
}

// Load reads and parses a config file. An empty path gives the defaults.
func (l Loader) Load(path string) (*File, error) {
	c, err := newCatalog(Builtins(), l.Extra)
	if err != nil {
		return nil, err
	}
	if path == "" {
		return parse(nil, c, l.Ruleset)
	}
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	file, err := parse(data, c, l.Ruleset)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Parse reads YAML or JSON, and checks the whole of it: on its own, and under
// each of its overrides. An error names the line.
//
// Empty data gives the defaults. To tell whether the agent would take a file as
// complete, call [File.CheckComplete].
func (l Loader) Parse(data []byte) (*File, error) {
	c, err := newCatalog(Builtins(), l.Extra)
	if err != nil {
		return nil, err
	}
	return parse(data, c, l.Ruleset)
}

func parse(data []byte, c catalog, defaultRuleset probes.Ruleset) (*File, error) {
	if len(data) > maxSize {
		return nil, errors.New("the file is " + tooLarge)
	}
	tree, err := yamlconf.Parse(data)
	if err != nil {
		return nil, err
	}
	if keys := tree.Keys(); helmvalues.Resemble(keys) {
		foreign := keys[slices.IndexFunc(keys, func(key string) bool { return !slices.Contains(helmvalues.ConfigKeys, key) })]
		return nil, tree.Get(foreign).Errorf(`unknown key; the file looks like Helm values, and the agent's config is only what those have under "config"`)
	}
	f := &File{catalog: c, text: yamlconf.Text(data), whole: tree, base: tree.Without("overrides")}
	if err := checkLimits(f.base); err != nil {
		return nil, err
	}
	top := yamlconf.Defaults[settings]()
	top.Ruleset = defaultRuleset
	if err := yamlconf.Decode(tree, &top); err != nil {
		return nil, err
	}
	f.ruleset = max(top.Ruleset, probes.FirstRuleset)
	if f.overrides, err = parseOverrides(tree.Get("overrides")); err != nil {
		return nil, err
	}
	if err := f.checkVariants(); err != nil {
		return nil, err
	}
	return f, nil
}
