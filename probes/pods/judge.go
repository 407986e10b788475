package pods

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/probes"
)

const (
	subject = "sandboxes"
	// maxNamed is how many workloads a message names.
	maxNamed = 3
)

// facts are what one check read.
type facts struct {
	now     time.Time
	active  int
	waiting []waitingPod
	// lastStart is when the newest sandbox with a network of its own started. It is zero if none
	// has since the first of the waiting pods began to wait.
	lastStart time.Time
	// excusedBefore are the UIDs of the pods that no longer count against the node.
	excusedBefore []string
}

// A waitingPod has been asked of the runtime, and has had no sandbox in this boot.
type waitingPod struct {
	uid, workload string
	// since is when it began to wait. For a pod from before the reboot, that is the boot.
	since time.Time
	// waited is how long the kubelet has been trying, at least.
	waited time.Duration
}

func judge(f facts, config Config) probes.Result {
	// A start in the future was stamped before the clock was set back. It may have come before or
	// after any waiting pod, so it neither clears the node nor lets it fail.
	orderKnown := !f.lastStart.After(f.now)

	var excused, stuck, blocked []waitingPod
	for _, pod := range f.waiting {
		overtaken := orderKnown && !f.lastStart.Before(pod.since)
		isStuck := pod.waited >= config.StuckAfter
		if isStuck {
			stuck = append(stuck, pod)
		}
		if overtaken || slices.Contains(f.excusedBefore, pod.uid) {
			excused = append(excused, pod)
		} else if isStuck {
			blocked = append(blocked, pod)
		}
	}

	var res probes.Result
	workloads := workloadsOf(blocked)
	unrelated := oneOfEachFamily(workloads)
	switch {
	case len(unrelated) >= config.Workloads && orderKnown:
		res.Add(sandboxesFailing.On(subject, "no pod gets a sandbox; those that wait include %s", firstNames(unrelated)))
	case len(workloads) >= minWorkloads:
		res.Add(sandboxesInDoubt.On(subject, "pods of %s get no sandbox, and no other pod is known to have started since", firstNames(workloads)))
	case len(stuck) > 0:
		res.Add(podsStuck.On(subject, "pods of %s get no sandbox", firstNames(workloadsOf(stuck))))
	}
	res.Measure(activeMetric, float64(f.active))
	res.Measure(stuckMetric, float64(len(stuck)))
	res.Measure(workloadsMetric, float64(len(unrelated)))
	remember(&res, excused, blocked)
	return res
}

// workloadsOf returns the pods' workloads. Those that have waited longest come first, so that a
// message stays the same while more pods arrive.
func workloadsOf(pods []waitingPod) (workloads []string) {
	byAge := func(a, b waitingPod) int {
		return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.workload, b.workload))
	}
	for _, pod := range slices.SortedFunc(slices.Values(pods), byAge) {
		if !slices.Contains(workloads, pod.workload) {
			workloads = append(workloads, pod.workload)
		}
	}
	return workloads
}

func firstNames(workloads []string) string {
	return strings.Join(workloads[:min(len(workloads), maxNamed)], ", ")
}
