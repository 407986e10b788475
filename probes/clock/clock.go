// Package clock judges the system clock by what chronyd says of it, or, where
// there is no chronyd, by what another time daemon has told the kernel.
package clock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/host"
)

const defaultAddress = "127.0.0.1:323"

// Config is the probe's settings.
type Config struct {
	// Address is chronyd's UDP command port. If it is set, chronyd must answer there. If it is
	// empty, the probe tries 127.0.0.1:323, and asks the kernel if nothing answers.
	Address string `yaml:"address"`
	// WarnOffset warns if the clock may be off by more than this, counting the uncertainty.
	WarnOffset time.Duration `yaml:"warnOffset"`
	// FailOffset fails if the clock is certainly off by more than this.
	FailOffset time.Duration `yaml:"failOffset"`
}

// SetDefaults leaves room for a clock that follows servers across the internet.
func (c *Config) SetDefaults() {
	c.WarnOffset, c.FailOffset = 100*time.Millisecond, time.Second
}

// Validate checks settings that were read from the config.
func (c *Config) Validate() error {
	switch {
	case c.Address != "" && !isHostPort(c.Address):
		return probes.Invalid("address", "%q is not a host and a UDP port, such as %s", c.Address, defaultAddress)
	case c.WarnOffset <= 0:
		return probes.Invalid("warnOffset", "must be longer than 0s")
	case c.FailOffset < c.WarnOffset:
		return probes.Invalid("failOffset", "%v is less than warnOffset, %v", c.FailOffset, c.WarnOffset)
	}
	return nil
}

func isHostPort(address string) bool {
	name, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	return name != "" && err == nil && number > 0
}

type probe struct {
	config Config
	host   *host.Host
}

// New returns the probe.
func New(env probes.Env, config Config) probes.Probe {
	return &probe{config: config, host: env.Host}
}

func (p *probe) Check(ctx context.Context, _ probes.Request) (probes.Result, error) {
	var res probes.Result
	chronyd, chronydErr := p.askChronyd(ctx)
	if chronydErr == nil {
		chronyd.judge(&res, p.config)
		return res, nil
	}
	kernel, kernelErr := host.Ask(p.host, "clock/adjtimex", readKernelClock)
	if kernelErr == nil {
		kernel.judge(&res, p.config)
	}
	if p.config.Address != "" {
		return res, chronydErr
	}

	noChronyd := errors.Is(chronydErr, syscall.ECONNREFUSED) || errors.Is(chronydErr, host.ErrNotRecorded)
	if !noChronyd {
		res.Unread("chronyd", chronydErr)
	}
	if errors.Is(kernelErr, host.ErrNotRecorded) && errors.Is(chronydErr, host.ErrNotRecorded) {
		return probes.Result{Absent: true}, nil
	}
	if kernelErr != nil {
		return res, fmt.Errorf("%w; %w", chronydErr, kernelErr)
	}
	// A chronyd that hangs has not told the kernel how far off the clock is.
	if errors.Is(chronydErr, os.ErrDeadlineExceeded) {
		return res, chronydErr
	}
	return res, nil
}

func (p *probe) askChronyd(ctx context.Context) (tracking, error) {
	ask := func() (tracking, error) { return queryChronyd(ctx, cmp.Or(p.config.Address, defaultAddress)) }
	if p.host.Replayed() && p.config.Address != "" {
		return ask()
	}
	return host.Ask(p.host, "clock/chronyd", ask)
}

// judgeOffset judges how far the clock is behind its sources, plus or minus the uncertainty. Both
// are in seconds. It fails the clock only if the offset is too large even after the uncertainty is
// subtracted.
func judgeOffset(res *probes.Result, config Config, behind, uncertainty float64) {
	offset, side := behind, "behind"
	if behind < 0 {
		offset, side = -behind, "ahead of"
	}
	switch {
	case offset-uncertainty > config.FailOffset.Seconds():
		res.Add(clockSkewed.On(subject, "the clock is more than %v %s its time sources", config.FailOffset, side))
	case offset > config.WarnOffset.Seconds():
		res.Add(clockOffset.On(subject, "the clock is more than %v %s its time sources", config.WarnOffset, side))
	case offset+uncertainty > config.WarnOffset.Seconds():
		res.Add(clockUncertain.On(subject, "the clock cannot be shown to be within %v of the true time", config.WarnOffset))
	}
}
