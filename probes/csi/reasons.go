package csi

import "nodefit.io/nodefit/probes"

var (
	driverMissing = &probes.Reason{
		Name:     "DriverMissing",
		Severity: probes.Fail,
		Meaning:  "A driver that is expected, or was here a short while ago or before the reboot, has no working registrar.",
		Action:   probes.ActionInspect,
		Remedy: "Look at the driver's pod on this node, and see that its DaemonSet tolerates nodefit's taints. " +
			"If it was uninstalled, take it out of expect.drivers, and acknowledge the probe or wait for forgetAfter.",
	}
	driverUnhealthy = &probes.Reason{
		Name:     "DriverUnhealthy",
		Severity: probes.Fail,
		Meaning:  "The driver does not answer its health check, or answers with an error.",
		Action:   probes.ActionInspect,
		Remedy:   "Read the log of the driver's container on this node.",
	}
	driverNotReady = &probes.Reason{
		Name:     "DriverNotReady",
		Severity: probes.Fail,
		Meaning:  "The driver says that it is still starting.",
		Action:   probes.ActionInspect,
		Remedy:   "If this lasts, read the log of the driver's container on this node.",
	}
	driverNotRegistered = &probes.Reason{
		Name:     "DriverNotRegistered",
		Severity: probes.Fail,
		Meaning:  "The driver runs, but is not in this node's CSINode, so the scheduler knows neither its topology nor its volume limit.",
		Action:   probes.ActionInspect,
		Remedy:   "Read the logs of the driver's registrar and of the kubelet for why the registration failed.",
	}
	driverNotExpected = &probes.Reason{
		Name:     "DriverNotExpected",
		Severity: probes.Info,
		Meaning:  "A driver runs here that is not in expect.drivers, so a new node would not wait for it.",
		Action:   probes.ActionNone,
		Remedy:   "Add it to expect.drivers if pods on these nodes need its volumes.",
	}
	staleSocket = &probes.Reason{
		Name:     "StaleSocket",
		Severity: probes.Info,
		Meaning:  "Nothing answers on a socket in the kubelet's plugin registry.",
		Action:   probes.ActionNone,
		Remedy:   "If its driver was uninstalled, delete the socket.",
	}
)

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{driverMissing, driverUnhealthy, driverNotReady, driverNotRegistered, driverNotExpected, staleSocket}
