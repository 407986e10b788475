package filesystem

import "nodefit.io/nodefit/probes"

// Reasons are the findings that the probe can make.
var Reasons = []*probes.Reason{readOnly, broken, hung, full, poolSuspended, slow, nearlyFull, poolDegraded, otherMountDead}

var (
	readOnly = &probes.Reason{
		Name: "FilesystemReadOnly", Severity: probes.Fail,
		Meaning: "A filesystem that the node must write to is read-only.",
		Action:  probes.ActionInspect,
		Remedy:  "Drain the node, check the disk, then repair the filesystem and reboot or mount it again.",
	}
	broken = &probes.Reason{
		Name: "FilesystemBroken", Severity: probes.Fail,
		Meaning: "A filesystem that the node needs answers with errors: it has shut down, its disk has gone, or its server or FUSE daemon no longer knows it.",
		Action:  probes.ActionInspect,
		Remedy:  "Drain the node, check the disk or the server, and mount the filesystem again.",
	}
	hung = &probes.Reason{
		Name: "FilesystemHung", Severity: probes.Fail,
		Meaning: "A filesystem that the node needs does not answer.",
		Action:  probes.ActionInspect,
		Remedy:  "Check its server and the way to it, or its disk. If a backup froze it, thaw it with `fsfreeze -u`.",
	}
	full = &probes.Reason{
		Name: "FilesystemFull", Severity: probes.Fail,
		Meaning: "A filesystem that the node must write to has no space or no inodes left.",
		Action:  probes.ActionInspect,
		Remedy:  "Find what fills it with `du -x` or `du -x --inodes`, and look for deleted files that are still open.",
	}
	poolSuspended = &probes.Reason{
		Name: "PoolSuspended", Severity: probes.Fail,
		Meaning: "A ZFS pool that the node needs has stopped all I/O.",
		Action:  probes.ActionInspect,
		Remedy:  "Bring back the devices that `zpool status` lists, then run `zpool clear` or reboot.",
	}
	slow = &probes.Reason{
		Name: "FilesystemSlow", Severity: probes.Warn,
		Meaning: "A filesystem that the node needs did not answer in time, but its disk is still at work.",
		Action:  probes.ActionInspect,
		Remedy:  "Find the pod that loads the disk, or give the disk more throughput.",
	}
	nearlyFull = &probes.Reason{
		Name: "FilesystemNearlyFull", Severity: probes.Warn,
		Meaning: "A filesystem that the node needs is running out of space or inodes.",
		Action:  probes.ActionInspect,
		Remedy:  "Find what fills it. The kubelet frees only images, and what pods have written.",
	}
	poolDegraded = &probes.Reason{
		Name: "PoolDegraded", Severity: probes.Warn,
		Meaning: "A ZFS pool that the node needs has lost a device, and still works.",
		Action:  probes.ActionReplace,
		Remedy:  "Replace the device that `zpool status` lists.",
	}
	otherMountDead = &probes.Reason{
		Name: "MountNotResponding", Severity: probes.Warn,
		Meaning: "A network filesystem that the host has mounted, and that the node can run without, does not answer.",
		Action:  probes.ActionInspect,
		Remedy:  "Check its server. If pods cannot run without it, list it in `paths`.",
	}
)
