package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/lookup"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/request"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/screen"
	"nodefit.io/nodefit/internal/agentrequest"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// maxIdentify keeps a forgotten LED from leading a technician to the wrong machine next week.
const maxIdentify = 24 * time.Hour

type identifyFlags struct {
	length, timeout time.Duration
	off, dryRun     bool
	format          screen.Format
}

func (p *plugin) identifyCommand() *cobra.Command {
	var flags identifyFlags
	cmd := &cobra.Command{
		Use:   "identify NODE",
		Short: "Light a node's chassis LED, so that it can be found in the rack",
		Long: `Identify has the node's agent ask its BMC to light the chassis LED. The agent
renews that every two minutes, so the LED goes out about four minutes after the
agent stops, as when the node is shut down.`,
		Example: `  kubectl nodefit identify gpu-07 --for 2h
  kubectl nodefit identify gpu-07 --off`,
		Args:              exactArgs("node"),
		ValidArgsFunction: p.completeEach(nodeNames),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if flags.length < time.Second || flags.length > maxIdentify {
				return usageError(cmd, errors.New("--for must be from 1s to 24h"))
			}
			return nil
		},
		RunE: p.withCluster(func(ctx context.Context, c *cluster.Client, args []string) error {
			return p.identify(ctx, c, args[0], flags)
		}),
	}
	cmd.Flags().Var(newDuration(&flags.length, 30*time.Minute), "for", "how long to keep it lit, up to 24h")
	cmd.Flags().BoolVar(&flags.off, "off", false, "put it out now")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "only say what would be asked of the node")
	answerTimeoutFlag(cmd, &flags.timeout)
	outputFlag(cmd, &flags.format)
	cmd.MarkFlagsMutuallyExclusive("for", "off")
	return cmd
}

func (p *plugin) identify(ctx context.Context, c *cluster.Client, name string, flags identifyFlags) error {
	node, err := lookup.Node(ctx, c, name)
	if err != nil {
		return err
	}
	name = node.Name
	if n := fleet.Read(node); n.Summary == nil && !flags.off {
		problem := n.AnnotationProblem(time.Now())
		return fmt.Errorf("%s: %s. %s", name, problem.Message, advice.ForAgent(problem))
	}
	result := &request.Result{Node: name}
	report := &request.Report{Action: request.PutOutLED, DryRun: flags.dryRun, Nodes: []*request.Result{result}}
	if !flags.off {
		report.Action, report.Until = request.LightLED, time.Now().Add(flags.length).UTC()
	}
	switch {
	case !flags.dryRun:
		setLED(ctx, c, flags, report.Until, result)
	case flags.off:
		result.Set(request.WouldSend, "would put the LED out")
	default:
		result.Set(request.WouldSend, "would light the LED until %s", screen.Time(report.Until))
	}
	if flags.format.IsDocument() {
		return errors.Join(result.Err(), p.out.Show(report, flags.format))
	}
	p.printResult(result)
	return result.Err()
}

// setLED asks the agent of result.Node to light the LED or put it out, and records the answer in result.
func setLED(ctx context.Context, c *cluster.Client, flags identifyFlags, until time.Time, result *request.Result) {
	name := result.Node
	var led agentrequest.LEDRequest
	if !flags.off {
		led = agentrequest.LightLED(until, c.User(ctx))
	}
	if err := led.Send(ctx, c, name); err != nil {
		result.Fail(request.Failed, err)
		return
	}
	if flags.timeout <= 0 {
		result.Set(request.Sent, "the order is on the Node; the agent was not waited for")
		return
	}
	switch answer, err := led.Await(ctx, c, name, flags.timeout); {
	case errors.Is(err, cluster.ErrTimeout):
		result.Fail(request.Unanswered, fmt.Errorf(
			`the agent on %s has not answered in %s: it is down, or too old to light the LED. The order stays on the Node; see "kubectl nodefit explain %[1]s"`,
			name, flags.timeout))
	case err != nil:
		result.Fail(request.Failed, err)
	case answer.Error != "" && flags.off:
		result.Fail(request.Failed, fmt.Errorf("%s: the LED will go out by itself within five minutes, but could not be put out now: %s", name, answer.Error))
	case answer.Error != "":
		// Take the order back, or the LED might come on later when nobody expects it.
		takeBackErr := agentrequest.LEDRequest("").Send(ctx, c, name)
		result.Fail(request.Failed, errors.Join(fmt.Errorf("%s: the LED could not be lit: %s", name, answer.Error), takeBackErr))
	case flags.off:
		result.Set(request.Confirmed, "the LED is out")
	case !answer.Lit:
		result.Fail(request.Failed, fmt.Errorf("%s: by the node's clock, the time is already up. Check that clock, and your own", name))
	default:
		result.Set(request.Confirmed, "the LED is lit until %s", screen.Time(until))
	}
}
