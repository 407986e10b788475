package kernel

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Reasons are the findings that the probe can make.
var Reasons = []*probes.Reason{
	hardLockup, filesystemFailed, filesystemError, diskIOError, kernelOops,
	softLockup, rcuStall, taskHung, outOfMemory, netdevStuck, transmitTimeout,
}

var (
	hardLockup = &probes.Reason{
		Name: "HardLockup", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning: "A CPU stopped taking interrupts.",
		Action:  probes.ActionReboot,
		Remedy:  "Save the stack trace from the kernel log, then drain and reboot. If it returns, suspect the driver in the trace, the firmware or the CPU.",
	}
	filesystemFailed = &probes.Reason{
		Name: "FilesystemFailed", Severity: probes.Fail, Certain: true, Clears: probes.ByReboot,
		Meaning: "A filesystem that the node needs aborted its journal, shut down or was forced read-only.",
		Action:  probes.ActionInspect,
		Remedy:  "Drain the node, check the disk, then repair the filesystem and reboot or mount it again.",
	}
	filesystemError = &probes.Reason{
		Name: "FilesystemError", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 24 * time.Hour,
		Meaning: "A filesystem that the node needs found corruption, or could not read or write its own data.",
		Action:  probes.ActionInspect,
		Remedy:  "Check the disk, and plan a drain to run the filesystem's repair tool.",
	}
	diskIOError = &probes.Reason{
		Name: "DiskIOError", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: time.Hour,
		Meaning:  "A read or write failed on a local disk, or on a device under a filesystem that the node needs.",
		Action:   probes.ActionInspect,
		PartKind: probes.PartDrive,
		Remedy:   "Check the disk's health, its cable and its controller. Replace it if errors go on.",
	}
	kernelOops = &probes.Reason{
		Name: "KernelOops", Severity: probes.Warn, Clears: probes.ByReboot,
		Meaning: "The kernel hit a bug and killed a task, which may have left locks held or data damaged.",
		Action:  probes.ActionReboot,
		Remedy:  "Save the stack trace from the kernel log, and plan a reboot.",
	}
	softLockup = &probes.Reason{
		Name: "SoftLockup", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 30 * time.Minute,
		Meaning: "A CPU ran kernel code for many seconds without letting anything else run.",
		Action:  probes.ActionInspect,
		Remedy:  "Read the stack trace in the kernel log. In a VM, look for a pause or an overloaded hypervisor.",
		// The kernel repeats the line about every 25 seconds for as long as the CPU is stuck.
		Escalation: stall(4, 5*time.Minute, time.Minute),
	}
	rcuStall = &probes.Reason{
		Name: "RCUStall", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 30 * time.Minute,
		Meaning: "A CPU or task held up the kernel's RCU grace period for many seconds.",
		Action:  probes.ActionInspect,
		Remedy:  "Read the stack trace in the kernel log. Look for real-time tasks that never yield, or an overloaded hypervisor.",
		// The kernel repeats it after three times its stall timeout, which is at most a minute by default.
		Escalation: stall(4, 6*time.Minute, 4*time.Minute),
	}
	taskHung = &probes.Reason{
		Name: "TaskHung", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 30 * time.Minute,
		Meaning: "A task was stuck in the kernel for minutes, most often waiting for storage.",
		Action:  probes.ActionInspect,
		Remedy:  "Read the stack trace in the kernel log, and check the disk or network filesystem that it waits for.",
		// The kernel looks every two minutes, and by default stops reporting after ten lines.
		Escalation: stall(4, 6*time.Minute, 5*time.Minute),
	}
	outOfMemory = &probes.Reason{
		Name: "NodeOutOfMemory", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 30 * time.Minute,
		Meaning: "The whole node ran out of memory, and the kernel killed a process.",
		Action:  probes.ActionInspect,
		Remedy:  "Set memory limits on pods, or raise the kubelet's reserved memory and eviction threshold.",
	}
	netdevStuck = &probes.Reason{
		Name: "NetdevStuck", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 10 * time.Minute,
		Meaning: "The kernel cannot remove a network interface, which can keep pods from starting and stopping.",
		Action:  probes.ActionReboot,
		Remedy:  "If it lasts, drain and reboot. The cause is a leaked reference, so look for a kernel update.",
		// The kernel repeats it every ten seconds. Busy nodes log a few now and then, and come to no harm.
		Escalation: stall(10, 5*time.Minute, 30*time.Second),
	}
	transmitTimeout = &probes.Reason{
		Name: "TransmitTimeout", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 30 * time.Minute,
		Meaning:    "A NIC stopped sending, and its driver had to restart it.",
		Action:     probes.ActionInspect,
		PartKind:   probes.PartNIC,
		Remedy:     "Update the NIC's driver and firmware, and look for pause frames from the switch. Replace the NIC if it goes on.",
		Escalation: stall(4, 5*time.Minute, time.Minute),
	}
)

// stall fails a finding that has so many episodes in an hour, or one episode that lasts.
func stall(episodes int, lasting, gap time.Duration) probes.Escalation {
	return probes.Escalation{
		Episodes: episodes, Window: time.Hour, Lasting: lasting, Gap: gap,
		Severity: probes.Fail, Action: probes.ActionReboot, Ruleset: 2,
	}
}
