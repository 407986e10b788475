// Package bmc judges the node's power supplies, fans, temperatures and voltages by what its
// baseboard management controller (BMC) says now, and its memory and processors by the new entries
// of the BMC's event log. It asks in band, and needs no credentials.
package bmc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/ipmi"
	"nodefit.io/nodefit/probes/internal/setting"
	"nodefit.io/nodefit/probes/internal/smbios"
)

const (
	// The agent checks a probe every two seconds while a timer runs, and the kernel spins while
	// it waits for a BMC. So after each reading the BMC is left alone for restFactor times as
	// long as that took, up to maxRest, and checks meanwhile judge the same reading.
	restFactor = 4
	maxRest    = 20 * time.Second
	// kernelsBMC is there once the kernel's driver has reached a BMC.
	kernelsBMC = "/sys/bus/platform/devices/ipmi_bmc.0"
)

// Config is the probe's settings.
type Config struct {
	// CorrectedErrors is how many entries for corrected errors one DIMM needs to warn.
	CorrectedErrors probes.Rate `yaml:"correctedErrors"`
	Expect          expectation `yaml:"expect"`
	// Ignore holds patterns for the sensors and the subjects that must raise nothing, such as "FAN[56]".
	Ignore []string `yaml:"ignore"`
}

// An expectation is what the node is built with.
type expectation struct {
	PowerSupplies int `yaml:"powerSupplies"`
}

// SetDefaults takes fewer corrected errors than the memory probe does: most firmware logs only
// one entry for many.
func (c *Config) SetDefaults() { c.CorrectedErrors = probes.Rate{Count: 3, Window: quietDay} }

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	if c.Expect.PowerSupplies < 0 {
		return probes.Invalid("expect.powerSupplies", "must not be negative")
	}
	return setting.Patterns("ignore", c.Ignore)
}

var (
	// hadBMC tells a BMC that was dead at boot, for which the kernel makes no device, from none.
	hadBMC = probes.Memory[bool]{Key: "hadBMC", Lifetime: probes.UntilAcknowledged}
	// hadReadings tells a BMC that has stopped measuring, as while it restarts, from one with no sensors.
	hadReadings = probes.Memory[bool]{Key: "hadReadings", Lifetime: probes.UntilAcknowledged}
)

type probe struct {
	host   *host.Host
	config Config
	reader ipmi.Reader
	// last and lastErr are the latest answer, which stands until restUntil.
	last      ipmi.Reading
	lastErr   error
	restUntil time.Time
	// dimms is nil until SMBIOS has listed some.
	dimms smbios.DIMMs
}

// New returns the probe.
func New(env probes.Env, config Config) probes.Probe { return &probe{host: env.Host, config: config} }

// Watch sees the driver being loaded.
func (p *probe) Watch(ctx context.Context, wake func()) { p.host.WatchDevices(ctx, wake, "ipmi") }

func (p *probe) Check(ctx context.Context, req probes.Request) (probes.Result, error) {
	var res probes.Result
	reading, err := p.read(ctx, logCursor.Recall(req).query(p.host.Uptime()))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, host.ErrNotRecorded) {
		return p.withoutDevice(req)
	}
	hadBMC.Store(&res, true)
	if p.dimms == nil {
		p.dimms, _ = smbios.ReadDIMMs(p.host) // without them, a finding has less to say of its part
	}

	sensors := nameSensors(reading.Sensors)
	read := slices.DeleteFunc(slices.Clone(sensors), func(s sensor) bool { return s.State == nil })
	isIgnored := func(s sensor) bool { return p.ignores(s.Name, s.subject) }
	anyReading := len(read) > 0
	if err == nil && !anyReading && hadReadings.Recall(req) {
		err = errors.New("the BMC answers, but none of its sensors has a reading")
	}
	hadReadings.Store(&res, anyReading || hadReadings.Recall(req))

	supplies := findSupplies(read, reading.Supplies, isIgnored)
	judgeSensors(&res, req, slices.DeleteFunc(read, isIgnored), supplies)
	supplies.judge(&res)
	if err == nil {
		supplies.count(&res, req, p.config.Expect.PowerSupplies)
		res.ListParts(probes.PartBMC, probes.Installed{ID: probes.PartBMC, Part: probes.Part{Firmware: reading.Firmware}})
	}
	if reading.Log != nil {
		p.judgeLog(&res, req, reading, sensors)
		if reading.Log.More && err == nil {
			err = errors.New("the BMC's event log is long, and has not yet been read to its end")
		}
	}
	res.Findings = slices.DeleteFunc(res.Findings, func(f probes.Finding) bool { return p.ignores(f.Subject) })
	return res, err
}

func (p *probe) ignores(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return setting.Matches(p.config.Ignore, name) })
}

func (p *probe) withoutDevice(req probes.Request) (res probes.Result, err error) {
	switch {
	case hadBMC.Recall(req):
		return res, fmt.Errorf("the node had a BMC, and now has no %s: the BMC did not answer at boot, or its driver is not loaded", ipmi.DevicePath)
	case p.config.Expect.PowerSupplies > 0:
		return res, fmt.Errorf("cannot count the power supplies: there is no %s", ipmi.DevicePath)
	case p.host.Exists(kernelsBMC):
		res.Add(driverNotLoaded.On(ipmi.DevicePath, "it is missing, so the BMC is not asked"))
	}
	res.Absent = true
	return res, nil
}

func (p *probe) read(ctx context.Context, query ipmi.LogQuery) (ipmi.Reading, error) {
	return host.Ask(p.host, "bmc", func() (ipmi.Reading, error) {
		began := time.Now()
		if began.Before(p.restUntil) {
			return p.last, p.lastErr
		}
		device, err := ipmi.Open(p.host)
		if err != nil {
			return ipmi.Reading{}, err
		}
		defer device.Close()
		p.last, p.lastErr = p.reader.Read(ctx, device, query)
		p.restUntil = time.Now().Add(min(restFactor*time.Since(began), maxRest))
		return p.last, p.lastErr
	})
}
