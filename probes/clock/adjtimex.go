package clock

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/probes"
)

// Limits on the kernel's maximum error (maxerror). A time daemon sets it at each update, and the
// kernel then adds half a millisecond every second. Most daemons set it to zero, so it measures the
// time since the last update and not the offset. That is why it is not compared with warnOffset.
const (
	// staleError is reached in over two hours: nearly four of systemd-timesyncd's longest polls.
	staleError = 4 * time.Second
	// unknownError is the kernel's cap, and its value at boot.
	unknownError = 16 * time.Second
)

// kernelClock is the kernel's record of what a time daemon told it, as a capture stores it. Times are in seconds.
type kernelClock struct {
	// Status holds the STA_ bits.
	Status int32 `json:"status"`
	// Offset is how far the clock is behind: what the kernel has yet to slew.
	Offset   float64 `json:"offset"`
	MaxError float64 `json:"maxError"`
}

func readKernelClock() (kernelClock, error) {
	var timex unix.Timex // with no mode set, the call only reads
	if _, err := unix.Adjtimex(&timex); err != nil {
		return kernelClock{}, fmt.Errorf("adjtimex: %w", err)
	}
	return newKernelClock(timex), nil
}

func newKernelClock(timex unix.Timex) kernelClock {
	offsetUnit := time.Microsecond
	if timex.Status&unix.STA_NANO != 0 {
		offsetUnit = time.Nanosecond
	}
	return kernelClock{
		Status:   timex.Status,
		Offset:   (time.Duration(timex.Offset) * offsetUnit).Seconds(),
		MaxError: (time.Duration(timex.Maxerror) * time.Microsecond).Seconds(),
	}
}

// judge ignores STA_UNSYNC, which a healthy chronyd leaves set unless it has rtcsync.
func (k kernelClock) judge(res *probes.Result, config Config) {
	res.Measure(errorBoundSeconds, k.MaxError)
	switch {
	case k.MaxError >= unknownError.Seconds():
		res.Add(notSynchronized.On(subject, "chronyd does not answer, and no other time daemon has told the kernel that the clock is right"))
	case k.MaxError > staleError.Seconds():
		res.Add(clockStale.On(subject, "no time daemon has updated the clock for more than two hours"))
	case k.Status&unix.STA_PLL != 0: // only a daemon that uses the kernel's loop gives it the offset
		res.Measure(offsetSeconds, -k.Offset)
		judgeOffset(res, config, k.Offset, 0)
	}
}
