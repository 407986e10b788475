package reporter

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

const (
	// maxAnnotations is how many bytes the API server allows for all of an object's annotations.
	maxAnnotations = 256 << 10
	// maxStateSize leaves half of that to other writers.
	maxStateSize = maxAnnotations / 2
	// timeDigits is room for the summary's time, which is filled in last.
	timeDigits = 12
)

// roomForState returns how large the state annotation may be on a Node.
func roomForState(node *corev1.Node) int {
	room := maxAnnotations - sizeAfter(node, map[string]string{nodeapi.StateAnnotation: ""})
	return min(room, maxStateSize) - timeDigits
}

// sizeAfter adds up a Node's annotations, as the API server would after some have been set.
func sizeAfter(node *corev1.Node, set map[string]string) (size int) {
	for key, value := range node.Annotations {
		if _, replaced := set[key]; !replaced {
			size += len(key) + len(value)
		}
	}
	for key, value := range set {
		size += len(key) + len(value)
	}
	return size
}

// shortenings leave more and more out of a probe's entry, the least serious first. None drops
// the probe's status, or its worst finding if that fails it.
var shortenings = []func(*nodeapi.Probe){
	func(p *nodeapi.Probe) { dropFindings(p, "info") },
	func(p *nodeapi.Probe) { p.Features = nil },
	func(p *nodeapi.Probe) {
		for i, f := range p.Findings {
			p.Findings[i].Remedy, p.Findings[i].Message = "", nodeapi.Cut(f.Message, 100)
		}
	},
	func(p *nodeapi.Probe) {
		if p.Status == nodeapi.Fail {
			dropFindings(p, string(nodeapi.Warn))
		} else {
			p.Findings = p.Findings[:min(1, len(p.Findings))]
		}
	},
	func(p *nodeapi.Probe) { dropFindings(p, string(nodeapi.Warn)) },
	func(p *nodeapi.Probe) { p.Findings = p.Findings[:min(1, len(p.Findings))] },
	func(p *nodeapi.Probe) {
		for i := range p.Findings {
			p.Findings[i].Message, p.Findings[i].Part = "", nodeapi.Part{}
		}
	},
}

func dropFindings(p *nodeapi.Probe, severity string) {
	p.Findings = slices.DeleteFunc(p.Findings, func(f nodeapi.Finding) bool { return f.Severity == severity })
}

// fit shortens a summary until its JSON is no longer than room, or nothing more can go.
// The list of parts, and the probes that have nothing to judge, go first. It returns the summary and its JSON.
func fit(summary nodeapi.Summary, room int) (nodeapi.Summary, []byte, error) {
	text, err := json.Marshal(summary)
	for _, shorten := range shortenings {
		if err != nil || len(text) <= room {
			break
		}
		summary.Shortened, summary.Probes = true, slices.Clone(summary.Probes) // the plan shares them
		summary.Parts = nil
		for i := range summary.Probes {
			summary.Probes[i].Findings = slices.Clone(summary.Probes[i].Findings)
			shorten(&summary.Probes[i])
		}
		summary.Probes = slices.DeleteFunc(summary.Probes, func(p nodeapi.Probe) bool { return p.Status == nodeapi.Absent })
		text, err = json.Marshal(summary)
	}
	return summary, text, err
}
