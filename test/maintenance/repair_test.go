package maintenance

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/test/hosts"
	"nodefit.io/nodefit/test/lab"
)

const (
	webhookToken = "s3cret-token"
	webhookPath  = "/s3cret-path"
	gpuXid       = "NVRM: Xid (PCI:0000:4a:00): 119, pid=1, name=train, Timeout after 6s of waiting for RPC response from GPU0 GSP!"
)

// A helpdesk is a webhook that refuses its first request.
type helpdesk struct {
	*httptest.Server
	mu      sync.Mutex
	refused bool
	tickets []receivedTicket
}

type receivedTicket struct {
	ID, Node, Why, Markdown string
	OutOfService            bool
	Attempts                []fleet.RepairAttempt
}

func newHelpdesk(t *testing.T) *helpdesk {
	h := &helpdesk{}
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		var ticket receivedTicket
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&ticket))
		assert.Equal(t, []string{webhookPath, "Bearer " + webhookToken}, []string{r.URL.Path, r.Header.Get("Authorization")})
		if !h.refused {
			h.refused = true
			panic(http.ErrAbortHandler)
		}
		h.tickets = append(h.tickets, ticket)
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *helpdesk) about(node string) []receivedTicket {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.tickets), func(ticket receivedTicket) bool { return ticket.Node != node })
}

func hasSentTicket(node *corev1.Node) bool {
	ticket := fleet.RepairsOf(node).Ticket
	return ticket != nil && !ticket.Sent.IsZero()
}

// repairOptions takes further keys of the section "repair".
func repairOptions(h *helpdesk, keys string) lab.ControllerOptions {
	return lab.ControllerOptions{
		Config: `leader: {leaseDuration: 2s}
repair: {enabled: true, after: 0s, patience: 3s, jobs: {gpu/reset: job.yaml, reboot: job.yaml}, webhook: {urlFile: url, tokenFile: token}, ` + keys + "}",
		Files: map[string]string{"job.yaml": jobManifest, "url": h.URL + webhookPath + "\r\n", "token": webhookToken + "\n"},
	}
}

// rebootsWhenAsked makes the reboot's Job reboot the machine, and then call afterwards, as does any other Job.
func (m *machine) rebootsWhenAsked(afterwards func() error) {
	m.onJob(func(env map[string]string) error {
		if env["NODEFIT_ACTION"] == "reboot" {
			if err := m.Reboot(m.t.Context()); err != nil {
				return err
			}
		}
		return afterwards()
	})
}

func nothing() error { return nil }

func (m *machine) breakMemory() error { return m.Host.Log(0, uncorrectedError) }

func (m *machine) awaitRepairs(count int) {
	m.t.Helper()
	m.await(isFit, inPhase(fleet.Released), func(node *corev1.Node) bool { return len(fleet.RepairsOf(node).Attempts) == count })
}

func TestRepairs(t *testing.T) {
	t.Parallel()
	s, desk := newSite(t), newHelpdesk(t)
	controller := s.NewController(t, repairOptions(desk, "mode: enforce, maxUnavailable: 9, pools: {maxUnavailable: 100%}, stop: {alike: 9, failures: 9}"))
	t.Cleanup(func() { assert.NotContains(t, controller.Log(), "s3cret") })

	t.Run("a reboot mends it, once a budget lets the pods go", func(t *testing.T) {
		t.Parallel()
		m := s.add(t, server(64), []string{"mended"})[0]
		s.succeeds(t, "maintain", m.Node, "--reason=BIOS", "--run=true", "--max-unavailable=9")
		m.rebootsWhenAsked(func() error { // the firmware tells of the error once more
			return errors.Join(m.Host.Log(6, "BERT: Error records from previous boot:"), m.Host.Log(0, "[Hardware Error]: event severity: fatal"))
		})
		m.runPod("postgres")
		require.NoError(t, s.Apply(t.Context(), disruptionBudget("postgres", 1)))
		require.NoError(t, m.breakMemory())

		awaitLog(t, controller.Process, "node=mended .*waiting for PodDisruptionBudget default/postgres")
		assert.Contains(t, s.fails(t, "release", m.Node), "the controller is at work on mended")
		assert.False(t, nodeapi.TakenOver(m.node().Annotations, true), "it still counts against the taint budget")
		assert.Zero(t, m.jobCount())
		require.NoError(t, s.Apply(t.Context(), disruptionBudget("postgres", 0)))

		m.awaitRepairs(1)
		m.await(func(node *corev1.Node) bool { return len(node.Spec.Taints) == 0 && !isCordoned(node) })
		assert.Equal(t, []string{"UncorrectedMemoryError"}, m.given("NODEFIT_REASON"))
		assert.Empty(t, desk.about(m.Node))
		cured := lab.Condition(m.node(), nodeapi.RebootCondition)
		assert.Equal(t, []string{"False", ""}, []string{string(cured.Status), cured.Message})
		assert.Contains(t, s.succeeds(t, "maintain", m.Node, "--reason=BIOS", "--run=false"), "Already maintained")
	})

	t.Run("a reboot does not mend it", func(t *testing.T) {
		t.Parallel()
		m := s.add(t, server(64), []string{"broken"})[0]
		m.rebootsWhenAsked(m.breakMemory)
		require.NoError(t, m.breakMemory())

		m.await(isCordoned, hasFailed, hasSentTicket)
		assert.Equal(t, []string{"reboot"}, m.given("NODEFIT_ACTION"))
		tickets := desk.about(m.Node)
		require.Len(t, tickets, 1)
		assert.Contains(t, tickets[0].Why, "the reboot Job has not mended UncorrectedMemoryError")
		assert.Contains(t, tickets[0].Markdown, "DIMM_A1")
		assert.Len(t, tickets[0].Attempts, 1)
		assert.Regexp(t, `(?s)Repair: +reboot for UncorrectedMemoryError.*Ticket: +opened at .*, and sent`, s.succeeds(t, "explain", m.Node))

		assert.Contains(t, s.fails(t, "maintain", "-l", corev1.LabelHostname+"=broken", "--reason=kernel", "--run=true"), "under repair: broken")

		t.Log("A person takes it, mends it and releases it, and the ticket is closed.")
		s.succeeds(t, "maintain", m.Node, "--reason=replace DIMM_A1")
		s.succeeds(t, "ack", m.Node, "memory")
		s.succeeds(t, "release", m.Node)
		m.await(func(node *corev1.Node) bool { return fleet.RepairsOf(node).Ticket == nil && !isCordoned(node) })
	})

	t.Run("a fault that comes back goes up to a person", func(t *testing.T) {
		t.Parallel()
		m := s.add(t, hosts.NVIDIA(), []string{"relapsing"})[0]
		m.rebootsWhenAsked(nothing)
		for count := 1; count <= 2; count++ {
			require.NoError(t, m.Host.Log(4, gpuXid))
			m.awaitRepairs(count)
		}
		require.NoError(t, m.Host.Log(4, gpuXid))
		m.await(isCordoned, hasFailed, hasSentTicket)
		assert.Equal(t, []string{"reset", "reboot"}, m.given("NODEFIT_ACTION"))
		assert.Equal(t, "0000:4a:00.0", m.given("NODEFIT_SUBJECTS")[0])
		require.Len(t, desk.about(m.Node), 1)
		assert.True(t, desk.about(m.Node)[0].OutOfService)
	})

	t.Run("a reset that fails is followed by a reboot, which may kill its own Job", func(t *testing.T) {
		t.Parallel()
		m := s.add(t, hosts.NVIDIA(), []string{"stubborn"})[0]
		m.rebootsWhenAsked(func() error { return errors.New("exit status 1") })
		require.NoError(t, m.Host.Log(4, gpuXid))
		m.awaitRepairs(2)
		assert.Equal(t, []string{"reset", "reboot"}, m.given("NODEFIT_ACTION"))
		assert.NotContains(t, m.node().Annotations, nodeapi.AckPrefix+"gpu", "a reset that failed clears nothing")
	})

	t.Run("a fault for a person gets a ticket and no drain", func(t *testing.T) {
		t.Parallel()
		m := s.add(t, server(64), []string{"short"})[0]
		require.NoError(t, m.WriteConfig(agentConfig+"probes: {memory: {expect: {gib: 128}}}"))
		m.await(hasSentTicket)
		assert.False(t, desk.about(m.Node)[0].OutOfService)
		require.NoError(t, m.WriteConfig(agentConfig))
		m.await(func(node *corev1.Node) bool { return node.Annotations[nodeapi.RepairAnnotation] == "" })
		ever, _ := s.witness.cordoned(t, m.Node)
		assert.Empty(t, ever)
	})
}

func TestRepairsObserveAndStop(t *testing.T) {
	t.Parallel()
	s, desk := newSite(t), newHelpdesk(t)
	machines := s.add(t, server(64), numbered("n", 3))
	for _, m := range machines {
		m.rebootsWhenAsked(m.breakMemory)
		require.NoError(t, m.breakMemory())
		m.await(func(node *corev1.Node) bool { return lab.HasTaint(node, "nodefit.io/hardware") })
	}
	var controller *lab.Controller
	restart := func(keys string) {
		if controller != nil {
			require.NoError(t, controller.Stop())
		}
		controller = s.NewController(t, repairOptions(desk, keys))
	}
	awaitMetric := func(line string) {
		require.NoError(t, controller.Await(t.Context(), func(ctx context.Context) error {
			page, _ := controller.Get(ctx, "/metrics")
			if !strings.Contains(page, "nodefit_controller_"+line+"\n") {
				return errors.New("no " + line)
			}
			return nil
		}))
	}

	t.Log("In observe mode it says what it would do, and writes only Events.")
	restart("stop: {alike: 4}")
	awaitLog(t, controller.Process, `(?s)\(memory\)"\n.*But it would wait, since maxUnavailable 5% is reached`)
	s.shows(t, `WouldRepair +it would drain the node and run the reboot Job, for UncorrectedMemoryError`, "explain", "n00")
	requests, err := s.Requests()
	require.NoError(t, err)
	for kind := range requests.By(controller.Username).Writes().Count() {
		assert.Regexp(t, "events|leases", kind)
	}

	t.Log("Three nodes that fail alike stop it, and so does a closed window.")
	restart("mode: enforce")
	awaitMetric(`repair_stopped{cause="alike"} 1`)
	awaitLog(t, controller.Process, "3 or more nodes fail alike")
	restart("mode: enforce, stop: {alike: 4}, windows: [" + dayAfterTomorrow() + "]")
	awaitLog(t, controller.Process, "the next window opens at")
	ever, _ := s.witness.cordoned(t, "n")
	assert.Empty(t, ever)

	t.Log("A pool gives one node at a time, and a repair that fails stops the rest.")
	restart("mode: enforce, stop: {alike: 4, failures: 1}, maxUnavailable: 3, pools: {maxUnavailable: 1}")
	awaitLog(t, controller.Process, "pools.maxUnavailable 1 is reached")
	awaitLog(t, controller.Process, "repairs have failed on 1 or more nodes")
	awaitMetric(`repair_stopped{cause="failures"} 1`)
	ever, _ = s.witness.cordoned(t, "n")
	require.Len(t, ever, 1)

	t.Log("They go on once a person has dealt with that node.")
	s.succeeds(t, "ack", ever[0], "memory")
	s.succeeds(t, "release", ever[0])
	awaitLog(t, controller.Process, "(?s)RepairStarted.*RepairStarted")
}
