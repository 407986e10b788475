package cni

import "nodefit.io/nodefit/probes"

var (
	configMissing = &probes.Reason{
		Name:     "ConfigMissing",
		Severity: probes.Fail,
		Meaning:  "There is no CNI config, or only one for the loopback interface, so pods get no network.",
		Action:   probes.ActionInspect,
		Remedy:   "Look at the CNI's pod on this node, and see that its DaemonSet tolerates nodefit's taints. If the runtime reads another folder, set configDir.",
	}
	configInvalid = &probes.Reason{
		Name:     "ConfigInvalid",
		Severity: probes.Fail,
		Meaning:  "The CNI config that the runtime would choose cannot be used.",
		Action:   probes.ActionInspect,
		Remedy:   "Correct or remove the file. containerd takes the first by name, even if a later one is good.",
	}
	pluginMissing = &probes.Reason{
		Name:     "PluginMissing",
		Severity: probes.Fail,
		Meaning:  "A program that the CNI config needs is missing, empty or not executable.",
		Action:   probes.ActionInspect,
		Remedy:   "Restart the CNI's pod on this node, which usually installs it. If the runtime looks in other folders, set binDirs.",
	}
	networkNotReady = &probes.Reason{
		Name:     "NetworkNotReady",
		Severity: probes.Fail,
		Meaning:  "The container runtime says that it cannot give pods a network.",
		Action:   probes.ActionInspect,
		Remedy:   "Run `crictl info` on the node, and look at the CNI's pod there.",
	}
	agentNotReady = &probes.Reason{
		Name:     "AgentNotReady",
		Severity: probes.Fail,
		Meaning:  "The CNI's config is in place, but the daemon behind it is down or says that it is not ready.",
		Action:   probes.ActionInspect,
		Remedy:   "Look at the CNI's pod on this node. If its endpoint was moved on purpose, set it under agents or acknowledge the probe.",
	}
	multusNotReady = &probes.Reason{
		Name:     "MultusNotReady",
		Severity: probes.Fail,
		Ruleset:  2,
		Meaning:  "The CNI config sends every pod's set-up through Multus's daemon, and that is down.",
		Action:   probes.ActionInspect,
		Remedy:   "Look at Multus's pod on this node, and see that its DaemonSet tolerates nodefit's taints. If Multus was removed, delete its config file.",
	}
)

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{configMissing, configInvalid, pluginMissing, networkNotReady, agentNotReady, multusNotReady}
