package custom

import "nodefit.io/nodefit/probes"

// Each kind of check has one reason, which the config may rename.
var (
	endpointFailed = &probes.Reason{
		Name:     "EndpointFailed",
		Severity: probes.Fail,
		Meaning:  "The endpoint of an http, tcp or grpc check does not answer, or answers that it is unhealthy.",
		Action:   probes.ActionInspect,
		Remedy:   "Look at the service that listens there, and at its log.",
	}
	lookupFailed = &probes.Reason{
		Name:     "LookupFailed",
		Severity: probes.Fail,
		Meaning:  "The DNS server does not answer, or has no address for the name.",
		Action:   probes.ActionInspect,
		Remedy:   "Look at the DNS server, and at the servers that it forwards to.",
	}
	fileCheckFailed = &probes.Reason{
		Name:     "FileCheckFailed",
		Severity: probes.Fail,
		Meaning:  "A file is missing, stale, lacks the expected text, or exists when it should not.",
		Action:   probes.ActionInspect,
		Remedy:   "Look at whatever writes the file.",
	}
	unitNotActive = &probes.Reason{
		Name:     "UnitNotActive",
		Severity: probes.Fail,
		Meaning:  "The systemd unit is not active, or not installed.",
		Action:   probes.ActionInspect,
		Remedy:   "Run systemctl status on the unit, and read its journal.",
	}
	podNotReady = &probes.Reason{
		Name:     "PodNotReady",
		Severity: probes.Fail,
		Meaning:  "No such pod is Ready on this node.",
		Action:   probes.ActionInspect,
		Remedy:   "Describe the pod. If there is none, see that its template tolerates nodefit's taints.",
	}
	logMatched = &probes.Reason{
		Name:     "LogMatched",
		Severity: probes.Fail,
		Meaning:  "The log holds lines that match the pattern. The check's settings may have this clear by quiet instead.",
		Action:   probes.ActionInspect,
		Remedy:   "Read the log around the quoted line.",
		Certain:  true,
		Clears:   probes.ByReboot,
	}
	undatedLines = &probes.Reason{
		Name:     "UndatedLines",
		Severity: probes.Info,
		Meaning:  "A log file already held matching lines, with no time in them, when nodefit opened it. They are not counted.",
		Action:   probes.ActionNone,
		Remedy:   "None is needed: lines written while the agent runs do count.",
	}
	commandFailed = &probes.Reason{
		Name:     "CommandFailed",
		Severity: probes.Fail,
		Meaning:  "The command's exit code reports a problem.",
		Action:   probes.ActionInspect,
		Remedy:   "Read the message, which is the command's output.",
	}
	commandWarning = &probes.Reason{
		Name:     "CommandWarning",
		Severity: probes.Warn,
		Meaning:  "A Nagios plugin's exit code reports a warning.",
		Action:   probes.ActionInspect,
		Remedy:   "Read the message, which is the command's output.",
	}
)

// Reasons lists the reasons of checks that name none of their own.
var Reasons = []*probes.Reason{
	endpointFailed, lookupFailed, fileCheckFailed, unitNotActive, podNotReady,
	logMatched, undatedLines, commandFailed, commandWarning,
}
