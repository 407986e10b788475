package clock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/facebook/time/ntp/chrony"
)

const (
	// replyTimeout leaves the check time to fall back on the kernel.
	replyTimeout = 3 * time.Second
	maxSources   = 256

	leapNotSynchronized = 3
)

// queryChronyd asks for the reports that chronyd gives to anyone on loopback.
func queryChronyd(ctx context.Context, address string) (tracking, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return tracking{}, chronydError(address, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	t, err := readTracking(conn)
	if err != nil {
		return tracking{}, chronydError(address, err)
	}
	return t, nil
}

// chronydError drops our own port from the text, since it differs every time.
func chronydError(address string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("no reply: %w", os.ErrDeadlineExceeded)
	}
	return fmt.Errorf("chronyd at %s: %w", address, err)
}

func readTracking(conn io.ReadWriter) (tracking, error) {
	client := &chrony.Client{Connection: conn}
	report, err := request[*chrony.ReplyTracking](client, chrony.NewTrackingPacket())
	if err != nil {
		return tracking{}, err
	}
	t := tracking{
		Synchronized:   report.LeapStatus != leapNotSynchronized,
		ReferenceID:    report.RefID,
		Stratum:        report.Stratum,
		Correction:     report.CurrentCorrection,
		RootDelay:      math.Abs(report.RootDelay),
		RootDispersion: math.Abs(report.RootDispersion),
		// chronyd dates the update by the true time, not by the system clock.
		UpdateAge: max(0, time.Since(report.RefTime).Seconds()+report.CurrentCorrection),
	}
	count, err := request[*chrony.ReplySources](client, chrony.NewSourcesPacket())
	if err != nil {
		return tracking{}, err
	}
	for i := range int32(min(count.NSources, maxSources)) {
		data, err := request[*chrony.ReplySourceData](client, chrony.NewSourceDataPacket(i))
		if err != nil {
			return tracking{}, err
		}
		t.Sources = append(t.Sources, source{
			Reachable:   data.Reachability != 0,
			Selected:    data.State == chrony.SourceStateSync,
			Falseticker: data.State == chrony.SourceStateFalseTicker,
			Poll:        math.Exp2(float64(int8(data.Poll))),
		})
	}
	return t, nil
}

func request[Reply chrony.ResponsePacket](client *chrony.Client, packet chrony.RequestPacket) (Reply, error) {
	response, err := client.Communicate(packet)
	reply, ok := response.(Reply)
	if err == nil && !ok {
		err = fmt.Errorf("command %d got the reply to another", packet.GetCommand())
	}
	return reply, err
}
