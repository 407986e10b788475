// Package pool finds which node pool a Node belongs to. It imports no Kubernetes
// library, so that the agent can use it too.
package pool

import (
	"slices"
	"strings"
)

// wellKnownLabels name a node's pool in Karpenter, EKS, GKE and AKS, and in many
// clusters that are labelled by hand. The first one that a Node has is used.
var wellKnownLabels = []string{
	"karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool", "pool",
}

// WellKnownLabels returns the labels that Find looks at when it is given no poolLabel.
func WellKnownLabels() []string { return slices.Clone(wellKnownLabels) }

// A Pool is the Nodes that have one value of a label, or that have no pool label.
type Pool struct {
	// Label is empty for the Nodes that have none of the well-known labels.
	Label, Value string
	// Selector is a label selector for the pool's Nodes.
	Selector string
}

// String gives "label=value", or "=" for the Nodes that have none of the well-known labels.
func (p Pool) String() string { return p.Label + "=" + p.Value }

// Find returns the pool of a Node that has these labels. It reads poolLabel, or
// the well-known labels if poolLabel is "".
func Find(labels map[string]string, poolLabel string) Pool {
	candidates := wellKnownLabels
	if poolLabel != "" {
		candidates = []string{poolLabel}
	}
	var lacks []string
	for _, label := range candidates {
		if value, ok := labels[label]; ok {
			return Pool{Label: label, Value: value, Selector: strings.Join(append(lacks, label+"="+value), ",")}
		}
		lacks = append(lacks, "!"+label)
	}
	return Pool{Label: poolLabel, Selector: strings.Join(lacks, ",")}
}

// Of returns the name of the pool that Find finds, or "" if the Node has none.
func Of(labels map[string]string, poolLabel string) string { return Find(labels, poolLabel).Value }
