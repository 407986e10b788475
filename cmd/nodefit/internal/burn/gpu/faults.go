package gpu

import (
	"fmt"
	"slices"
	"strings"

	"nodefit.io/nodefit/internal/cudatask"
	"nodefit.io/nodefit/internal/samples"
	"nodefit.io/nodefit/internal/testreport"
)

// faultCodes are the errors that only the hardware causes. Any other may be the driver's, or the test's own.
var faultCodes = []cudatask.Code{cudatask.ECCUncorrectable, cudatask.NVLinkUncorrectable, cudatask.Contained}

// judgeResults reports wrong results, and tasks that did not end.
func judgeResults(m machine, results []result) (findings []testreport.Finding) {
	var hidden, corruptPeerCopies []result
	for _, r := range results {
		switch {
		case r.wrong.Count == 0:
		case r.task.Kind == cudatask.ToPeer:
			corruptPeerCopies = append(corruptPeerCopies, r)
		default:
			findings = append(findings, judgeWrong(m, r))
		}
		switch {
		case r.stop == nil:
		case r.stop.Code == cudatask.NoDevice || r.stop.Code == cudatask.InvalidDevice && r.stop.GPU != "":
			hidden = append(hidden, r)
		default:
			findings = append(findings, judgeStop(m, r))
		}
	}
	return slices.Concat(findings, judgeCorruptPeerCopies(m, corruptPeerCopies), judgeHidden(m, hidden))
}

func judgeWrong(m machine, r result) testreport.Finding {
	w := r.wrong
	if r.task.Kind != cudatask.FMA && r.task.Kind != cudatask.Tensor {
		return m.on(testreport.DataCorrupted, r.task.GPU, "%s: %s", describe(r.task), describeWrongData(w))
	}
	where := fmt.Sprintf("all on SM %d", w.LowestSM)
	if w.HighestSM != w.LowestSM {
		where = fmt.Sprintf("on several SMs from %d to %d", w.LowestSM, w.HighestSM)
	}
	return m.on(testreport.WrongResult, r.task.GPU, "%s: %d wrong, %s", describe(r.task), w.Count, where)
}

func describeWrongData(w cudatask.Wrong) string {
	return fmt.Sprintf("%d wrong among the 16-byte blocks, in bits 0x%08x", w.Count, w.Bits)
}

func judgeStop(m machine, r result) testreport.Finding {
	// A hang before any work has started is the driver's, and may be for another GPU's sake.
	reason := testreport.CouldNotTest
	if slices.Contains(faultCodes, r.stop.Code) || r.stop.hung && r.route != nil {
		reason = testreport.ErrorUnderLoad
	}
	if r.route == nil && r.task.Peer == "" {
		return m.on(reason, r.involved()[0], "%s", r.stop.Text)
	}
	return m.on(reason, r.involved()[0], "%s: %s", describe(r.task), r.stop.Text)
}

// judgeCorruptPeerCopies blames one GPU if it alone had a part in them all, and otherwise each sender.
func judgeCorruptPeerCopies(m machine, results []result) (findings []testreport.Finding) {
	report := func(address string, results []result) {
		var peers []string
		var all cudatask.Wrong
		for _, r := range results {
			peers = append(peers, otherEnd(r.task, address))
			all.Count, all.Bits = all.Count+r.wrong.Count, all.Bits|r.wrong.Bits
		}
		slices.Sort(peers)
		findings = append(findings, m.on(testreport.PeerCopyCorrupted, address, "copies between %s and %s: %s",
			address, strings.Join(slices.Compact(peers), ", "), describeWrongData(all)))
	}
	inAll := slices.DeleteFunc(m.addresses(), func(address string) bool {
		return slices.ContainsFunc(results, func(r result) bool { return !involves(r.task, address) })
	})
	if len(results) > 0 && len(inAll) == 1 {
		report(inAll[0], results)
		return findings
	}
	for _, sent := range samples.GroupBy(results, func(r result) string { return r.task.GPU }) {
		report(sent[0].task.GPU, sent)
	}
	return findings
}

// judgeHidden excuses the GPUs that CUDA does not show, if there are no more than the container was denied.
func judgeHidden(m machine, results []result) (findings []testreport.Finding) {
	for _, r := range results {
		if len(results) <= m.withheld {
			findings = append(findings, m.on(testreport.GPUOutsideContainer, r.involved()[0], "the container was not given this GPU"))
		} else {
			findings = append(findings, m.on(testreport.CouldNotTest, r.involved()[0], "CUDA does not show the GPU: %s", r.stop.Text))
		}
	}
	return findings
}

func involves(t cudatask.Task, address string) bool { return t.GPU == address || t.Peer == address }

func otherEnd(t cudatask.Task, address string) string {
	if t.GPU == address {
		return t.Peer
	}
	return t.GPU
}
