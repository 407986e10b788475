package kernel

import (
	"strings"

	"nodefit.io/nodefit/probes"
	"nodefit.io/nodefit/probes/internal/logmatch"
	"nodefit.io/nodefit/probes/internal/netdev"
)

const (
	watchdog = `(?:NMI watchdog: |watchdog: )?`
	// taskName is a process name and its id. Kernel workers' names run past 15 bytes.
	taskName = `((?s).{0,64}):\d+`
)

// events are the faults that a record shows by itself. Each makes its finding
// from the part that its pattern matched.
var events = []struct {
	logmatch.Pattern
	finding func(part string) probes.Finding
}{
	{
		logmatch.Containing("hard LOCKUP", watchdog+`(?:(?:CPU\d+: )?Watchdog detected hard LOCKUP on cpu (\d+)|`+
			`CPU (\d+) self-detected hard LOCKUP|CPU \d+ detected hard LOCKUP on other CPUs (\d+))`),
		func(cpu string) probes.Finding {
			return hardLockup.On("cpu"+cpu, "CPU %s stopped taking interrupts", cpu)
		},
	},
	{
		// One subject for all CPUs: when a VM is paused, each of them reports it.
		logmatch.Containing("soft lockup", watchdog+`BUG: soft lockup - CPU#\d+ stuck for \d+s!(?: \[`+taskName+`\])?`),
		func(task string) probes.Finding {
			return softLockup.On("cpus", "a CPU was stuck in the kernel, running %q", task)
		},
	},
	{
		logmatch.WithPrefix("BUG: workqueue", `BUG: workqueue lockup - pool`),
		func(string) probes.Finding {
			return softLockup.On("cpus", "a CPU did not get to the kernel's queued work")
		},
	},
	{
		// Some kernels report an expedited grace period after 20 ms, so those need a thousand ticks.
		logmatch.Containing("INFO: rcu_", `(?:rcu: )?INFO: rcu_\w+ (?:(?:self-detected stall|detected stalls?) on |`+
			`detected expedited stalls on CPUs/tasks: \{[^}]*\} \d{4,} jiffies)`),
		func(string) probes.Finding { return rcuStall.On("cpus", "an RCU grace period stalled") },
	},
	{
		logmatch.WithPrefix("INFO: task ", `INFO: task ((?s).{0,15}|kworker/\S+):\d+ blocked (?:in I/O wait )?for more than \d+ seconds`),
		func(task string) probes.Finding {
			return taskHung.On("tasks", "task %q was blocked in the kernel for too long", task)
		},
	},
	{
		logmatch.WithPrefix("Out of memory", `Out of memory(?: \(oom_kill_allocating_task\))?: Kill(?:ed)? process \d+(?: \(((?s).{0,15})\))?`),
		func(task string) probes.Finding {
			return outOfMemory.On("memory", "the node ran out of memory, and the kernel killed %q", task)
		},
	},
	{
		// The interface is usually a pod's, so it is not used as the subject.
		logmatch.WithPrefix("unregister_netdevice", `unregister_netdevice: waiting for \S+ to become free`),
		func(string) probes.Finding {
			return netdevStuck.On("network", "unregister_netdevice is waiting for an interface to become free")
		},
	},
	{logmatch.Containing("BUG", `BUG: (?:unable to handle |kernel NULL pointer dereference)|kernel BUG at [\w./+-]+:\d+!$`), oops},
	{logmatch.WithPrefix("Unable to handle", `Unable to handle kernel `), oops},
	// The line that counts each oops, on x86 and arm64.
	{logmatch.Containing(" [#", `(?:Oops|Internal error|general protection fault|invalid opcode|divide error|stack segment)`+
		`(?:[:,] [\w ,:-]+)?: [0-9a-f]{4,16} \[#\d+\][ A-Z_]*$`), oops},
}

func oops(string) probes.Finding {
	return kernelOops.On("kernel", "the kernel log holds an oops")
}

func (p *probe) matchTransmitHang(text string) (probes.Finding, bool) {
	name, address, ok := logmatch.TransmitHang(text)
	if !ok {
		return probes.Finding{}, false
	}
	port := p.ports.Of(name, address)
	finding := transmitTimeout.On(port.Name, "a transmit queue of %s timed out", port.Name)
	finding.NoEscalation = port.Role != netdev.Vital
	return finding, true
}

func (p *probe) matchEvent(text string) (probes.Finding, bool) {
	// A kill within a cpuset or memory policy is worded like one for the whole
	// node. Only the summary before it tells them apart.
	if constraint, ok := strings.CutPrefix(text, "oom-kill:constraint=CONSTRAINT_"); ok {
		p.confinedOOM = strings.HasPrefix(constraint, "CPUSET") || strings.HasPrefix(constraint, "MEMORY_POLICY")
		return probes.Finding{}, false
	}
	for _, e := range events {
		part, ok := e.Match(text)
		if !ok {
			continue
		}
		finding := e.finding(part)
		if finding.Reason == outOfMemory && p.confinedOOM {
			p.confinedOOM = false
			break
		}
		return finding, true
	}
	return probes.Finding{}, false
}
