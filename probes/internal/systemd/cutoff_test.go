package systemd

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/stretchr/testify/require"
)

// The library reads in a goroutine of its own, where a panic would end the agent.
func TestAConnectionThatEndsWithinAMessageOnlyCloses(t *testing.T) {
	var signal bytes.Buffer
	require.NoError(t, (&dbus.Message{Type: dbus.TypeSignal, Headers: map[dbus.HeaderField]dbus.Variant{
		dbus.FieldPath:      dbus.MakeVariant(dbus.ObjectPath("/a")),
		dbus.FieldInterface: dbus.MakeVariant("a.b"),
		dbus.FieldMember:    dbus.MakeVariant("c"),
	}}).EncodeTo(&signal, binary.LittleEndian))

	for length := range signal.Len() {
		ours, theirs := net.Pipe()
		go serveThenHangUp(theirs, signal.Bytes()[:length])
		conn, err := dbus.NewConn(ours)
		require.NoError(t, err)
		require.NoError(t, conn.Auth([]dbus.Auth{dbus.AuthExternal("0")}))
		require.Eventually(t, func() bool { return !conn.Connected() }, time.Minute, time.Millisecond, "after %d bytes", length)
	}
}

// serveThenHangUp accepts a D-Bus client, sends it some bytes and closes the connection.
func serveThenHangUp(conn net.Conn, data []byte) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		switch line := lines.Text(); {
		case line == "BEGIN":
			_, _ = conn.Write(data) // the test notices what does not arrive
			return
		case strings.HasPrefix(line, "AUTH EXTERNAL"):
			_, _ = io.WriteString(conn, "OK 0123\r\n")
		default:
			_, _ = io.WriteString(conn, "REJECTED EXTERNAL\r\n")
		}
	}
}
