// Package ipmi reads a BMC through the kernel's IPMI driver, which needs no credentials. The
// messages and records are those of github.com/bougou/go-ipmi. That library's client is not
// used: it cannot open the device below a host root, ignores deadlines, takes the driver's
// events from other programs, and gives up on all records if one is malformed.
//
// It sends only one command that changes anything: see [Identify].
//
// Terms:
//
//	BMC  the baseboard management controller, a small computer that watches the machine
//	SDR  a record in which the BMC describes one sensor, or where a part's FRU data are
//	SEL  the BMC's event log
//	FRU  a part's own record of its maker, model and serial number
package ipmi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bougou/go-ipmi/pkg/command/app"
	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"
)

// A Conn carries requests to a BMC, one at a time.
type Conn interface {
	// Send returns the answer, whose first byte is its completion code. lun is nearly always zero.
	Send(ctx context.Context, lun uint8, request types.Request) ([]byte, error)
}

// A refusal is a completion code other than success.
type refusal struct {
	command string
	code    types.CompletionCode
}

func (r refusal) Error() string {
	switch r.code {
	case types.CodeProcessTimeout:
		return fmt.Sprintf("the BMC does not answer (%s, code %#x)", r.command, uint8(r.code))
	case types.CodeNodeBusy, types.CodeCannotProvideResponseBMCInitialize, types.CodeCannotProvideResponseFirmwareUpdate:
		return fmt.Sprintf("the BMC is busy or restarting (%s, code %#x)", r.command, uint8(r.code))
	}
	return fmt.Sprintf("the BMC refuses %s, with code %#x", r.command, uint8(r.code))
}

// refusedWith reports whether err is one of some completion codes.
func refusedWith(err error, codes ...types.CompletionCode) bool {
	r, refused := errors.AsType[refusal](err)
	return refused && slices.Contains(codes, r.code)
}

var errMalformed = errors.New("the BMC's answer is malformed")

func exchange(ctx context.Context, c Conn, lun uint8, request types.Request, response types.Response) error {
	name := request.Command().Name
	answer, err := c.Send(ctx, lun, request)
	switch {
	case err != nil:
		return err
	case len(answer) > 0 && answer[0] != 0:
		return refusal{name, types.CompletionCode(answer[0])}
	case len(answer) == 0 || response.Unpack(answer[1:]) != nil:
		return fmt.Errorf("%s: %w", name, errMalformed)
	}
	return nil
}

func askIdentity(ctx context.Context, c Conn) (id app.GetDeviceIDResponse, err error) {
	err = exchange(ctx, c, 0, &app.GetDeviceIDRequest{}, &id)
	return id, err
}

// MaxIdentify is the longest that one command lights the LED for.
const MaxIdentify = 255 * time.Second

// Identify lights the chassis LED for up to [MaxIdentify]. Zero puts it out.
func Identify(ctx context.Context, c Conn, d time.Duration) error {
	seconds := (min(max(d, 0), MaxIdentify) + time.Second - 1) / time.Second
	request := timedIdentify{&chassis.ChassisIdentifyRequest{IdentifyInterval: uint8(seconds)}}
	return exchange(ctx, c, 0, request, &chassis.ChassisIdentifyResponse{})
}

// timedIdentify leaves out the byte that can light the LED for ever. Some BMCs refuse it even as a zero.
type timedIdentify struct{ types.Request }

func (r timedIdentify) Pack() []byte { return r.Request.Pack()[:1] }
