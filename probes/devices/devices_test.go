package devices

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/probetest"
)

const (
	gpu    = "nvidia.com/gpu"
	shared = "nvidia.com/gpu.shared"
	small  = "nvidia.com/mig-1g.10gb"
	large  = "nvidia.com/mig-7g.80gb"
)

// offers gives each resource its allocatable number, and then its capacity.
type offers map[string][2]int64

// A node is a host with a GPU, and what the API server says of it.
type node struct {
	*probetest.Agent

	offers offers
	dra    []probes.DRADevice
	draErr error
}

func start(t *testing.T, settings string, o offers) *node {
	const card = "sys/bus/pci/devices/0000:18:00.0/"
	n := &node{Agent: probetest.Start(t, Definition, settings, probetest.Files{card + "vendor": "0x10de", card + "class": "0x030200"}), offers: o}
	n.Cluster = cluster{node: n}
	return n
}

type cluster struct {
	probes.Cluster
	node *node
}

func (c cluster) Node(context.Context) (probes.Node, error) {
	resources := map[string]probes.Resource{}
	for name, counts := range c.node.offers {
		resources[name] = probes.Resource{Allocatable: counts[0], Capacity: counts[1]}
	}
	return probes.Node{Resources: resources}, nil
}

func (c cluster) DRADevices(context.Context) ([]probes.DRADevice, error) {
	return c.node.dra, c.node.draErr
}

// after changes the offers, and returns the verdict once they have been so for some time.
func (n *node) after(d time.Duration, o offers) string {
	n.offers = o
	n.Check()
	n.Advance(d)
	got := n.Check()
	return fmt.Sprint(got.Status, got.Problems())
}

func TestWhatTheKubeletOffers(t *testing.T) {
	for name, tt := range map[string]struct {
		before, now offers
		lasted      time.Duration
		want        string
	}{
		"every GPU":                   {nil, offers{gpu: {8, 8}}, time.Hour, "ok[]"},
		"seven of eight":              {nil, offers{gpu: {7, 8}}, 0, "fail[DevicesWithdrawn nvidia.com/gpu]"},
		"time slices of every GPU":    {nil, offers{shared: {32, 32}, gpu: {0, 0}}, time.Hour, "ok[]"},
		"time slices of all but one":  {nil, offers{shared: {28, 32}}, 0, "fail[DevicesWithdrawn nvidia.com/gpu.shared]"},
		"a plugin that restarts":      {offers{gpu: {8, 8}}, offers{gpu: {0, 8}}, time.Minute, "ok[]"},
		"a plugin that has stopped":   {offers{gpu: {8, 8}}, offers{gpu: {0, 8}}, 3 * time.Minute, "fail[NoDevicesOffered nvidia]"},
		"a plugin that is forgotten":  {offers{gpu: {8, 8}}, offers{gpu: {0, 0}}, time.Hour, "fail[NoDevicesOffered nvidia]"},
		"one that died before us":     {nil, offers{gpu: {0, 0}}, time.Hour, "warn[PluginNotStarted nvidia]"},
		"a change to MIG":             {offers{gpu: {8, 8}}, offers{gpu: {0, 8}, small: {56, 56}}, 5 * time.Minute, "ok[]"},
		"MIG, long after the change":  {offers{gpu: {8, 8}}, offers{gpu: {0, 0}, small: {56, 56}}, time.Hour, "ok[]"},
		"the only slice of one size":  {nil, offers{large: {0, 1}, small: {49, 49}}, 7 * time.Minute, "fail[DevicesWithdrawn nvidia.com/mig-7g.80gb]"},
		"three EFAs of four":          {nil, offers{"vpc.amazonaws.com/efa": {3, 4}}, 0, "fail[DevicesWithdrawn vpc.amazonaws.com/efa]"},
		"an RDMA plugin that stopped": {offers{gpu: {8, 8}, "rdma/ib": {63, 63}}, offers{gpu: {8, 8}, "rdma/ib": {0, 0}}, time.Hour, "fail[NoDevicesOffered rdma]"},
		"AMD's partitions":            {nil, offers{"amd.com/cpx_nps4": {56, 64}}, 0, "fail[DevicesWithdrawn amd.com/cpx_nps4]"},
		"other plugins":               {nil, offers{"example.com/processor": {0, 2}, "nvidia.com/sriov_vf": {1, 2}, "rdma/none": {0, 0}}, time.Hour, "absent[]"},
	} {
		n := start(t, "", tt.before)
		n.Check()
		assert.Equal(t, tt.want, n.after(tt.lasted, tt.now), name)
	}
}

func TestAPluginThatWaitsForTheGateNeverClosesIt(t *testing.T) {
	n := start(t, "", offers{gpu: {8, 8}})
	n.Check()
	n.Reboot()
	assert.Equal(t, "ok[]", n.after(5*time.Minute, offers{gpu: {0, 8}}))
	assert.Equal(t, "warn[PluginNotStarted nvidia]", n.after(time.Hour, offers{gpu: {0, 0}}))
}

func TestTheLastBootsOffersDoNotCutTheStartShort(t *testing.T) {
	n := start(t, "", offers{gpu: {8, 8}})
	n.Reboot()
	n.Check() // the kubelet has not written the Node yet
	assert.Equal(t, "ok[]", n.after(5*time.Minute, offers{gpu: {0, 8}}))
}

func TestAPluginThatWasRemovedOnPurposeIsAcknowledged(t *testing.T) {
	n := start(t, "grace: 0s", offers{gpu: {8, 8}})
	n.Check()
	assert.Equal(t, "fail[NoDevicesOffered nvidia]", n.after(0, offers{gpu: {0, 0}}))
	n.Ack()
	n.Reboot()
	assert.Equal(t, "absent[]", n.after(time.Hour, offers{gpu: {0, 0}}))
	assert.Equal(t, []string{"NeverOffered nvidia"}, n.Check().Notes())
}

func TestAWithdrawnGPUIsNamedOnceWhateverItsSlices(t *testing.T) {
	kubeletOffers := func(n *node, ids ...string) {
		data, err := json.Marshal(map[string]map[string][]string{"value": {shared: ids}})
		require.NoError(t, err)
		n.Write(probetest.Files{"answers/devices/allocatable.json": string(data)})
	}
	n := start(t, "", offers{shared: {4, 4}})
	kubeletOffers(n, "GPU-a::0", "GPU-a::1", "GPU-b::0", "GPU-b::1")
	n.Check()
	n.Restart()
	assert.Equal(t, "fail[DevicesWithdrawn nvidia.com/gpu.shared]", n.after(0, offers{shared: {2, 4}}), "the kubelet and the Node disagree")
	kubeletOffers(n, "GPU-a::0", "GPU-a::1")
	assert.Equal(t, "fail[DevicesWithdrawn GPU-b]", n.after(0, offers{shared: {2, 4}}))
}

func draGPUs(addresses ...string) (devices []probes.DRADevice) {
	for i, address := range addresses {
		devices = append(devices, probes.DRADevice{Driver: "gpu.nvidia.com", Name: fmt.Sprint("gpu-", i), Address: address})
	}
	return append(devices, probes.DRADevice{Driver: "compute-domain.nvidia.com", Name: "channel-0"})
}

func TestWhatADRADriverOffers(t *testing.T) {
	tainted := draGPUs("a", "b")
	tainted[1].Taint = "gpu.nvidia.com/xid"
	for name, tt := range map[string]struct {
		dra    []probes.DRADevice
		err    error
		offers offers
		want   string
	}{
		"both GPUs":                 {dra: draGPUs("a", "b"), offers: offers{gpu: {0, 0}}, want: "ok[]"},
		"slices of both":            {dra: draGPUs("a", "a", "a", "b"), want: "ok[]"},
		"a GPU that it has tainted": {dra: tainted, want: "fail[DevicesWithdrawn b]"},
		"a GPU that it leaves out":  {dra: draGPUs("a"), want: "warn[DeviceUnlisted b]"},
		"a driver that has gone":    {dra: draGPUs(), want: "fail[NoDevicesOffered nvidia]"},
		"a plugin in its place":     {offers: offers{gpu: {2, 2}}, want: "ok[]"},
		"no right to read slices":   {err: errors.New("forbidden"), want: "unknown[]"},
	} {
		n := start(t, "", nil)
		n.dra = draGPUs("a", "b")
		n.Check()
		n.dra, n.draErr = tt.dra, tt.err
		assert.Equal(t, tt.want, n.after(time.Hour, tt.offers), name)
	}
}

// The kubelet shows a resource that its plugin no longer offers with none allocatable, and after five minutes with no capacity.
func TestNoRenamingOfSoundGPUsIsAFault(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 3))
	names := []string{gpu, shared, small, large}
	n := start(t, "", nil)
	current, stoppedAt := offers{gpu: {8, 8}}, map[string]int{}
	for minute := range 600 {
		if random.IntN(8) == 0 {
			for name, counts := range current {
				if counts[0] > 0 {
					current[name], stoppedAt[name] = [2]int64{0, counts[1]}, minute
				}
			}
			require.Equal(t, "ok[]", n.after(0, current), "while the plugin restarts, in minute %d", minute)
			count := 1 + random.Int64N(56)
			current[names[random.IntN(len(names))]] = [2]int64{count, count}
		}
		for name, counts := range current {
			if counts[0] == 0 && minute-stoppedAt[name] >= 5 {
				current[name] = [2]int64{}
			}
		}
		require.Equal(t, "ok[]", n.after(time.Minute, current), "minute %d", minute)
	}
}
