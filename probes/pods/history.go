package pods

import (
	"slices"

	"nodefit.io/nodefit/probes"
)

// maxRemembered UIDs in each of the two lists fit in a probe's memory.
const maxRemembered = 750

var (
	excusedPods = probes.Memory[[]string]{Key: "excused", Lifetime: probes.ThisBoot}
	blockedPods = probes.Memory[[]string]{Key: "blocked", Lifetime: probes.ThisBoot}
	// unacknowledged is stored together with blockedPods. If only that is left, an operator has acknowledged the probe.
	unacknowledged = probes.Memory[bool]{Key: "unacknowledged", Lifetime: probes.UntilAcknowledged}
)

// recallExcused returns the UIDs of the waiting pods that no longer count against the node.
//
// Some were overtaken, by a pod that may have been deleted since. The others were blocked when the
// probe was acknowledged. That is the way out for a node that was wrongly blamed: its taint keeps
// away the new pod that could clear it.
func recallExcused(req probes.Request) []string {
	if unacknowledged.Recall(req) {
		return excusedPods.Recall(req)
	}
	return slices.Concat(excusedPods.Recall(req), blockedPods.Recall(req))
}

func remember(res *probes.Result, excused, blocked []waitingPod) {
	excusedPods.Store(res, uidsOf(excused))
	blockedPods.Store(res, uidsOf(blocked))
	unacknowledged.Store(res, len(blocked) > 0)
}

func uidsOf(pods []waitingPod) (uids []string) {
	for _, pod := range pods[:min(len(pods), maxRemembered)] {
		uids = append(uids, pod.uid)
	}
	return uids
}
