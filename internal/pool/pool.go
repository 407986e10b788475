// Package pool finds which node pool a Node belongs to. It imports nothing, so
// that the agent can use it too.
package pool

// wellKnownLabels name a node's pool in Karpenter, EKS, GKE and AKS, and in many
// clusters that are labelled by hand. The first one that a Node has is used.
var wellKnownLabels = []string{
	"karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool", "pool",
}

// Of returns the pool of a Node that has these labels, or "" if it has none. It
// reads poolLabel, or the well-known labels if poolLabel is "".
func Of(labels map[string]string, poolLabel string) string {
	if poolLabel != "" {
		return labels[poolLabel]
	}
	for _, label := range wellKnownLabels {
		if pool, ok := labels[label]; ok {
			return pool
		}
	}
	return ""
}
