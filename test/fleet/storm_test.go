package fleet

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"net/http"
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
ruleset: 2
mode: enforce
damping: {failAfter: 2s, recoverAfter: 2s}
custom:
  sensor: {http: {url: "http://127.0.0.1:1"}}
gates:
  hardware: {enabled: false}
  power: {probes: [sensor, memory]}
`

// TestStorm fails every node in the same second, under the default budget. Once that is spent,
// one node in fifty that is still untainted has an uncorrected memory error.
func TestStorm(t *testing.T) {
	size := *stormSize
	require.True(t, size > 0 && size <= 5000 && size%10 == 0, "-nodes must be a multiple of 10, up to 5000")
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	g := newGroup(t, lab.New(t, lab.Options{NoScheduler: true, Audit: true}), "storm")
	g.patience += size / 200
	g.always(func(nodes census) error {
		// Parsing every annotation in every state would be too slow.
		forThreshold := func(n *corev1.Node) bool {
			return tainted(n) && !strings.Contains(n.Annotations[nodeapi.StateAnnotation], `"limit":"maxDamaged"`)
		}
		if n := nodes.count(forThreshold); n > size/10 {
			return fmt.Errorf("%d nodes are tainted for a threshold, under a budget of %d", n, size/10)
		}
		return nil
	})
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
			m.damaged.Store(false)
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

	damagedNodes := max(1, size/50)
	var waiting []*member
	cost = g.measure(t, "storm", *stormLength, func() {
		start := time.Now()
		setBroken(true)
		g.awaitCount(t, size/10, tainted)
		g.see(func() {
			waiting = slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return tainted(g.nodes[m.name]) })
		})
		spent := time.Now()
		for _, m := range waiting[:damagedNodes] {
			m.damaged.Store(true)
			m.check <- struct{}{}
		}
		g.awaitCount(t, damagedNodes, func(n *corev1.Node) bool { return damaged(n) && tainted(n) })
		t.Logf("the budget was spent after %.1f s, and %d damaged nodes were tainted %.1f s after that",
			spent.Sub(start).Seconds(), damagedNodes, time.Since(spent).Seconds())
		g.settle(t, size, size/10+damagedNodes)
		g.awaitCount(t, size-size/10-damagedNodes, func(n *corev1.Node) bool {
			return strings.Contains(n.Annotations[nodeapi.StateAnnotation], string(nodeapi.BudgetSpent))
		})
	})
	assert.LessOrEqual(t, cost.others, 12.0)
	// Three requests an attempt, with waits that double from one second to one minute or more.
	// The nodes at the front of the line ask more often, which shows in a small cluster.
	front := 3.0 / float64(size) * 5 * cost.took.Minutes()
	assert.LessOrEqual(t, cost.budget, 3*(3+math.Log2(cost.took.Seconds())+cost.took.Minutes()+front))

	cost = g.measure(t, "recovery", 0, func() {
		setBroken(false)
		for _, m := range waiting[:damagedNodes] {
			require.NoError(t, g.cluster.Annotate(t.Context(), m.name, nodeapi.AckPrefix+"memory", "1"))
		}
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
	budget, others float64
	took           time.Duration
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
		switch {
		case r.Code == http.StatusTooManyRequests:
		case r.Resource == "leases", r.Resource == "nodes" && r.Verb == "list":
			c.budget += perNode(1)
		case r.Code < 300:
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
	name     string
	damaged  atomic.Bool
	policy   verdict.Policy
	reporter *reporter.Reporter
	check    chan struct{}
}

func newMember(t *testing.T, g *group, name string, policy verdict.Policy) *member {
	access := rest.CopyConfig(g.user.Config)
	access.Dial = new(net.Dialer).DialContext // keeps client-go from sharing the connection
	r, err := reporter.New(access, name, g.name)
	require.NoError(t, err)
	return &member{name: name, policy: policy, reporter: r, check: make(chan struct{}, 2)}
}

var (
	powerLost = &probes.Reason{Name: "PowerLost", Severity: probes.Fail}
	dataLost  = &probes.Reason{Name: "UncorrectedMemoryError", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot}
)

func (m *member) run(ctx context.Context, broken *atomic.Bool) {
	booted := time.Now().Add(-time.Hour)
	now := func() verdict.Moment { return verdict.Moment{Uptime: time.Since(booted), Wall: time.Now()} }
	engine := verdict.New(now(), "boot", m.policy, verdict.State{})
	for {
		if node, ok := m.reporter.Current(); ok {
			engine.ObserveNode(now(), node)
		}
		for _, p := range m.policy.Probes {
			result := probes.Result{Absent: p.Name != "sensor" && p.Name != "memory"}
			if p.Name == "sensor" && broken.Load() {
				result.Add(powerLost.On("psu0", "no input"))
			}
			if p.Name == "memory" && m.damaged.Load() {
				result.Add(dataLost.On("DIMM_A1", "lost data"))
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
