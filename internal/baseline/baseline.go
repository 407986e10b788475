// Package baseline remembers what a node had before its maintenance, and finds what it has lost.
// The gates cannot do that: a node with less memory or a slower link than before still passes them.
package baseline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// pluginAway is only information, for as long as a device plugin may take to start. But it may never start.
const pluginAway = "PluginAway"

// A Baseline is the value of nodeapi.BaselineAnnotation. Its JSON may only gain keys.
type Baseline struct {
	// Since is that of the maintenance record that it belongs to.
	Since time.Time `json:"since"`
	// BootID is that of the boot in which it was taken.
	BootID string `json:"bootID,omitempty"`
	// Features has only those that can be lost.
	Features map[string]string `json:"features,omitempty"`
	// Parts lists the parts of each kind, by location or else by name.
	Parts map[string][]string `json:"parts,omitempty"`
	// Probes has each probe that could measure, with the count of its faults for each reason.
	// Subjects are left out, since a reboot may give a device another name.
	Probes map[string]map[string]int `json:"probes,omitempty"`
	// Expect names the changes that the work is meant to make.
	Expect []string `json:"expect,omitempty"`
}

// Take reads what a node has now. The node must have a Summary.
func Take(n fleet.Node) Baseline {
	b := Baseline{BootID: n.Summary.BootID, Features: map[string]string{}, Parts: map[string][]string{}, Probes: map[string]map[string]int{}}
	for key, value := range n.Features() {
		if ruleOf(key) != nil {
			b.Features[key] = value
		}
	}
	for _, p := range n.Parts() {
		if p.HasSlot() && !p.Missing {
			b.Parts[p.Kind] = append(b.Parts[p.Kind], cmp.Or(p.Location, p.Name, p.Serial))
		}
	}
	for _, p := range n.Summary.Probes {
		if p.Status == nodeapi.Unknown || p.Status == nodeapi.Absent {
			continue
		}
		b.Probes[p.Name] = map[string]int{}
		for _, f := range p.Findings {
			if f.IsFault() || f.Reason == pluginAway {
				b.Probes[p.Name][f.Reason]++
			}
		}
	}
	return b
}

// Record puts b on a Node.
func (b Baseline) Record(node *corev1.Node) {
	text, _ := json.Marshal(b) // it cannot fail: there are only strings, numbers and a time
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, nodeapi.BaselineAnnotation, string(text))
}

// Of returns the baseline of a maintenance, or nil if none was taken. One that
// an earlier maintenance has left behind does not count.
func Of(node *corev1.Node, m fleet.Maintenance) (*Baseline, error) {
	text, ok := node.Annotations[nodeapi.BaselineAnnotation]
	if !ok {
		return nil, nil
	}
	var b Baseline
	if err := json.Unmarshal([]byte(text), &b); err != nil {
		return nil, fmt.Errorf("the annotation %s cannot be read, so the node cannot be compared with what it was: %w", nodeapi.BaselineAnnotation, err)
	}
	if !b.Since.Equal(m.Since) {
		return nil, nil
	}
	return &b, nil
}
