package reporter

import (
	"cmp"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
	"nodefit.io/nodefit/internal/version"
	"nodefit.io/nodefit/probes"
)

func metric(name, help string, labels ...string) *probes.Metric {
	return &probes.Metric{Name: name, Help: help, Labels: labels}
}

var (
	probeStatus   = metric("probe_status", "1 for the probe's published status, 0 for the other four.", "probe", "status")
	probeFindings = metric("probe_findings", "Parts with a published finding of this reason.", "probe", "reason", "severity")
	findingInfo   = metric("finding_info", "1 for each published warning or failure, with its action and its part.",
		"probe", "reason", "severity", "subject", "action", "part_kind", "part_location", "part_serial", "part_model")
	probeFlapping = metric("probe_flapping", "1 while the probe is held failed for flapping.", "probe")
	probeScore    = metric("probe_flap_score", "The probe's flap score.", "probe")
	probeSilenced = metric("probe_silenced", "1 while an operator has silenced the probe.", "probe")
	probeAtWork   = metric("probe_planned_work", "1 while the probe is paused for planned work.", "probe")
	probeChecks   = metric("probe_checks_total", "Checks that ended or ran out of time.", "probe")
	probeErrors   = metric("probe_check_errors_total", "Checks that could not measure.", "probe")
	probeDuration = metric("probe_check_duration_seconds", "How long the latest check took.", "probe")
	logFindings   = metric("log_findings_total", "Kernel log records that matched a rule, whatever their severity.", "probe", "reason")
	logLost       = metric("log_records_lost_total", "Kernel log records that were overwritten before they were read.")

	gateState    = metric("gate_state", "1 for the gate's state, 0 for the other two.", "gate", "state")
	gateTainted  = metric("gate_tainted", "1 while the gate's pending or failed taint is on the Node.", "gate")
	gateDevices  = metric("gate_devices_tainted", "DRA devices that have the gate's taint in the Node's place.", "gate")
	gateWithheld = metric("gate_taint_withheld", "1 while the gate's taint is withheld, with the reason.", "gate", "reason")
	joinTainted  = metric("join_tainted", "1 while the join taint is on the Node.")
	enforcing    = metric("enforcing", "1 in enforce mode, 0 in observe.")
	featureLabel = metric("feature_info", "1 for each feature label.", "key", "value")

	buildInfo     = metric("build_info", "1, with the agent's version.", "version")
	configValid   = metric("config_valid", "0 while the config file is invalid.")
	stateSaved    = metric("state_saved", "0 while the state file or the journal cannot be written.")
	nodeSynced    = metric("node_synced", "0 while the Node cannot be read or written.")
	nodeWrites    = metric("node_writes_total", "Requests to change the Node, by outcome: ok, conflict or error.", "result")
	nodeUnwritten = metric("node_entries_unwritten", "Entries of the Node that are not as planned: denied, contested, or a conflict with another's label.", "cause")
	rateLimited   = metric("writes_rate_limited", "1 while the limit on the agent's writes is being hit, and for two minutes after.")
	eventsDropped = metric("events_dropped_total", "Events that only reached the log.")
)

// Series lists the agent's own metrics, for the manual.
func Series() []*probes.Metric {
	return []*probes.Metric{
		probeStatus, probeFindings, findingInfo, probeFlapping, probeScore, probeSilenced, probeAtWork, probeChecks, probeErrors, probeDuration, logFindings, logLost,
		gateState, gateTainted, gateDevices, gateWithheld, joinTainted, enforcing, featureLabel,
		buildInfo, configValid, stateSaved, nodeSynced, nodeWrites, nodeUnwritten, rateLimited, eventsDropped,
	}
}

func oneIf(when bool) float64 {
	if when {
		return 1
	}
	return 0
}

func measureAgent(r *probes.Result, process Process, status Status) {
	r.Measure(buildInfo, 1, version.String())
	r.Measure(configValid, oneIf(process.ConfigValid))
	r.Measure(stateSaved, oneIf(process.StateSaved))
	r.Measure(logLost, float64(process.LostRecords))
	r.Measure(nodeSynced, oneIf(status.Err == nil))
	r.Measure(nodeWrites, float64(status.Writes), "ok")
	r.Measure(nodeWrites, float64(status.WriteConflicts), "conflict")
	r.Measure(nodeWrites, float64(status.WriteErrors), "error")
	r.Measure(nodeUnwritten, float64(len(status.Denied)), "denied")
	r.Measure(nodeUnwritten, float64(len(status.Contested)), "contested")
	r.Measure(nodeUnwritten, float64(len(status.Conflicts)), "conflict")
	r.Measure(rateLimited, oneIf(status.RateLimited))
	r.Measure(eventsDropped, float64(status.EventsDropped))
}

func measurePlan(r *probes.Result, plan *verdict.Plan, node verdict.Node, status Status) {
	summary := summaryOf(plan)
	tainted := func(key string) bool {
		return slices.ContainsFunc(node.Taints, func(t nodeapi.Taint) bool { return t.Key == key })
	}
	r.Measure(joinTainted, oneIf(tainted(cmp.Or(summary.JoinTaint, nodeapi.DefaultPendingPrefix))))
	if plan == nil || plan.Summary == nil {
		return
	}
	r.Measure(enforcing, oneIf(summary.Mode == nodeapi.Enforce))
	for _, p := range summary.Probes {
		if p.Condition != "" {
			measureProbe(r, p)
		}
	}
	for _, g := range summary.Gates {
		for _, state := range []nodeapi.GateState{nodeapi.Pending, nodeapi.Open, nodeapi.Closed} {
			r.Measure(gateState, oneIf(g.State == state), g.Name, string(state))
		}
		r.Measure(gateTainted, oneIf(g.Taint != nil && tainted(g.Taint.Key)), g.Name)
		if d := status.Devices[g.Name]; d != nil && d.Tainted {
			r.Measure(gateDevices, float64(len(d.Names)), g.Name)
		}
		if reason := status.Withheld[g.Name]; reason != "" {
			r.Measure(gateWithheld, 1, g.Name, string(reason))
		}
	}
	for key, value := range plan.Labels {
		if !strings.HasPrefix(key, nodeapi.GateLabelPrefix) {
			r.Measure(featureLabel, 1, key, value)
		}
	}
}

func measureProbe(r *probes.Result, p nodeapi.Probe) {
	for _, status := range []nodeapi.Status{nodeapi.OK, nodeapi.Warn, nodeapi.Fail, nodeapi.Unknown, nodeapi.Absent} {
		r.Measure(probeStatus, oneIf(p.Status == status), p.Name, string(status))
	}
	r.Measure(probeFlapping, oneIf(p.HeldUntil != 0), p.Name)
	r.Measure(probeSilenced, oneIf(p.Silence != nil), p.Name)
	if p.WaitsForWork() {
		r.Measure(probeAtWork, 1, p.Name)
	}
	parts := map[[2]string]float64{}
	for _, f := range p.Findings {
		parts[[2]string{f.Reason, f.Severity}]++
		if p.ShowsFault(f) {
			r.Measure(findingInfo, 1, p.Name, f.Reason, f.Severity, f.Subject, f.Action, f.Part.Kind, f.Part.Location, f.Part.Serial, f.Part.Model)
		}
	}
	for kind, n := range parts {
		r.Measure(probeFindings, n, p.Name, kind[0], kind[1])
	}
}

func (p *probeMetrics) measure(r *probes.Result, name string) {
	r.Measure(probeChecks, float64(p.checks), name)
	r.Measure(probeErrors, float64(p.errors), name)
	r.Measure(probeDuration, p.took.Seconds(), name)
	r.Measure(probeScore, p.flapScore, name)
	for reason, n := range p.logFindings {
		r.Measure(logFindings, float64(n), name, reason)
	}
}
