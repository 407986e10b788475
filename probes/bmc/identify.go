package bmc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"nodefit.io/nodefit/probes/host"
	"nodefit.io/nodefit/probes/internal/ipmi"
)

// MaxIdentify is the longest that one call of [Identify] lights the LED for.
const MaxIdentify = ipmi.MaxIdentify

// Identify has the BMC light the chassis LED for up to [MaxIdentify], after which it goes out by
// itself. Zero puts it out. It is the one change that nodefit makes to hardware.
func Identify(ctx context.Context, h *host.Host, d time.Duration) error {
	_, err := host.Ask(h, "bmc-identify", func() (struct{}, error) {
		device, err := ipmi.Open(h)
		if err != nil {
			return struct{}{}, err
		}
		defer device.Close()
		return struct{}{}, ipmi.Identify(ctx, device, d)
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, host.ErrNotRecorded) {
		return fmt.Errorf("the agent sees no %s: the node has no BMC, or the module ipmi_devintf is not loaded", ipmi.DevicePath)
	}
	return err
}
