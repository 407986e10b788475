package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/preview"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
)

// maxRefusals is how many different ones are spelt out. Each combination of overrides can have its own.
const maxRefusals = 10

// ExamineConfig makes the checks that say whether a config file is safe to roll out.
func ExamineConfig(ctx context.Context, c *cluster.Client, selector string, file preview.File) (*Report, error) {
	agents, err := fleet.ListAgents(ctx, c, "")
	if err != nil {
		return nil, err
	}
	cc := configChecks{agents: agents, file: file}
	if err := eachNode(ctx, c, selector, cc.add); err != nil {
		return nil, err
	}
	r := &Report{Safe: true, Rulesets: cc.rulesets, Preview: cc.pools.Report(file)}
	daemonSets, daemonSetErr := listDaemonSets(ctx, c)
	notes := file.Notes()
	if agents.Forbidden {
		notes = append(notes, advice.CannotListAgents)
	}
	return r, r.record(slices.Concat(tolerationChecks(ctx, c, cc.gates, daemonSets, daemonSetErr), []check{
		{
			name: "agents", ifFound: Unsafe, found: cc.unwatched,
			title: "Every Linux node has a live agent to ask", titleIfFound: "A node has no live agent to ask",
		},
		{
			name: "config", ifFound: Unsafe, found: cc.refusing, notes: notes,
			title: "Every agent would accept the file", titleIfFound: "An agent would refuse the file",
		},
		{
			name: "new-failures", ifFound: Unsafe, found: cc.newlyFailing,
			title: "The file fails no node anew, as far as the Nodes tell", titleIfFound: "The file would fail a node that passes today",
		},
		{
			name: "old-failures", ifFound: Warn, found: cc.alreadyFailing,
			title: "No node that fails today would go on failing", titleIfFound: "A node that fails today would go on failing",
		},
		{
			name: "untold", ifFound: Warn, found: cc.untold,
			title: "The Nodes tell all that the file would do", titleIfFound: "The Nodes cannot tell all that the file would do",
		},
	}))
}

// configChecks previews a file on one Node at a time.
type configChecks struct {
	agents *fleet.Agents
	file   preview.File

	pools    preview.Pools
	gates    gateSet
	rulesets fleet.Rulesets

	unwatched, refusing, newlyFailing, alreadyFailing, untold findings
}

func (cc *configChecks) add(n fleet.Node) {
	if !needsAgent(n) {
		return
	}
	agentProblem := cc.agents.Problem(n, time.Now())
	f := cc.file.Forecast(n, agentProblem)
	cc.pools.Add(n.Name, f)
	if agentProblem != nil {
		cc.unwatched.add(string(agentProblem.Reason)+": nothing is known of what the file would do there.", advice.ForAgent(agentProblem), n.Name)
	} else {
		cc.rulesets.Add(n)
	}
	if f.Refused != "" {
		problem := fmt.Sprintf("The agent would keep its last config: %s.", f.Refused)
		if len(cc.refusing) >= maxRefusals {
			problem = "More agents would keep their last config."
		}
		cc.refusing.add(problem, "Change the file, or upgrade the agent first.", n.Name)
		return
	}
	if len(f.Gates) > 0 {
		cc.gates.add(f.Gates, f.JoinTaint, f.FailedPrefix)
	}
	switch {
	case f.FailsAnew():
		cc.newlyFailing.add("Some nodes would newly fail.", "Mend them first, or correct the file. An override can give a pool its own values.", n.Name)
	case len(f.Failures) > 0:
		cc.alreadyFailing.add("Some nodes fail today, and would under the file.", `Run "kubectl nodefit explain `+n.Name+`".`, n.Name)
	}
	if len(f.Untold) > 0 && agentProblem == nil {
		cc.untold.add("Some of the file cannot be judged from the Nodes.",
			`Run "nodefit check --config FILE" on a node of each pool, or roll the file out in observe mode first.`, n.Name)
	}
}
