// Package memory judges the node's memory and processors by the errors that
// they report (ECC, machine checks, firmware records), and its memory by size.
package memory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

// Config is the probe's settings.
type Config struct {
	// CorrectedErrors is the rate, on one part, at which corrected errors warn.
	CorrectedErrors probes.Rate `yaml:"correctedErrors"`
	Expect          expectation `yaml:"expect"`
	// Slots gives the slot, as SMBIOS labels it, for EDAC's label of a DIMM. It is a pointer
	// because a Config can be compared with ==, and a map cannot.
	Slots *map[string]string `yaml:"slots"`
}

func (c Config) slots() map[string]string {
	if c.Slots == nil {
		return nil
	}
	return *c.Slots
}

// An expectation is what the node should have.
type expectation struct {
	// GiB is the least installed memory. Zero expects nothing.
	GiB int `yaml:"gib"`
}

// SetDefaults takes the rate at which mcelog reports a DIMM.
func (c *Config) SetDefaults() {
	c.CorrectedErrors = probes.Rate{Count: 10, Window: 24 * time.Hour}
}

// Validate checks settings that were read from the config.
func (e *expectation) Validate() error {
	if e.GiB < 0 {
		return probes.Invalid("gib", "must not be negative")
	}
	return nil
}

type probe struct {
	log        logReader
	logDIMMs   logDIMMs
	dimms      dimmReader
	config     Config
	host       *host.Host
	edac       edacReader
	sizeReader sizeReader
}

// New returns the probe.
func New(env probes.Env, config Config) probes.Probe {
	return &probe{log: logReader{rate: config.CorrectedErrors}, config: config, host: env.Host}
}

func (p *probe) ReadLog(rec host.Record) []probes.Finding {
	findings := p.log.read(rec)
	for i, f := range findings {
		if f.Reason.PartKind == probes.PartDIMM {
			findings[i] = p.logDIMMs.get(p.host, p.config.slots()).place(f)
		}
	}
	return findings
}

func (p *probe) Check(_ context.Context, req probes.Request) (probes.Result, error) {
	var res probes.Result
	controllers, edacErr := p.edac.read(p.host)
	reportErrors(&res, controllers, p.dimms.update(&res, p.host, controllers, p.config.slots()), p.config.CorrectedErrors)
	declareECC(&res, p.host, controllers)
	declareHugePages(&res, p.host)

	sizeErr := p.checkSize(&res, req)
	sizeRecorded := !p.host.Replayed() || !errors.Is(sizeErr, fs.ErrNotExist)
	if sizeErr != nil && p.config.Expect.GiB > 0 {
		return res, fmt.Errorf("cannot compare memory with expect.gib: %w", sizeErr)
	}
	if !sizeRecorded {
		sizeErr = nil
	}

	logRecorded := !errors.Is(req.LogErr, host.ErrNotRecorded)
	switch {
	case edacErr != nil:
		return res, fmt.Errorf("cannot read the ECC counters: %w", edacErr)
	case len(controllers) > 0:
	case !sizeRecorded && !logRecorded:
		res.Absent = true
	default:
		res.Add(noECCCounters.On("EDAC", "no EDAC memory controller, so ECC errors are not counted; only the kernel log would show them"))
	}
	if len(controllers) == 0 && req.LogErr != nil && logRecorded {
		return res, fmt.Errorf("no ECC counters and no kernel log, so a memory error would go unseen: %w", req.LogErr)
	}
	if sizeErr != nil {
		return res, fmt.Errorf("cannot tell whether memory has been lost: %w", sizeErr)
	}
	return res, nil
}

func (p *probe) checkSize(res *probes.Result, req probes.Request) error {
	info, err := readMeminfo(p.host)
	if err != nil {
		return err
	}
	if swap, ok := info["SwapTotal"]; ok {
		res.DeclareBool("memory.swap", swap > 0)
	}
	if retired, ok := info["HardwareCorrupted"]; ok {
		res.Measure(retiredBytes, float64(retired))
		// Soft-offlining, which loses nothing, raises this figure too.
		if retired > 0 {
			res.Add(pagesRetired.On(wholeMemory, "the kernel has taken faulty pages out of use"))
		}
	}
	size, err := p.sizeReader.measure(p.host, info["MemTotal"])
	if err != nil {
		return err
	}
	size.judge(res, p.config.Expect.GiB, peakMiB.Recall(req))
	return nil
}
