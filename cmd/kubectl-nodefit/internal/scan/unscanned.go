package scan

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// An UnscannedReason says why nothing is known of a node's health.
type UnscannedReason string

const (
	NodeUnsupported UnscannedReason = "NodeUnsupported"
	NodeUnreachable UnscannedReason = "NodeUnreachable"
	RequestFailed   UnscannedReason = "RequestFailed"
	PodRefused      UnscannedReason = "PodRefused"
	ImageNotPulled  UnscannedReason = "ImageNotPulled"
	PodFailed       UnscannedReason = "PodFailed"
	TimedOut        UnscannedReason = "TimedOut"
	LogUnreadable   UnscannedReason = "LogUnreadable"
	NoReport        UnscannedReason = "NoReport"
	NotTried        UnscannedReason = "NotTried"
	Interrupted     UnscannedReason = "Interrupted"
)

var remedies = map[UnscannedReason]string{
	NodeUnsupported: "Leave such nodes out with -l, as in -l kubernetes.io/os=linux.",
	NodeUnreachable: "Check the machine's power and network, and its kubelet.",
	RequestFailed:   "Check the API server, and your connection and login to it. Then scan them again.",
	PodRefused:      "Look at the namespace's quotas and policies, or choose another with -n.",
	ImageNotPulled:  "Check --image. A private registry needs --image-pull-secret, which names a Secret in the scan's namespace.",
	PodFailed:       "Look at the node's kubelet and container runtime.",
	TimedOut:        "If the image is slow to pull, raise --timeout. Otherwise look at the node's kubelet and container runtime.",
	LogUnreadable:   `The API server must reach the node's kubelet: see whether "kubectl logs" works for other pods there.`,
	NoReport:        "Check that --image is nodefit's, and that any --config is valid for it.",
	NotTried:        "Mend what stopped the others, or choose other nodes by name or with -l.",
	Interrupted:     "Scan them again.",
}

// Unscanned is why a node was not scanned.
type Unscanned struct {
	Reason  UnscannedReason `json:"reason"`
	Message string          `json:"message"`
	Remedy  string          `json:"remedy"`
}

func unscanned(reason UnscannedReason, format string, args ...any) *Unscanned {
	return &Unscanned{Reason: reason, Message: nodeapi.Clean(fmt.Sprintf(format, args...)), Remedy: remedies[reason]}
}

func interrupted() *Unscanned { return unscanned(Interrupted, "the scan was stopped first") }

func notTried(tried int) *Unscanned {
	return unscanned(NotTried, "none of the first %d nodes could be scanned", tried)
}

// obstacle says why a node gets no pod, or returns nil. A node that is cordoned, tainted
// or NotReady does get one: its kubelet is there, and it is the kind that most needs a look.
func obstacle(n fleet.Node) *Unscanned {
	system := cmp.Or(n.Labels[corev1.LabelOSStable], n.Status.NodeInfo.OperatingSystem, "linux")
	arch := cmp.Or(n.Labels[corev1.LabelArchStable], n.Status.NodeInfo.Architecture, "amd64")
	switch ready := n.Condition(corev1.NodeReady); {
	case system != "linux" || !slices.Contains([]string{"amd64", "arm64"}, arch):
		return unscanned(NodeUnsupported, "it is %s/%s, and nodefit runs on Linux for amd64 and arm64", system, arch)
	case n.Labels["eks.amazonaws.com/compute-type"] == "fargate" || slices.Contains([]string{"virtual-kubelet", "kwok"}, n.Labels["type"]):
		return unscanned(NodeUnsupported, "it is a virtual node, with no host to look at")
	case ready.Status != corev1.ConditionTrue && ready.Status != corev1.ConditionFalse:
		return unscanned(NodeUnreachable, "its kubelet does not report")
	}
	return nil
}
