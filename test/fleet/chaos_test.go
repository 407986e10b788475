package fleet

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/test/lab"
)

var (
	chaosSeed  = flag.Uint64("seed", 1, "the seed of TestChaos")
	chaosSteps = flag.Int("steps", 100, "how many faults TestChaos causes")
)

const (
	// maxEra is the most steps in a row with a mix of releases, or with only today's.
	maxEra = 100
	// overdue is the age from which a fault holds up the next step until it is published.
	overdue = 2 * time.Second

	foreignKey = "example.com/theirs"
)

// chaosPools gives each victim its pool. Scaling adds nodes to the first.
var chaosPools = []string{"a", "a", "a", "a", "b", "b"}

// A victim is a node, and what the test knows to be true of it.
type victim struct {
	*node
	pool string
	// brokenAt is zero while the sensor is well.
	brokenAt time.Time
	faults   int32
	// turn is the value of the other writer's entries.
	turn int
	// old is set while it runs the first release.
	old, off bool
	// undo ends a hang, a power cut or a maintenance, at the step undoAt or at the next of them.
	undo   func()
	undoAt int
}

type chaos struct {
	*group
	t       *testing.T
	random  *rand.Rand
	victims []*victim
	limits  *limitWatch
	// oldAgent is the first release's program. It is used only while mixed is set.
	oldAgent string
	mixed    bool
	step     int
	spares   int
}

// TestChaos causes random mishaps, and checks the promises after each. The seed
// fixes their order, though not how they fall among the agents' own steps.
func TestChaos(t *testing.T) {
	t.Parallel()
	if !lab.OwnMounts(t) {
		return
	}
	c := newChaos(t)
	var deck []int
	for i, m := range mishaps {
		deck = append(deck, slices.Repeat([]int{i}, m.weight)...)
	}
	counts := map[string]int{}
	for c.step = range *chaosSteps {
		if c.step%min(maxEra, max(1, *chaosSteps/2)) == 0 {
			c.startEra()
		}
		m, v := mishaps[deck[c.random.IntN(len(deck))]], c.victims[c.random.IntN(len(c.victims))]
		t.Logf("%s step %d: %s: %s", time.Now().UTC().Format("15:04:05.000"), c.step, v.Node, m.name)
		m.cause(c, v)
		counts[m.name]++
		if c.step%200 == 40 { // too slow to leave to chance
			c.cluster.StopAPIServer()
			require.NoError(t, c.cluster.StartAPIServer(t.Context()))
			counts["API server restart"]++
		}
		time.Sleep(time.Duration(c.random.IntN(300)) * time.Millisecond)
		c.checkPromises()
	}
	c.converge()
	t.Logf("seed %d: %v", *chaosSeed, counts)
	c.see(func() { t.Logf("states in which each limit was reached: %v", c.limits.reached) })
}

func newChaos(t *testing.T) *chaos {
	release, err := lab.BuildFirstRelease(t.Context())
	require.NoError(t, err)
	c := &chaos{t: t, random: rand.New(rand.NewPCG(*chaosSeed, 0)), limits: newLimitWatch(), oldAgent: release.Agent}
	c.group = newGroup(t, lab.New(t, lab.Options{NoScheduler: true}), "chaos")
	for i, n := range c.addNodesWith(t, len(chaosPools), func(n *node) string { return (&victim{node: n}).usualConfig() }) {
		v := &victim{node: n, pool: chaosPools[i]}
		v.update(func(n *corev1.Node) { n.Labels["pool"] = v.pool })
		require.NoError(t, v.Host.WriteAll(chaosHardware))
		c.victims = append(c.victims, v)
		c.writeForeign(v)
		c.always(v.staysFailed())
	}
	c.always(c.limits.never)
	return c
}

// startEra switches between a mix of releases and only today's. The first release knows nothing
// of slots that are taken over, so no node is absent while it runs, as the upgrade guide asks.
func (c *chaos) startEra() {
	c.mixed = !c.mixed
	c.mendAll()
	c.scaleTo(0)
	c.healAll()
	c.see(c.limits.forgetSizes)
	for i, v := range c.victims {
		c.switchRelease(v, c.mixed && i%2 == 0)
	}
}

// staysFailed is the rule that a fault, once published, is not published as
// health while it lasts.
func (v *victim) staysFailed() func(census) error {
	var published int32
	return func(nodes census) error {
		node, status := nodes[v.Node], v.status.Load()
		switch {
		case node == nil:
		case status != published && status != http.StatusOK && lab.Condition(node, sensorCondition).Status == corev1.ConditionFalse:
			if strings.HasSuffix(lab.Condition(node, sensorCondition).Message, fmt.Sprint("answers ", status)) {
				published = status
			}
		case status != published:
			published = 0
		case healthy(node):
			return fmt.Errorf("%s was published healthy at %v, during the fault %d", v.Node, time.Now().UTC(), status)
		}
		return nil
	}
}

// foreign returns the entries of a Node that are not an agent's.
func foreign(n *corev1.Node) (entries []string) {
	for key, value := range n.Labels {
		entries = append(entries, "label "+key+"="+value)
	}
	for key, value := range n.Annotations {
		entries = append(entries, "annotation "+key+"="+value)
	}
	for _, t := range n.Spec.Taints {
		entries = append(entries, "taint "+t.Key+"="+t.Value)
	}
	for _, c := range n.Status.Conditions {
		entries = append(entries, fmt.Sprintf("condition %s=%s %s", c.Type, c.Status, c.Message))
	}
	return slices.DeleteFunc(entries, func(entry string) bool {
		return strings.Contains(entry, "nodefit") || strings.HasPrefix(entry, "label declared.feature.") || strings.HasPrefix(entry, "condition Ready=")
	})
}

// revive does the kubelet's job.
func (c *chaos) revive() {
	for _, v := range c.victims {
		if !v.alive() && !v.off {
			// An agent may be killed again before it is seen to have started.
			if err := v.Restart(c.t.Context()); v.alive() {
				require.NoError(c.t, err)
			}
		}
	}
}

// awaitAll is eventually, with agents that may be killed meanwhile.
func (c *chaos) awaitAll(reached func(census) error) {
	c.t.Helper()
	c.eventually(c.t, func(nodes census) error {
		c.revive()
		return reached(nodes)
	})
}

func (c *chaos) checkPromises() {
	for _, v := range c.victims {
		if c.step >= v.undoAt {
			v.endOutage()
		}
	}
	c.revive()
	for _, v := range c.victims {
		node := v.await(func(*corev1.Node) bool { return true })
		theirs := fmt.Sprint(foreignKey, "=", v.turn)
		require.ElementsMatch(c.t, []string{
			"label " + theirs, "annotation " + theirs, "taint " + theirs, fmt.Sprint("condition ", foreignKey, "=True ", v.turn),
			"label group=chaos", "label pool=" + v.pool, "label kubernetes.io/os=linux", "label kubernetes.io/hostname=" + v.Node,
		}, foreign(node))
		if !v.off && !v.brokenAt.IsZero() && time.Since(v.brokenAt) > overdue {
			c.awaitAll(func(nodes census) error {
				if healthy(nodes[v.Node]) {
					return fmt.Errorf("%s is published healthy after failing for %v", v.Node, time.Since(v.brokenAt))
				}
				return nil
			})
		}
	}
	c.awaitAll(c.limits.atPresentSize)
	c.testify(c.t)
}

// mendAll ends every mishap but the faults.
func (c *chaos) mendAll() {
	for _, v := range c.victims {
		v.endOutage()
		v.proxy.Mend()
		v.reconfigure(v.usualConfig())
	}
	c.revive()
}

// healAll ends the faults, and waits until no taint or Lease is left.
func (c *chaos) healAll() {
	for _, v := range c.victims {
		if !v.brokenAt.IsZero() {
			c.flip(v)
		}
	}
	// Damage that an agent had not yet read when it was acknowledged needs another acknowledgement.
	acknowledged := map[string]time.Time{}
	c.awaitAll(func(nodes census) (err error) {
		for _, v := range c.victims {
			if damaged(nodes[v.Node]) && time.Since(acknowledged[v.Node]) > overdue {
				acknowledged[v.Node] = time.Now()
				v.acknowledge()
			}
			if !recovered(nodes[v.Node]) || anyFailedTaint(nodes[v.Node]) {
				err = fmt.Errorf("%s has not recovered", v.Node)
			}
		}
		if leases, _ := c.leasesWith(c.t.Context(), ""); err == nil && len(leases) > 0 {
			err = fmt.Errorf("the Lease %s of %s is left", leases[0].Name, *leases[0].Spec.HolderIdentity)
		}
		return err
	})
}

// converge ends the mishaps, and checks that a fault on every node still uses the whole budget.
func (c *chaos) converge() {
	c.mixed = true
	c.startEra()
	for _, v := range c.victims {
		c.flip(v)
	}
	c.awaitCount(c.t, len(c.victims), failing)
	c.awaitAll(func(nodes census) error {
		if n := nodes.count(tainted); n != chaosMaxTainted.Of(len(c.victims)) {
			return fmt.Errorf("%d nodes are tainted", n)
		}
		return nil
	})
	c.healAll()
	c.checkPromises()
}
