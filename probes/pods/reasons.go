package pods

import "nodefit.io/nodefit/probes"

var (
	sandboxesFailing = &probes.Reason{
		Name:     "SandboxesFailing",
		Severity: probes.Fail,
		Meaning:  "Pods of several unrelated workloads get no sandbox, and no pod has got one since they began to wait.",
		Action:   probes.ActionInspect,
		Remedy: "Run `kubectl describe pod` on one of them: its FailedCreatePodSandBox Event has the runtime's error. " +
			"Look at the CNI's plugins and free addresses, the pause image, and runc. If each pod has a fault of its own, acknowledge the probe.",
	}
	sandboxesInDoubt = &probes.Reason{
		Name:     "SandboxesInDoubt",
		Severity: probes.Warn,
		Meaning:  "Pods of more than one workload get no sandbox, but the evidence is too thin to blame the node.",
		Action:   probes.ActionInspect,
		Remedy:   "Run `kubectl describe pod` on them. If they have the same error, look for its cause on the node.",
	}
	podsStuck = &probes.Reason{
		Name:     "PodsStuck",
		Severity: probes.Info,
		Meaning:  "Some pods get no sandbox, and the fault is probably their own: they are of one workload, other pods have started since, or the probe was acknowledged.",
		Action:   probes.ActionNone,
		Remedy:   "Run `kubectl describe pod` on them, and tell their owner.",
	}
)

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{sandboxesFailing, sandboxesInDoubt, podsStuck}
