package app

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// probeFlags are the flags of every command that runs probes.
type probeFlags struct {
	loader config.Loader

	config    string
	hostRoot  string
	replay    string
	allowExec bool
}

func (f *probeFlags) register(cmd *cobra.Command) {
	f.registerLive(cmd)
	cmd.Flags().StringVar(&f.replay, "replay", "", "`path` of a captured host (a folder or an archive) to judge instead of the live one")
	cmd.MarkFlagsMutuallyExclusive("host-root", "replay")
}

// registerLive is for a command that has no use for a captured host.
func (f *probeFlags) registerLive(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "config `file`; without one the defaults apply")
	flags.StringVar(&f.hostRoot, "host-root", cmp.Or(os.Getenv("NODEFIT_HOST_ROOT"), "/"), "`folder` where the live host is mounted; NODEFIT_HOST_ROOT changes the default")
	flags.BoolVar(&f.allowExec, "allow-exec", false, "let the config run commands")
	must(cmd.MarkFlagFilename("config", "yaml", "yml", "json"))
	must(cmd.MarkFlagDirname("host-root"))
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error {
		if !f.allowExec {
			return nil // only the config's commands leave orphans
		}
		return becomeInit()
	}
}

func (f *probeFlags) openHost() (*host.Host, error) {
	if f.replay != "" {
		return host.Replay(f.replay)
	}
	return host.Live(f.hostRoot)
}

// loadConfig returns the config for a single look at the host. No override
// applies, as there is no Node to match. With no file, the newest rules do.
func (f *probeFlags) loadConfig() (*config.Config, error) {
	loader := f.loader
	if f.config == "" {
		loader.Ruleset = probes.LatestRuleset()
	}
	file, err := loader.Load(f.config)
	if err != nil {
		return nil, err
	}
	return file.For(nil)
}

func stateDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "state-dir", "/var/lib/nodefit", "`folder` for the state file and the history")
	must(cmd.MarkFlagDirname("state-dir"))
}

// must is for cobra's set-up calls, which fail only on a misspelt flag name.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
