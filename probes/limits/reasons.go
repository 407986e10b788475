package limits

import (
	"time"

	"nodefit.io/nodefit/probes"
)

// Reasons are the findings that the probe can make.
var Reasons = []*probes.Reason{
	conntrackFull, neighboursFull, filesExhausted, pidsExhausted, inotifyExhausted, tcpMemoryExhausted,
	nearLimit, limitReached, dyingCgroups,
}

var (
	conntrackFull = &probes.Reason{
		Name: "ConntrackFull", Severity: probes.Fail,
		Meaning: "The connection tracking table is full, and packets of new connections are dropped.",
		Action:  probes.ActionInspect,
		Remedy:  "Find who holds the entries with `conntrack -L`, or raise `net.netfilter.nf_conntrack_max`, which kube-proxy may set.",
	}
	neighboursFull = &probes.Reason{
		Name: "NeighbourTableFull", Severity: probes.Fail,
		Meaning: "The ARP or IPv6 neighbour table is full, so the node and its pods cannot reach new addresses.",
		Action:  probes.ActionInspect,
		Remedy:  "Raise `gc_thresh2` and `gc_thresh3` in `net.ipv4.neigh.default` or `net.ipv6.neigh.default`. All pods share one table.",
	}
	filesExhausted = &probes.Reason{
		Name: "FileHandlesExhausted", Severity: probes.Fail,
		Meaning: "The node has no file handles left, so only root can open a file or a socket.",
		Action:  probes.ActionInspect,
		Remedy:  "Find the process with the most entries in `/proc/*/fd`, or raise `fs.file-max`.",
	}
	pidsExhausted = &probes.Reason{
		Name: "PIDsExhausted", Severity: probes.Fail,
		Meaning: "No process or thread can start: on the whole node, in the system's services, in the kubelet or the runtime, or in all pods together.",
		Action:  probes.ActionInspect,
		Remedy:  "Find who holds them with `systemd-cgtop`. Set the kubelet's `podPidsLimit`, or raise `kernel.pid_max` or the unit's `TasksMax`.",
	}
	inotifyExhausted = &probes.Reason{
		Name: "InotifyExhausted", Severity: probes.Fail,
		Meaning: "Root can watch no more files. The kubelet and the runtime need to, and cannot restart.",
		Action:  probes.ActionInspect,
		Remedy:  "Raise `fs.inotify.max_user_instances` or `fs.inotify.max_user_watches`. Pods that run as root use up the same allowance.",
	}
	tcpMemoryExhausted = &probes.Reason{
		Name: "TCPMemoryExhausted", Severity: probes.Fail,
		Meaning: "TCP has used all the memory that it may, so connections stall or are reset.",
		Action:  probes.ActionInspect,
		Remedy:  "Find the sockets that nobody reads with `ss -tm` in each network namespace, or raise `net.ipv4.tcp_mem`.",
	}
	nearLimit = &probes.Reason{
		Name: "NearLimit", Severity: probes.Warn,
		Meaning: "A kernel table is nearly full.",
		Action:  probes.ActionInspect,
		Remedy:  "Raise the limit that the message names, or find what is leaking.",
	}
	limitReached = &probes.Reason{
		Name: "LimitReached", Severity: probes.Warn, Clears: probes.ByQuiet, Quiet: 10 * time.Minute,
		Meaning: "The kernel refused something for lack of room a short while ago, and the table is not known to be full now.",
		Action:  probes.ActionInspect,
		Remedy:  "Raise the limit that the message names, so that it holds the bursts.",
	}
	dyingCgroups = &probes.Reason{
		Name: "DyingCgroups", Severity: probes.Warn,
		Meaning: "Thousands of removed cgroups are still held in the kernel. They take memory, and slow the kubelet's statistics.",
		Action:  probes.ActionReboot,
		Remedy:  "Dropping the page cache frees most of them. Otherwise plan a reboot, and look for a kernel update.",
	}
)
