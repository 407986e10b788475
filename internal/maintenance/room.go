package maintenance

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/room"
)

// CheckRoom returns nil if a node's pods would find room elsewhere, together with
// those that have yet to leave the nodes that are out already.
func CheckRoom(ctx context.Context, c *cluster.Client, survey *room.Survey, node string, out Census) (*Wait, error) {
	own, err := listReplaced(ctx, c, node)
	if err != nil || len(own) == 0 {
		return nil, err
	}
	leaving := append(out.Names(), node)
	var earlier []*corev1.Pod
	for _, name := range out.Names() {
		pods, err := listReplaced(ctx, c, name)
		if err != nil {
			return nil, err
		}
		earlier = append(earlier, pods...)
	}
	// Pods that have no room in any case are not this node's doing.
	without, err := survey.Homeless(ctx, earlier, leaving)
	if err != nil {
		return nil, err
	}
	with, err := survey.Homeless(ctx, append(earlier, own...), leaving)
	if err != nil || len(with) <= len(without) {
		return nil, err
	}
	return &Wait{For: ForRoom, Names: podNames(with)}, nil
}

func listReplaced(ctx context.Context, c *cluster.Client, node string) ([]*corev1.Pod, error) {
	pods, err := listEvictable(ctx, c, node)
	return replaced(pods), err
}

// replaced returns the pods that a controller would make again after their eviction, and that would need a node.
func replaced(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOf(pod)
		return cluster.HasEnded(pod) || owner == nil || owner.Kind == "DaemonSet" || pod.Labels[nodeapi.JobLabel] != ""
	})
}
