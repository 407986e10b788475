package main

import (
	"fmt"
	"os/exec"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/acceptance"
	"nodefit.io/nodefit/internal/labels"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/custom"
	"nodefit.io/nodefit/reporter"
)

// addDeclared adds the names that the code declares as data: probes, gates and
// their taints, findings' reasons, metrics and feature labels.
func addDeclared(found names, agent string) error {
	addFindings(found, "agent", verdict.Reasons())
	addFindings(found, "custom", custom.Reasons)
	addFindings(found, nodeapi.AcceptanceName, verdict.AcceptanceReasons())
	for _, reason := range acceptance.Reasons() {
		found.add("finding", nodeapi.AcceptanceName, reason.Name)
	}
	addMetrics(found, reporter.Series())

	// The printed defaults may switch on more than an empty file does.
	printed, err := exec.Command(agent, "config", "default").Output()
	if err != nil {
		return fmt.Errorf("nodefit config default: %w", err)
	}
	for _, text := range []string{"", string(printed), "labels: {featureFiles: {enabled: true}}", "acceptance: {enabled: true}"} {
		c, err := parseConfig(text)
		if err != nil {
			return err
		}
		addConfigured(found, c)
	}
	return nil
}

func parseConfig(text string) (*config.Config, error) {
	file, err := config.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	return file.For(nil)
}

func addConfigured(found names, c *config.Config) {
	for _, p := range c.Probes {
		found.add("probe", p.Name)
		addFindings(found, p.Name, p.Reasons)
		addMetrics(found, p.Metrics)
	}
	for _, p := range c.Policy.Probes {
		if p.Condition.Type != "" {
			found.add("condition", p.Condition.Type)
		}
	}
	found.add("taint", c.Policy.Taints.PendingPrefix)
	for _, g := range c.Policy.Gates {
		found.add("gate", g.Name)
		found.add("taint", c.Policy.Taints.Pending(g.Name))
		found.add("taint", c.Policy.Taints.Failed(g.Name))
	}
	for _, term := range labels.Vocabulary {
		found.add("label", c.Policy.Labels.Prefix+term.Key)
	}
}

func addFindings(found names, probe string, reasons []*probes.Reason) {
	for _, reason := range reasons {
		found.add("finding", probe, reason.Name)
	}
}

func addMetrics(found names, metrics []*probes.Metric) {
	for _, metric := range metrics {
		found.add("metric", "nodefit_"+metric.Name)
		for _, label := range metric.Labels {
			found.add("metric", "nodefit_"+metric.Name, label)
		}
	}
}
