package request

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/agentrequest"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

// clearTimeout is how long a probe is given to show what an acknowledgement has cleared.
const clearTimeout = 5 * time.Second

// Options say what to ask of the agents.
type Options struct {
	// Action is Ack, Silence or LiftSilence.
	Action Action
	Probe  string
	// Length and Reason are those of a silence.
	Length time.Duration
	Reason string
	// Timeout is how long the agents have to confirm. If it is 0 or less, nothing is waited for.
	Timeout time.Duration
	DryRun  bool
}

// A Batch is one request on its way to one or more nodes. Each step writes its results in Report.
type Batch struct {
	Report Report

	client  *cluster.Client
	options Options
	results map[string]*Result
	// targets are the nodes on which nothing has gone wrong so far.
	targets []*agentrequest.Target
	await   func(ctx context.Context, targets []*agentrequest.Target, limit time.Duration, done func(nodeapi.Probe) bool) agentrequest.Failures
}

func newBatch(c *cluster.Client, options Options) *Batch {
	report := Report{Action: options.Action, Probe: options.Probe, DryRun: options.DryRun}
	if options.Action == Silence {
		report.Until, report.Reason = time.Now().Add(options.Length).Truncate(time.Second).UTC(), nodeapi.Clean(options.Reason)
	}
	return &Batch{Report: report, client: c, options: options, results: map[string]*Result{}}
}

func (b *Batch) addResult(node string) *Result {
	result := &Result{Node: node}
	b.results[node] = result
	b.Report.Nodes = append(b.Report.Nodes, result)
	return result
}

// Send puts the request on every Node, and then waits for the agents to confirm it. In a dry run it does neither.
func (b *Batch) Send(ctx context.Context) {
	if b.options.DryRun {
		for _, t := range b.targets {
			b.results[t.Node].Set(WouldSend, "%s", b.dryRunMessage(t.Probe))
		}
		return
	}
	// The wait updates each target's probe, so the words are chosen before it.
	whenConfirmed := map[string]string{}
	for _, t := range b.targets {
		whenConfirmed[t.Node] = b.confirmedMessage(t.Probe)
	}
	request := b.request(ctx)
	b.dropFailed(agentrequest.SendAll(ctx, b.client, b.targets, request))
	if b.options.Timeout <= 0 {
		for _, t := range b.targets {
			b.results[t.Node].Set(Sent, "the order for %s is on the Node; the agent was not waited for", t.Probe.Name)
		}
		return
	}
	b.dropFailed(b.await(ctx, b.targets, b.options.Timeout, request.ConfirmedBy))
	for _, t := range b.targets {
		b.results[t.Node].Set(Confirmed, "%s", whenConfirmed[t.Node])
	}
}

// AwaitRecovery follows Send. After a confirmed ack, it waits briefly to learn whether
// each probe has recovered. It reports whether there was any such ack.
func (b *Batch) AwaitRecovery(ctx context.Context) (waited bool) {
	if b.options.Action != Ack || b.options.DryRun || b.options.Timeout <= 0 || len(b.targets) == 0 {
		return false
	}
	recovered := func(p nodeapi.Probe) bool { return p.Status == nodeapi.OK || p.Status == nodeapi.Absent }
	failures := b.await(ctx, b.targets, min(clearTimeout, b.options.Timeout), recovered)
	for _, t := range b.targets {
		result := b.results[t.Node]
		switch err := failures[t.Node]; {
		case err == nil:
			result.Status = t.Probe.Status
			result.Set(Confirmed, "%s is %s", t.Probe.Name, t.Probe.Status)
		case errors.Is(err, cluster.ErrTimeout):
			result.Status = t.Probe.Status
			result.Set(Confirmed, `%s is still %s. A cause that is still there counts again; see "kubectl nodefit explain %s".`, t.Probe.Name, t.Probe.Status, t.Node)
		default:
			result.Fail(Failed, err)
		}
	}
	return true
}

func (b *Batch) request(ctx context.Context) agentrequest.Request {
	switch b.options.Action {
	case Silence:
		return agentrequest.Silence(b.Report.Until, b.options.Reason)
	case LiftSilence:
		return agentrequest.LiftSilence()
	}
	return agentrequest.Ack(b.client.RequestID(ctx))
}

// confirmedMessage takes the probe as it was before the request.
func (b *Batch) confirmedMessage(p nodeapi.Probe) string {
	switch {
	case b.options.Action == Ack:
		return p.Name + " acknowledged"
	case b.options.Action == Silence:
		return p.Name + " silenced until " + screen.Time(b.Report.Until)
	case p.Silence == nil:
		return p.Name + " had no silence to lift"
	}
	return "lifted the silence of " + p.Name
}

func (b *Batch) dryRunMessage(p nodeapi.Probe) string {
	switch {
	case b.options.Action == Ack:
		return fmt.Sprintf("would acknowledge %s (now %s), and accept the devices that are there now", p.Name, p.Status)
	case b.options.Action == Silence:
		return fmt.Sprintf("would silence %s until %s", p.Name, screen.Time(b.Report.Until))
	case p.Silence == nil:
		return fmt.Sprintf("would lift any silence of %s; the agent reports none", p.Name)
	}
	return "would lift the silence of " + p.Name
}

// dropFailed records the failures, and leaves those nodes out of the later steps.
func (b *Batch) dropFailed(failures agentrequest.Failures) {
	for _, t := range b.targets {
		if err := failures[t.Node]; errors.Is(err, cluster.ErrTimeout) {
			b.results[t.Node].Fail(Unanswered, noAnswer(t, b.options.Timeout))
		} else if err != nil {
			b.results[t.Node].Fail(Failed, err)
		}
	}
	b.targets = slices.DeleteFunc(b.targets, func(t *agentrequest.Target) bool { return failures[t.Node] != nil })
}

func noAnswer(t *agentrequest.Target, timeout time.Duration) error {
	if t.Unusable != nil {
		return fmt.Errorf(`the agent on %s has not confirmed the order in %s, and may be unable to: %s. The order stays on the Node; see "kubectl nodefit explain %[1]s"`,
			t.Node, timeout, t.Unusable.Message)
	}
	return fmt.Errorf(`the agent on %s has not answered in %s. The order stays on the Node for when it is back; see "kubectl nodefit explain %[1]s"`, t.Node, timeout)
}
