package host

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/mdlayher/netlink"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/test/need"
)

func TestUeventFilter(t *testing.T) {
	for event, want := range map[string]bool{
		"add@/devices/pci0000:00/0000:00:04.0|ACTION=add|SUBSYSTEM=pci|SEQNUM=9|":           true,
		"add@/devices/pci0000:00/0000:00:04.0/net/eth1|ACTION=add|SUBSYSTEM=net|":           true,
		"add@/devices/virtual/net/veth12|ACTION=add|SUBSYSTEM=net|":                         false,
		"add@/devices/pci0000:00/pci_bus/0000:01|ACTION=add|SUBSYSTEM=pci_bus|":             false,
		"change@/devices/platform/x|ACTION=change|OLD_SUBSYSTEM=pci|SUBSYSTEM=power_supply": false,
		"": false,
	} {
		assert.Equal(t, want, ueventMatches([]byte(strings.ReplaceAll(event, "|", "\x00")), []string{"pci", "net"}), event)
	}
}

// inOwnNetwork reports whether the test is in a network namespace of its own.
// If not, it has run the test again in one.
func inOwnNetwork(t *testing.T) bool {
	const marker = "NODEFIT_TEST_OWN_NETWORK"
	if os.Getenv(marker) != "" {
		return true
	}
	need.Root(t)
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"=1")
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNET}
	out, err := child.CombinedOutput()
	if os.IsPermission(err) {
		need.Missing(t, "CAP_SYS_ADMIN")
	}
	require.NoError(t, err, "%s", out)
	return false
}

// A bridge stands in for a bond, which not every kernel has: the filter treats all kinds alike.
func TestPodChurnWakesNoWatcherOfLinksOrDevices(t *testing.T) {
	program := need.Program(t, "ip", "iproute2")
	if !inOwnNetwork(t) {
		return
	}
	ip := func(commands string) {
		cmd := exec.Command(program, "-batch", "-")
		cmd.Stdin = strings.NewReader(commands + "\n")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	h, err := Live("/")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var watchers sync.WaitGroup
	var bridges, veths, devices atomic.Int64
	watchers.Go(func() { h.WatchLinks(ctx, func() { bridges.Add(1) }, "bridge") })
	watchers.Go(func() { h.WatchLinks(ctx, func() { veths.Add(1) }, "veth") })
	watchers.Go(func() { h.WatchDevices(ctx, func() { devices.Add(1) }, "net", "queues") })

	// Few enough events that no socket can overflow, which rightly wakes everyone.
	require.Eventually(t, func() bool {
		sockets, _ := h.Text("/proc/self/net/netlink")
		return strings.Count(sockets, " 00000001 ") == 3
	}, patience, time.Millisecond, "the watchers never subscribed")
	for i := range 3 {
		ip(fmt.Sprintf("link add name pod%[1]d type veth peer name peer%[1]d\nlink set pod%[1]d up\nlink del pod%[1]d", i))
	}
	require.Eventually(t, func() bool { return veths.Load() >= 15 }, patience, time.Millisecond)
	assert.Zero(t, bridges.Load())

	ip("link add name br0 type bridge")
	require.Eventually(t, func() bool { return bridges.Load() > 0 }, patience, time.Millisecond)
	cancel()
	watchers.Wait()
	assert.Zero(t, devices.Load())
}

func TestAMemberIsOfItsMastersKind(t *testing.T) {
	member := linkEvent(t, "igb", "bond")
	assert.True(t, linkEventMatches(member, "bond"))
	assert.True(t, linkEventMatches(linkEvent(t, "bond", "bridge"), "bond"))
	assert.False(t, linkEventMatches(linkEvent(t, "veth", "bridge"), "bond"))
	for cut := range member {
		assert.False(t, linkEventMatches(member[:cut], "bond"))
	}
}

func linkEvent(t *testing.T, kind, masterKind string) []byte {
	attrs := netlink.NewAttributeEncoder()
	attrs.String(unix.IFLA_IFNAME, "bond")
	attrs.Nested(unix.IFLA_LINKINFO, func(info *netlink.AttributeEncoder) error {
		info.String(unix.IFLA_INFO_KIND, kind)
		info.String(unix.IFLA_INFO_SLAVE_KIND, masterKind)
		return nil
	})
	data, err := attrs.Encode()
	require.NoError(t, err)
	data = append(make([]byte, unix.SizeofIfInfomsg), data...)
	header := netlink.Header{Type: unix.RTM_NEWLINK, Length: uint32(unix.NLMSG_HDRLEN + len(data))}
	event, err := netlink.Message{Header: header, Data: data}.MarshalBinary()
	require.NoError(t, err)
	return event
}
