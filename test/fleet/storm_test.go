package fleet

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/reporter"
	"nodefit.io/nodefit/test/lab"
)

var (
	stormSize = flag.Int("nodes", 40, "how many nodes TestStorm has: a multiple of 10, up to 5000")
	// Nodes that wait for a slot keep asking, so only storms of one length compare.
	stormLength = flag.Duration("storm", 0, "the least time for which TestStorm's nodes fail")
)

// The URL is never asked: a member makes its results up.
const stormConfig = `
mode: enforce
damping: {failAfter: 2s, recoverAfter: 2s}
custom:
  sensor: {http: {url: "http://127.0.0.1:1"}}
gates:
  power: {probes: [sensor]}
`

// TestStorm fails every node in the same second, under the default budget.
func TestStorm(t *testing.T) {
	size := *stormSize
	require.True(t, size > 0 && size <= 5000 && size%10 == 0, "-nodes must be a multiple of 10, up to 5000")
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	g := newGroup(t, lab.New(t, lab.Options{NoScheduler: true, Audit: true}), "storm")
	g.patience += size / 200
	g.always(atMost(size / 10))
	for i := range size {
		g.register(t, fmt.Sprint("node-", i))
	}
	file, err := config.Parse([]byte(stormConfig))
	require.NoError(t, err)
	settings, err := file.For(nil)
	require.NoError(t, err)

	var broken atomic.Bool
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	members := make([]*member, size)
	setBroken := func(to bool) {
		broken.Store(to)
		for _, m := range members {
			m.check <- struct{}{}
		}
	}

	cost := g.measure(t, "start-up", 0, func() {
		for i := range members {
			m := newMember(t, g, fmt.Sprint("node-", i), settings.Policy)
			running.Go(func() { m.reporter.Run(t.Context()) })
			running.Go(func() { m.run(t.Context(), &broken) })
			// As in a rolling update, a few start at a time.
			if members[i] = m; i%20 == 19 {
				g.awaitCount(t, i+1, recovered)
			}
		}
		g.awaitCount(t, size, recovered)
	})
	assert.LessOrEqual(t, cost.others, 5.0)

	assert.Zero(t, g.measure(t, "idle", 0, func() {}).others)

	cost = g.measure(t, "storm", *stormLength, func() {
		setBroken(true)
		g.settle(t, size, size/10)
		g.awaitCount(t, size-size/10, func(n *corev1.Node) bool {
			return strings.Contains(n.Annotations[nodeapi.StateAnnotation], string(nodeapi.BudgetSpent))
		})
	})
	assert.LessOrEqual(t, cost.others, 12.0)
	// Three slots an attempt, with waits that double from one second to one minute or more.
	assert.LessOrEqual(t, cost.slotTries, 3*(2+math.Log2(cost.took.Seconds())+cost.took.Minutes()))

	cost = g.measure(t, "recovery", 0, func() {
		setBroken(false)
		g.awaitCount(t, size, recovered)
		g.settle(t, 0, 0)
	})
	assert.LessOrEqual(t, cost.others, 10.0)
}

func (g *group) awaitCount(t *testing.T, want int, matches func(*corev1.Node) bool) {
	t.Helper()
	g.eventually(t, func(nodes census) error {
		if n := nodes.count(matches); n != want {
			return fmt.Errorf("%d nodes are as wanted, not %d", n, want)
		}
		return nil
	})
}

// A cost is in requests for each node, leaving out those that had to be made again.
type cost struct {
	slotTries, others float64
	took              time.Duration
}

// measure logs the agents' requests during a phase, and for a while after it.
func (g *group) measure(t *testing.T, name string, least time.Duration, phase func()) (c cost) {
	start := time.Now()
	phase()
	settled := time.Since(start)
	time.Sleep(max(least-settled, 2*time.Second+time.Duration(*stormSize)*10*time.Millisecond))
	c.took = time.Since(start)

	all, err := g.cluster.Requests()
	require.NoError(t, err)
	requests := all.By(g.user.Username).Where(func(r lab.Request) bool { return r.Time.After(start) })
	perNode := func(n int) float64 { return float64(n) / float64(*stormSize) }
	counts := map[string]int{}
	for _, r := range requests {
		counts[fmt.Sprint(r.Verb, " ", r.Resource, " ", r.Code)]++
		if r.Verb == "create" && r.Resource == "leases" {
			c.slotTries += perNode(1)
		} else if r.Code < 300 {
			c.others += perNode(1)
		}
	}
	t.Logf("%s: settled in %.1f s; %.2f requests a node in %.0f s", name, settled.Seconds(), perNode(len(requests)), c.took.Seconds())
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("  %6.2f %s", perNode(counts[kind]), kind)
	}
	return c
}

// A member is an agent without its process and probes: a real engine, and a
// real reporter with a connection of its own.
type member struct {
	policy   verdict.Policy
	reporter *reporter.Reporter
	check    chan struct{}
}

func newMember(t *testing.T, g *group, name string, policy verdict.Policy) *member {
	access := rest.CopyConfig(g.user.Config)
	access.Dial = new(net.Dialer).DialContext // keeps client-go from sharing the connection
	r, err := reporter.New(access, name, g.name)
	require.NoError(t, err)
	return &member{policy: policy, reporter: r, check: make(chan struct{}, 2)}
}

var powerLost = &probes.Reason{Name: "PowerLost", Severity: probes.Fail}

func (m *member) run(ctx context.Context, broken *atomic.Bool) {
	booted := time.Now().Add(-time.Hour)
	now := func() verdict.Moment { return verdict.Moment{Uptime: time.Since(booted), Wall: time.Now()} }
	engine := verdict.New(now(), "boot", m.policy, verdict.State{})
	for {
		if node, ok := m.reporter.Current(); ok {
			engine.ObserveNode(now(), node)
		}
		for _, p := range m.policy.Probes {
			result := probes.Result{Absent: p.Name != "sensor"}
			if !result.Absent && broken.Load() {
				result.Add(powerLost.On("psu0", "no input"))
			}
			engine.Record(now(), verdict.Report{Probe: p.Name, Started: now().Uptime, Result: result})
		}
		plan := engine.Step(now())
		m.reporter.Publish(plan)
		m.reporter.RecordEvents(engine.TakeEvents()...)

		var again <-chan time.Time
		if sensor, _ := plan.Summary.Probe("sensor"); sensor.FailsAt != 0 || sensor.RecoversAt != 0 {
			again = time.After(time.Second)
		}
		select {
		case <-again:
		case <-m.check:
		case <-m.reporter.Changes():
		case <-ctx.Done():
			return
		}
	}
}
