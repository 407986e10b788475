package maintenance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/nodejob"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/test/lab"
)

// acceptanceOptions takes further keys of the section "acceptance", and then further sections.
func acceptanceOptions(keys, sections string) lab.ControllerOptions {
	return lab.ControllerOptions{
		Config: `leader: {leaseDuration: 2s}
acceptance:
  enabled: true
  retryAfter: 0s
  attempts: 2
  tests:
    burn: {job: job.yaml, output: nodefit}
    site-check: {job: job.yaml, selector: node.kubernetes.io/instance-type=checked}
  ` + keys + "\n" + sections,
		Files: map[string]string{"job.yaml": jobManifest},
	}
}

var wrongBit = testreport.DataCorrupted.On("node1", "bit 17 was wrong in 1 word").About(nodeapi.Part{Kind: "dimm", Location: "DIMM_B2"})

func TestAcceptance(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.NewController(t, acceptanceOptions("maxAtOnce: 100%",
		"repair: {enabled: true, mode: enforce, after: 0s, patience: 3s, selector: node.kubernetes.io/instance-type=repaired, stop: {alike: 9}, maxUnavailable: 9, pools: {maxUnavailable: 100%}, jobs: {reboot: job.yaml}}"))
	config := acceptingConfig("maxTainted: 100%")

	t.Run("a new node, a plain reboot, and new firmware", func(t *testing.T) {
		t.Parallel()
		m := s.join(t, "new", "new", config, passes)
		first := m.node()
		m.await(isInService)
		versions, err := s.History(t.Context(), first)
		require.NoError(t, err)
		for _, node := range versions {
			assert.True(t, len(node.Spec.Taints) > 0 || testsOf(node).Result.Status() == nodeapi.OK, "it was in service before it had passed")
		}
		assert.Regexp(t, `(?s)Test: +burn at .*: passed\n.*bandwidth +node1 +190 GB/s +too few peers`, s.succeeds(t, "explain", m.Node, "-o", "wide"))
		s.awaitNoJobOn(t, m.Node)

		m.reboot()
		m.await(isInService)
		assert.Len(t, m.testsRun(), 1)

		m.Kill()
		require.NoError(t, m.Host.Write("sys/class/dmi/id/bios_version", "2.5.0\n"))
		m.reboot()
		m.await(isInService)
		assert.Len(t, m.testsRun(), 2)
		s.shows(t, `TestsStarted +running burn, because its parts or their firmware have changed \(machine\)`, "explain", m.Node)
	})

	t.Run("a wrong bit keeps it out, until the tests pass", func(t *testing.T) {
		t.Parallel()
		m := s.join(t, "faulty", "checked", config, func(string) testRun { return burnRun(190, wrongBit) })
		m.await(acceptanceIs(nodeapi.Closed), hasAcceptanceTaint)
		assert.Equal(t, []string{"burn"}, m.testsRun(), "a failure ends the run")
		assert.Regexp(t, `(?s)Test: +burn at .*: failed; its log is that of the Job kube-system/nodefit-acceptance-faulty-.*DataCorrupted \(fail\)\s+`+
			`Part: +node1 \(dimm, DIMM_B2\)\s+Evidence: +bit 17 was wrong.*Action: +replace.*Clears: +once the tests pass again`, s.succeeds(t, "explain", m.Node))

		m.onTest(func(string) testRun { return testRun{log: "no such file\n", exit: 127} })
		assert.Contains(t, s.fails(t, "accept", m.Node), "bit 17 was wrong", "a test that cannot be run does not clear a failure")
		assert.True(t, acceptanceIs(nodeapi.Closed)(m.node()))

		m.onTest(func(name string) testRun {
			if name == "burn" {
				return burnRun(190)
			}
			return testRun{log: "the fabric is miswired\n", exit: 1}
		})
		assert.Contains(t, s.fails(t, "accept", m.Node), "TestFailed: site-check: it exited with status 1, after printing: the fabric is miswired")
		m.onTest(passes)
		assert.Regexp(t, `Test burn: passed\nTest site-check: passed\n`, s.succeeds(t, "accept", m.Node))
		m.await(isInService)
	})

	t.Run("one that cannot be tested ends as its gate says", func(t *testing.T) {
		t.Parallel()
		hasty := acceptingConfig("unknownTimeout: 15s")
		m := s.join(t, "untestable", "untestable", hasty, func(string) testRun { return testRun{log: "Killed\n", exit: 137} })
		m.await(acceptanceIs(nodeapi.Open), acceptanceSays("Unknown TestsDue: .*the gate has stopped waiting, and they could not be run: burn: "))
		assert.Len(t, m.testsRun(), 2)
		assert.Equal(t, corev1.ConditionFalse, lab.Condition(m.node(), nodeapi.ReplacementCondition).Status)
		s.succeeds(t, "ack", m.Node, "acceptance")
		m.await(isInService, acceptanceSays("True NotTested"))
	})

	t.Run("one that goes down twice under a test fails", func(t *testing.T) {
		t.Parallel()
		started := make(chan struct{}, 2)
		m := s.join(t, "crashing", "crashing", config, func(string) testRun { started <- struct{}{}; return testRun{neverEnds: true} })
		for range 2 {
			m.await(func(*corev1.Node) bool { return len(started) > 0 })
			<-started
			m.reboot()
		}
		m.await(acceptanceIs(nodeapi.Closed), acceptanceSays("False RebootedUnderTest"))
	})

	t.Run("a node at work is tested only when asked", func(t *testing.T) {
		t.Parallel()
		m := s.add(t, server(64), []string{"working"})[0]
		m.runPod("training")
		assert.Contains(t, s.fails(t, "accept", m.Node), "it has no acceptance gate")
		assert.Contains(t, s.fails(t, "maintain", m.Node, "--reason=BIOS", "--run=true", "--require-tests"), "acceptance gate is switched off")
		before := m.node()
		require.NoError(t, m.WriteConfig(config))
		m.await(isInService, acceptanceSays("True NotTested"))
		versions, err := s.History(t.Context(), before)
		require.NoError(t, err)
		assert.False(t, slices.ContainsFunc(versions, func(node *corev1.Node) bool { return len(node.Spec.Taints) > 0 }))

		assert.Contains(t, s.fails(t, "accept", m.Node), "would disturb default/training")
		assert.Contains(t, s.succeeds(t, "accept", m.Node, "--force", "--dry-run"), "would ask")
		assert.Empty(t, m.testsRun())
		assert.Regexp(t, `(?s)"status": "ok".*"besidePods": true`, s.succeeds(t, "accept", m.Node, "--force", "-o", "json"))

		t.Log("A wave that requires the tests halts when they fail, and a release runs them again by itself.")
		m.onTest(func(string) testRun { return burnRun(190, wrongBit) })
		assert.Contains(t, s.fails(t, "maintain", m.Node, "--reason=BIOS", "--run=true", "--require-tests", "--max-unavailable=9"), "bit 17 was wrong")
		assert.True(t, isCordoned(m.node()))
		m.onTest(passes)
		assert.Contains(t, s.succeeds(t, "release", m.Node), "waiting for the acceptance tests")
		assert.Len(t, m.testsRun(), 3)
		s.succeeds(t, "maintain", m.Node, "--reason=cables", "--run=true", "--max-unavailable=9")
		assert.Len(t, m.testsRun(), 3, "other work calls for none")
	})

	t.Run("a repaired node is tested before its release", func(t *testing.T) {
		t.Parallel()
		m := s.join(t, "repaired", "repaired", config, passes)
		m.await(isInService)
		m.rebootsWhenAsked(nothing)
		var wasOut atomic.Bool
		m.onTest(func(string) testRun {
			wasOut.Store(recordOf(m.node()).Phase == fleet.Worked)
			return burnRun(190)
		})
		require.NoError(t, m.breakMemory())
		m.awaitRepairs(1)
		assert.Len(t, m.testsRun(), 2)
		assert.True(t, wasOut.Load())
	})

	t.Run("tests that cannot be run do not count against a repair", func(t *testing.T) {
		t.Parallel()
		m := s.join(t, "unproven", "repaired", config, passes)
		m.await(isInService)
		m.rebootsWhenAsked(nothing)
		m.onTest(func(string) testRun { return testRun{exit: 127} })
		require.NoError(t, m.breakMemory())
		ticket := fleet.RepairsOf(m.await(isCordoned, hasFailed)).Ticket
		assert.Contains(t, ticket.Why, "it has not been tested")
		assert.False(t, ticket.RepairFailed)

		t.Log("A release that is interrupted leaves its test running, and the next one waits for that.")
		mayEnd := make(chan struct{})
		m.onTest(func(string) testRun {
			select {
			case <-mayEnd:
			case <-t.Context().Done():
			}
			return burnRun(190)
		})
		before := len(m.testsRun())
		first := s.start(t, "release", m.Node)
		m.await(func(*corev1.Node) bool { return len(m.testsRun()) > before })
		first.interrupt()
		second := s.start(t, "release", m.Node)
		second.prints("burn is under way")
		close(mayEnd)
		second.exits(0)
		assert.Len(t, m.testsRun(), before+1)
	})

	t.Run("no test is for a control-plane node", func(t *testing.T) {
		t.Parallel()
		m := s.boot(t, server(64), lab.Node("exempt", map[string]string{"node-role.kubernetes.io/control-plane": ""}, lab.JoinTaint), config, passes)
		m.await(isInService, acceptanceSays("True NotTested: none of the controller's tests"))
		s.succeeds(t, "release", m.Node)
		assert.Contains(t, s.fails(t, "release", m.Node, "--require-tests"), "it has not been tested")
		assert.Empty(t, m.testsRun())
	})

	t.Run("a slow link among like nodes", func(t *testing.T) {
		t.Parallel()
		speed := func(gbps float64) func(string) testRun { return func(string) testRun { return burnRun(gbps) } }
		early := s.join(t, "early", "peer", config, speed(95))
		early.await(isInService, acceptanceSays("True Healthy"))
		for i, gbps := range []float64{188, 190, 191, 193, 186} {
			s.addTestedNode(t, fmt.Sprint("peer", i), early, gbps)
		}
		var tries atomic.Int32
		slow, noisy, other := s.join(t, "slow", "peer", config, speed(101)), s.join(t, "noisy", "peer", config, func(string) testRun {
			return burnRun([]float64{90, 189}[min(1, tries.Add(1)-1)])
		}), s.join(t, "other-model", "small", config, speed(90))

		slow.await(acceptanceIs(nodeapi.Closed))
		assert.Len(t, slow.testsRun(), 2)
		assert.Regexp(t, `(?s)SlowAmongPeers \(fail\)\s+Part: +node1\s+Evidence: +bandwidth is 101 GB/s, which is 53% of the median of \d like nodes, 189 GB/s.*PEERS' MEDIAN`,
			s.succeeds(t, "explain", slow.Node))
		noisy.await(isInService, acceptanceSays("True Healthy"))
		other.await(isInService, acceptanceSays("True Healthy"))
		early.await(isInService, acceptanceSays("True SlowAmongPeers"))
	})
}

// addTestedNode adds a Node with no agent, whose result is like a machine's but for its figure.
func (s *site) addTestedNode(t *testing.T, name string, like *machine, gbps float64) {
	record := testsOf(like.node())
	record.Result.Tests[0].Figures[0].Value = gbps
	node := lab.Node(name, nil)
	node.Annotations = map[string]string{nodeapi.AcceptanceAnnotation: record.Encode()}
	require.NoError(t, s.AddNode(t.Context(), node))
}

func (s *site) awaitNoJobOn(t *testing.T, node string) {
	t.Helper()
	require.NoError(t, lab.Await(t.Context(), func(ctx context.Context) error {
		jobs, err := s.Client.BatchV1().Jobs("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, job := range jobs.Items {
			if job.Annotations[nodejob.NodeAnnotation] == node {
				return errors.New("it still has the Job " + job.Name)
			}
		}
		return nil
	}))
}

func TestATestThatFailsEverywhereComesUnderTheBudgetAndTheLimit(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	before, err := s.GetNode(t.Context(), bookmarkNode)
	require.NoError(t, err)
	config := acceptingConfig("maxTainted: 1")
	mayEnd := make(chan struct{})
	var machines []*machine
	for _, name := range numbered("n", 5) {
		machines = append(machines, s.join(t, name, "one", config, func(string) testRun {
			select {
			case <-mayEnd:
			case <-t.Context().Done():
			}
			return burnRun(190, wrongBit)
		}))
	}
	for _, m := range machines {
		m.await(hasAcceptanceTaint, acceptanceSays("the controller has not started them"))
	}
	controller := s.NewController(t, acceptanceOptions("maxAtOnce: 2", ""))
	for _, m := range machines {
		m.await(func(node *corev1.Node) bool {
			return len(m.testsRun()) > 0 || acceptanceSays("they wait for a turn, with 2 at a time")(node)
		})
	}
	t.Log("A new leader carries on with the same Jobs.")
	controller.Kill()
	require.NoError(t, controller.Restart(t.Context()))
	close(mayEnd)

	tainted := 0
	for _, m := range machines {
		node := m.await(acceptanceIs(nodeapi.Closed), func(node *corev1.Node) bool {
			gate, _ := fleet.Read(node).Summary.Gate(nodeapi.AcceptanceName)
			return lab.HasTaint(node, "nodefit.io/acceptance") || gate.Withheld == nodeapi.BudgetSpent && len(node.Spec.Taints) == 0
		})
		tainted += len(node.Spec.Taints)
		assert.Len(t, m.testsRun(), 1)
	}
	assert.Equal(t, 1, tainted)
	assert.Equal(t, 2, s.mostRunsAtOnce(t, before.ResourceVersion, len(machines)))
}

// mostRunsAtOnce goes through every version of every Node, until some number of runs have ended.
func (s *site) mostRunsAtOnce(t *testing.T, since string, runs int) (most int) {
	changes, err := s.Client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{ResourceVersion: since, TimeoutSeconds: new(int64(60))})
	require.NoError(t, err)
	defer changes.Stop()
	running := map[string]bool{}
	for change := range changes.ResultChan() {
		node := change.Object.(*corev1.Node)
		if testsOf(node).Run != nil {
			running[node.Name] = true
		} else if running[node.Name] {
			delete(running, node.Name)
			runs--
		}
		if most = max(most, len(running)); runs == 0 {
			return most
		}
	}
	require.Fail(t, "the watch ended early")
	return 0
}

func TestIdleNodesAreRetestedAndGiveWay(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	config := acceptingConfig("maxTainted: 100%")
	start := func(name string, labels map[string]string, test func(string) testRun) *machine {
		m := s.boot(t, server(64), lab.Node(name, labels), config, test)
		m.await(isInService)
		return m
	}
	busy := start("busy", nil, passes)
	busy.runPod("training")
	controlPlane := start("control-plane", map[string]string{"node-role.kubernetes.io/control-plane": ""}, passes)
	wanted := start("wanted", nil, func(string) testRun { return testRun{neverEnds: true} })
	worn := start("worn", nil, passes)
	s.NewController(t, acceptanceOptions("maxAtOnce: 100%\n  retest: {every: 2s}", ""))

	wanted.await(isInService, func(*corev1.Node) bool { return len(wanted.testsRun()) > 0 })
	wanted.runPod("web")
	s.awaitNoJobOn(t, wanted.Node)
	wanted.await(isInService, func(node *corev1.Node) bool { return testsOf(node).Run == nil })
	s.shows(t, "TestsCalledOff +they give way to default/web", "explain", wanted.Node)

	worn.await(isInService, acceptanceSays("True Healthy"))
	worn.onTest(func(string) testRun { return testRun{exit: 137} })
	s.shows(t, "TestsNotRun", "explain", worn.Node)
	assert.True(t, isInService(worn.node()), "a retest that says nothing changes nothing")
	worn.onTest(func(string) testRun { return burnRun(190, wrongBit) })
	worn.await(acceptanceIs(nodeapi.Closed), hasAcceptanceTaint)

	assert.Empty(t, slices.Concat(busy.testsRun(), controlPlane.testsRun()))
	assert.Len(t, wanted.testsRun(), 1)
	var report struct{ Acceptance acceptance.Record }
	require.NoError(t, json.Unmarshal([]byte(s.succeeds(t, "explain", worn.Node, "-o", "json")), &report))
	assert.Equal(t, "DIMM_B2", report.Acceptance.Result.Tests[0].Findings[0].Part.Location)
}
