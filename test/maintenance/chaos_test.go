package maintenance

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/test/lab"
	"nodefit.io/nodefit/test/lab/proxy"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the chaos test")
	kills = flag.Int("kills", 10, "how often the chaos test may kill the controller; the plugin gets a fifth of that")
)

// A gremlin stands between a program and the API server. At a random write it kills the
// program, before or after the write is made, or only loses the request or its answer.
type gremlin struct {
	access *lab.Access

	mu               sync.Mutex
	random           *rand.Rand
	victim           *lab.Process
	mayKill          int
	killed, confused int
}

func newGremlin(t *testing.T, s *site, stream uint64, mayKill int) *gremlin {
	way, access := proxy.New(t, s.Access)
	g := &gremlin{access: access, random: rand.New(rand.NewPCG(*seed, stream)), mayKill: mayKill}
	isStep := func(r *http.Request) bool { return proxy.IsWrite(r) && !strings.Contains(r.URL.Path, "/leases") }
	way.Inject(isStep, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		g.mu.Lock()
		luck, written, victim := g.random.IntN(12), g.random.IntN(2) == 0, g.victim
		kill, confuse := luck == 0 && victim != nil && g.killed < g.mayKill, luck == 1
		if kill {
			g.killed, g.victim = g.killed+1, nil
			defer victim.Kill()
		} else if confuse {
			g.confused++
		}
		g.mu.Unlock()
		switch {
		case !kill && !confuse:
			forward.ServeHTTP(w, r)
		case written:
			proxy.LoseAnswer(w, r, forward)
		default:
			proxy.Drop(w, r, nil)
		}
	})
	return g
}

func (g *gremlin) aimAt(p *lab.Process) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.victim = p
}

func (g *gremlin) report(t *testing.T, program string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	t.Logf("seed %d: %s was killed %d times, and lost %d more requests or answers", *seed, program, g.killed, g.confused)
	assert.NotZero(t, g.killed)
}

// keepRunning starts the controller again whenever it has ended, until the test does.
func keepRunning(t *testing.T, c *lab.Controller, g *gremlin) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for {
			g.aimAt(c.Process)
			select {
			case <-t.Context().Done():
				return
			case <-c.Done():
				_ = c.Restart(t.Context()) // if it has ended again, so will the next wait
			}
		}
	})
}

// A detached wave, a wave of the plugin and two repairs share a limit of three. One node of the
// detached wave loses a DIMM, and one fault cannot be mended. The witness and the kubelets check the rest.
func TestChaos(t *testing.T) {
	t.Parallel()
	const limit = 3
	s, desk := newSite(t), newHelpdesk(t)
	size := max(3, *kills/4)
	detached := s.add(t, server(64), numbered("detached-", size), "group=detached")
	byHand := s.add(t, server(64), numbered("plugin-", size), "group=plugin")
	faulty := s.add(t, server(64), []string{"mended", "broken"})
	for _, m := range detached {
		m.runPod(m.Node)
		m.onJob(func(map[string]string) error { return m.rebootWith(64) })
	}
	worse, mended, broken := detached[size-1], faulty[0], faulty[1]
	worse.onJob(func(map[string]string) error { return worse.rebootWith(48) })
	mended.rebootsWhenAsked(nothing)
	broken.rebootsWhenAsked(broken.breakMemory)

	options := repairOptions(desk, "mode: enforce, maxUnavailable: 3, pools: {maxUnavailable: 100%}")
	forController, forPlugin := newGremlin(t, s, 1, *kills), newGremlin(t, s, 2, *kills/5)
	options.As = forController.access
	controller := s.NewController(t, options)
	require.NoError(t, controller.AwaitLeading(t.Context()))
	s.succeeds(t, "maintain", "-l", "group=detached", "--reason=BIOS", "--max-unavailable=3", "--canary=1", "--soak=1s",
		"--detach", "--job", jobFile(t, jobManifest), "--await-reboot", "--patience=1s")
	keepRunning(t, controller, forController)
	require.NoError(t, mended.breakMemory())
	require.NoError(t, broken.breakMemory())

	for tries := 0; ; tries++ {
		run := s.startAs(t, forPlugin.access, "maintain", "-l", "group=plugin", "--reason=kernel", "--max-unavailable=3", "--run=true")
		forPlugin.aimAt(run.Process)
		if run.wait() == 0 {
			break
		}
		require.Less(t, tries, 10**kills, run.Log())
	}
	for _, m := range append(byHand, detached[:size-1]...) {
		m.await(isFit, inPhase(fleet.Released))
	}
	mended.awaitRepairs(1)
	worse.await(isCordoned, hasFailed)
	broken.await(isCordoned, hasFailed, hasSentTicket)
	s.shows(t, "halted", "waves")

	for _, m := range append(detached, faulty...) {
		assert.Equal(t, 1, m.jobCount(), m.Node)
	}
	for _, ticket := range desk.about(broken.Node) {
		assert.Equal(t, desk.about(broken.Node)[0].ID, ticket.ID, "a ticket that is sent again keeps its id")
	}
	_, most := s.witness.cordoned(t, "")
	assert.LessOrEqual(t, most, limit)
	forController.report(t, "the controller")
	forPlugin.report(t, "the plugin")
}
