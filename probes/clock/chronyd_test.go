package clock

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/test/chronylab"
)

// awaitReasons polls a real chronyd until the probe finds just these reasons.
func awaitReasons(t *testing.T, address string, want ...string) (res probes.Result) {
	t.Helper()
	probe := newProbe(t, address, nil)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		res, err = probe.Check(t.Context(), probes.Request{})
		require.NoError(c, err)
		assert.Equal(c, want, reasons(res))
	}, 90*time.Second, 100*time.Millisecond)
	return res
}

func TestRealChronyd(t *testing.T) {
	server := chronylab.StartServer(t)
	gone := chronylab.StartServer(t)
	gone.Stop()
	for _, tc := range []struct {
		name       string
		directives []string
		want       []string
	}{
		{"synchronised", []string{server.Source(0)}, nil},
		{"a few milliseconds off", []string{server.Source(4 * time.Millisecond)}, nil},
		{"one source of two dead", []string{gone.Source(0), server.Source(0)}, nil},
		{"a quarter of a second slow", []string{server.Source(250 * time.Millisecond)}, []string{"ClockOffset"}},
		{"seconds fast", []string{server.Source(-3 * time.Second)}, []string{"ClockSkewed"}},
		{"never synchronised", []string{gone.Source(0)}, []string{"ClockNotSynchronized"}},
		{"no source configured", nil, []string{"ClockNotSynchronized"}},
		{"local reference", []string{"local stratum 3"}, []string{"ClockLocalReference"}},
		{"orphan", []string{gone.Source(0), "local stratum 10 orphan"}, []string{"ClockLocalReference"}},
		{"no majority", []string{server.Source(0), chronylab.StartServer(t).Source(time.Second)}, []string{"TimeSourcesDisagree"}},
		{"falseticker outvoted", []string{
			server.Source(0), chronylab.StartServer(t).Source(0), chronylab.StartServer(t).Source(time.Second),
		}, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			awaitReasons(t, chronylab.Start(t, tc.directives...).Address(), tc.want...)
		})
	}
}

func TestSkewThenRecoveryThenDeadSourceThenDeadDaemon(t *testing.T) {
	t.Parallel()
	server := chronylab.StartServer(t)
	client := chronylab.StartClient(t, server, 5*time.Second)
	res := awaitReasons(t, client.Address(), "ClockSkewed")
	assert.Equal(t, "the clock is more than 1s behind its time sources", res.Findings[0].Message)
	assert.InDelta(t, -5, reading(t, res, offsetSeconds), 0.5)
	assert.Less(t, reading(t, res, updateAgeSeconds), staleAge.Seconds())

	client.SetOffset(0)
	awaitReasons(t, client.Address())

	server.Stop()
	awaitReasons(t, client.Address(), "TimeSourcesUnreachable")

	client.Stop()
	_, err := newProbe(t, client.Address(), nil).Check(t.Context(), probes.Request{})
	assert.EqualError(t, err, "chronyd at "+client.Address()+": connection refused")
}

func TestSilentPortGivesAStableError(t *testing.T) {
	t.Parallel()
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	_, err = queryChronyd(t.Context(), silent.LocalAddr().String())
	assert.EqualError(t, err, "chronyd at "+silent.LocalAddr().String()+": no reply: i/o timeout")
}

// datagrams answers each request with the next of its replies.
type datagrams [][]byte

func (d *datagrams) Write(request []byte) (int, error) { return len(request), nil }

func (d *datagrams) Read(buf []byte) (int, error) {
	if len(*d) == 0 {
		return 0, io.EOF
	}
	n := copy(buf, (*d)[0])
	*d = (*d)[1:]
	return n, nil
}

func FuzzReadTracking(f *testing.F) {
	reply := func(kind uint16, body ...byte) []byte {
		packet := make([]byte, 104)
		binary.BigEndian.PutUint16(packet[6:], kind)
		copy(packet[28:], body)
		return packet
	}
	f.Add(reply(5), reply(2, 0, 0, 0, 1), reply(3))
	f.Add(reply(5, bytes.Repeat([]byte{0x7f}, 76)...), reply(2, 0, 0, 0, 1), reply(3, bytes.Repeat([]byte{0x7f}, 48)...))
	f.Add(reply(2), reply(2, 0xff, 0xff, 0xff, 0xff), []byte{})
	f.Fuzz(func(t *testing.T, report, count, source []byte) {
		tracking, err := readTracking(&datagrams{report, count, source})
		if err != nil {
			return
		}
		tracking.judge(new(probes.Result), defaults())
		_, err = json.Marshal(tracking)
		assert.NoError(t, err, "a capture must be able to hold it")
	})
}
