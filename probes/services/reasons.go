package services

import (
	"time"

	"nodefit.io/nodefit/probes"
)

var (
	kubeletUnhealthy = &probes.Reason{
		Name:     "KubeletUnhealthy",
		Severity: probes.Fail,
		Meaning:  "The kubelet's health endpoint reports a fault, hangs, or has stopped listening.",
		Action:   probes.ActionInspect,
		Remedy:   "Read the kubelet's log on the node. If the endpoint was moved on purpose, set kubeletHealthz or acknowledge the probe.",
	}
	runtimeDown = &probes.Reason{
		Name:     "RuntimeDown",
		Severity: probes.Fail,
		Meaning:  "The container runtime does not answer on its CRI socket.",
		Action:   probes.ActionInspect,
		Remedy:   "Read the runtime's log on the node and restart it. If the socket was moved on purpose, set runtimeSocket.",
	}
	runtimeNotReady = &probes.Reason{
		Name:     "RuntimeNotReady",
		Severity: probes.Fail,
		Meaning:  "The container runtime answers, and says that it cannot run containers.",
		Action:   probes.ActionInspect,
		Remedy:   "Run `crictl info` and read the runtime's log on the node.",
	}
	unitDown = &probes.Reason{
		Name:     "UnitDown",
		Severity: probes.Fail,
		Meaning:  "A systemd unit that the node needs is not active.",
		Action:   probes.ActionInspect,
		Remedy:   "Run `systemctl status` and `journalctl -u` for the unit.",
	}
	unitMissing = &probes.Reason{
		Name:     "UnitMissing",
		Severity: probes.Fail,
		Meaning:  "A unit that the config lists is not installed.",
		Action:   probes.ActionInspect,
		Remedy:   "Install the unit, or correct its name. Use an override for a unit that only some nodes have.",
	}
	restartLoop = &probes.Reason{
		Name:     "RestartLoop",
		Severity: probes.Fail,
		Meaning:  "A unit keeps ending and being restarted by systemd, so it may look active at any one moment.",
		Action:   probes.ActionInspect,
		Remedy:   "Run `journalctl -u` for the unit to see why it ends.",
		Clears:   probes.ByQuiet,
		Quiet:    5 * time.Minute,
	}
)

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{kubeletUnhealthy, runtimeDown, runtimeNotReady, unitDown, unitMissing, restartLoop}
