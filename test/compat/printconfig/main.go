// Printconfig prints, as JSON, what a config file means: the gates, and each
// probe's condition and timing, with no override and then under each in turn.
//
//	printconfig FILE
//
// It is also compiled inside the first release, so it uses only what that exports.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"nodefit.io/nodefit/config"
)

// A meaning is the config in force on one kind of node.
type meaning struct {
	Mode, Heartbeat           string
	PendingTaint, FailedTaint string
	LabelPrefix               string
	Gates                     []gate
	Probes                    map[string]probe
}

// The fields of gate and probe are strings, so that a difference is easy to read.
type gate struct {
	Name, Probes, Conditions string
	Rules, Timeouts          string
	Effect, Budget           string
}

type probe struct {
	Condition, Timing, Damping, Severities string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "printconfig:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("name one config file")
	}
	file, err := config.Load(args[0])
	if err != nil {
		return err
	}
	variants, err := file.Variants()
	if err != nil {
		return err
	}
	var meanings []meaning
	for _, c := range variants {
		meanings = append(meanings, meaning{
			Mode: string(c.Policy.Mode), Heartbeat: c.Policy.Heartbeat.String(),
			PendingTaint: c.Policy.Taints.Pending("GATE"), FailedTaint: c.Policy.Taints.Failed("GATE"),
			LabelPrefix: c.Policy.Labels.Prefix,
			Gates:       gatesOf(c), Probes: probesOf(c),
		})
	}
	return json.NewEncoder(os.Stdout).Encode(meanings)
}

func gatesOf(c *config.Config) (gates []gate) {
	for _, g := range c.Policy.Gates {
		var conditions []string
		for _, required := range g.Conditions {
			conditions = append(conditions, required.Type+"="+required.Status)
		}
		gates = append(gates, gate{
			Name: g.Name, Probes: fmt.Sprint(g.Probes), Conditions: fmt.Sprint(conditions),
			Rules:    fmt.Sprintf("startupOnly=%t failOnWarn=%t holdOnUnknown=%t", g.StartupOnly, g.FailOnWarn, g.HoldOnUnknown),
			Timeouts: fmt.Sprintf("unknown=%v pending=%v", g.UnknownTimeout, g.PendingTimeout),
			Effect:   g.Effect,
			Budget:   fmt.Sprintf("maxTainted=%v poolLabel=%s", g.Budget.Max, g.Budget.PoolLabel),
		})
	}
	return gates
}

func probesOf(c *config.Config) map[string]probe {
	timing := map[string]string{}
	for _, p := range c.Probes {
		timing[p.Name] = fmt.Sprintf("interval=%v timeout=%v", p.Interval, p.Timeout)
	}
	probes := map[string]probe{}
	for _, p := range c.Policy.Probes {
		condition, damping, flap := p.Condition, p.Damping, p.Damping.Flap
		probes[p.Name] = probe{
			Condition: fmt.Sprintf("type=%s trueIsProblem=%t healthyReason=%s", condition.Type, condition.TrueIsProblem, condition.HealthyReason),
			Timing:    timing[p.Name],
			Damping: fmt.Sprintf("failAfter=%v recoverAfter=%v halfLife=%v holdAt=%v releaseAt=%v maxHold=%v",
				damping.FailAfter, damping.RecoverAfter, flap.HalfLife, flap.HoldAt, flap.ReleaseAt, flap.MaxHold),
			Severities: fmt.Sprint(p.Severities),
		}
	}
	return probes
}
