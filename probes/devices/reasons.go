package devices

import "nodefit.io/nodefit/probes"

var (
	withdrawn = &probes.Reason{
		Name: "DevicesWithdrawn", Severity: probes.Fail, Action: probes.ActionInspect,
		Meaning: "A device plugin or DRA driver has marked a device as unhealthy, so pods cannot have it.",
		Remedy:  "Read the plugin's log, and mend any fault that the gpu or infiniband probe shows. Then restart the plugin's pod: NVIDIA's offers the GPU again only then.",
	}
	noneOffered = &probes.Reason{
		Name: "NoDevicesOffered", Severity: probes.Fail, Action: probes.ActionInspect,
		Meaning: "The device plugin or DRA driver has gone, or has withdrawn every device, for longer than grace.",
		Remedy:  "Check that its pod runs and tolerates the gpu gate's taints, and read its log. Acknowledge if it was removed on purpose.",
	}
	notStarted = &probes.Reason{
		Name: "PluginNotStarted", Severity: probes.Warn, Action: probes.ActionInspect,
		Meaning: "Devices that the node used to offer have not been offered since it booted.",
		Remedy:  "Check that the pod of the device plugin or DRA driver runs, and read its log. Acknowledge if it was removed on purpose.",
	}
	unlisted = &probes.Reason{
		Name: "DeviceUnlisted", Severity: probes.Warn, Action: probes.ActionInspect,
		Meaning: "A DRA driver lists fewer physical devices than it used to.",
		Remedy:  "Read the driver's log, and restart its pod once the device is sound. Acknowledge if it was left out on purpose.",
	}
	away = &probes.Reason{
		Name: "PluginAway", Severity: probes.Info, Action: probes.ActionNone,
		Meaning: "Nothing offers the devices just now, as when their plugin restarts or the node has just booted.",
		Remedy:  "Wait.",
	}
	neverOffered = &probes.Reason{
		Name: "NeverOffered", Severity: probes.Info, Action: probes.ActionNone,
		Meaning: "The node has GPUs, and no device plugin or DRA driver has offered them.",
		Remedy:  "Install one if pods are to use the GPUs.",
	}
)

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{withdrawn, noneOffered, notStarted, unlisted, away, neverOffered}
