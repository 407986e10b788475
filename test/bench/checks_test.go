package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/runner"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/test/hosts"
)

// BenchmarkChecks shows where an idle agent's time and garbage come from: one check of each default
// probe on a replayed host, with the engine's recording of it, and one step of the engine.
func BenchmarkChecks(b *testing.B) {
	b.Run("small", func(b *testing.B) { benchmarkChecks(b, hosts.SmallVM()) })
	b.Run("large", func(b *testing.B) { benchmarkChecks(b, hosts.Large()) })
	b.Run("tenfold", func(b *testing.B) { benchmarkChecks(b, hosts.Large().Times(10)) })
}

func benchmarkChecks(b *testing.B, s hosts.Spec) {
	dir := b.TempDir()
	require.NoError(b, s.Write(dir))
	h, err := host.Replay(dir)
	require.NoError(b, err)
	file, err := config.Parse(nil)
	require.NoError(b, err)
	cfg, err := file.For(nil)
	require.NoError(b, err)
	j := &judge{host: h}
	j.engine = verdict.New(j.now(), h.BootID(), cfg.Policy, verdict.State{})

	repeat := func(name string, f func()) {
		f() // the first one fills the caches
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				f()
			}
		})
	}
	for _, entry := range cfg.Entries() {
		probe, manual := entry.Builder.Build(probes.Env{Host: h}), runner.NewManual(h, entry, host.Position{})
		repeat(entry.Name, func() { manual.Check(b.Context(), probe, j) })
		manual.Close()
	}
	repeat("step", func() { j.engine.Step(j.now()) })
}

// judge passes what a runner finds to an engine.
type judge struct {
	host   *host.Host
	engine *verdict.Engine
}

func (j *judge) now() verdict.Moment {
	return verdict.Moment{Uptime: j.host.Uptime(), Wall: j.host.Now()}
}

func (j *judge) Advise(probe string) verdict.Advice       { return j.engine.Advise(probe) }
func (j *judge) Record(r verdict.Report, _ time.Duration) { j.engine.Record(j.now(), r) }
func (j *judge) RecordLogFinding(s verdict.Sighting)      { j.engine.RecordLogFinding(j.now(), s) }
