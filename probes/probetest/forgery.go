package probetest

import "fmt"

// maxProcessName is how much of the start of a record a workload can choose.
const maxProcessName = 15

// quotations are records in which the kernel quotes a process's name, and then
// the name of its program or cgroup, which may be long.
var quotations = []string{
	"%[1]s[7]: segfault at 0 ip 0000000000401000 sp 00007ffc00000000 error 4 in %[2]s[400000+1000]",
	"%[1]s[7]: unhandled exception: DABT (lower EL), ESR 0x92000006, level 2 translation fault in %[2]s[400000+1000]",
	"traps: %[1]s[7] general protection fault ip:401000 sp:7ffc00000000 error:0 in %[2]s[400000+1000]",
	"%[1]s: page allocation failure: order:4, mode:0xcc0(GFP_KERNEL), nodemask=(null),cpuset=%[2]s,mems_allowed=0",
	"%[1]s cpuset=%[2]s mems_allowed=0",
	"%[1]s (7): /proc/7/oom_adj is deprecated, please use /proc/7/oom_score_adj instead.",
	"%[1]s/7: reached RLIMIT_SIGPENDING, dropped signal 34",
	"%[1]s invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0",
	"Memory cgroup out of memory: Killed process 7 (%[1]s) total-vm:9000kB",
	"process '%[2]s' started with executable stack",
}

// Forgeries returns log records that imitate text as closely as an unprivileged workload can.
// The workload names its process after the start of the text, and its program or cgroup after
// the rest, and the kernel quotes those names. No LogReader may find anything in these
// records.
func Forgeries(text string) []string {
	var forged []string
	for n := range min(len(text), maxProcessName) + 1 {
		for _, rest := range []string{text[n:], " " + text, "\n" + text + "\n"} {
			for _, format := range quotations {
				forged = append(forged, fmt.Sprintf(format, text[:n], rest))
			}
		}
	}
	return forged
}
