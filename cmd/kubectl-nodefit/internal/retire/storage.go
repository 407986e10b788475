package retire

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/maintenance"
)

// storage is what one look at the cluster has found of a node's volumes.
type storage struct {
	local []LocalData
	// users has the pods on the node that use a PersistentVolume, by its name.
	users map[string][]string
	// names has the PersistentVolume that each name in a Node's status.volumesAttached stands for.
	names map[corev1.UniqueVolumeName]string
}

func readStorage(ctx context.Context, c *cluster.Client, node *corev1.Node) (storage, error) {
	s := storage{local: []LocalData{}, users: map[string][]string{}, names: map[corev1.UniqueVolumeName]string{}}
	pods, err := c.PodsOn(ctx, node.Name)
	if err != nil {
		return storage{}, fmt.Errorf("list the node's pods: %w", err)
	}
	var ofPods []LocalData
	podsByClaim := map[string][]string{}
	for _, pod := range pods {
		ofPods = append(ofPods, localDataOf(pod)...)
		for _, claim := range claimsOf(pod) {
			podsByClaim[claim] = append(podsByClaim[claim], pod.Namespace+"/"+pod.Name)
		}
	}
	_, err = cluster.Each(ctx, c.CoreV1().PersistentVolumes().List, metav1.ListOptions{}, func(v *corev1.PersistentVolume) {
		users := podsByClaim[claimOf(v)]
		if len(users) > 0 {
			s.users[v.Name] = users
		}
		if csi := v.Spec.CSI; csi != nil {
			s.names[corev1.UniqueVolumeName("kubernetes.io/csi/"+csi.Driver+"^"+csi.VolumeHandle)] = v.Name
		}
		if maintenance.IsLocalVolume(v, node, len(users) > 0) {
			s.local = append(s.local, LocalData{Kind: PersistentVolume, Name: v.Name, Claim: claimOf(v), Bound: isBound(v)})
		}
	})
	if err != nil {
		return storage{}, fmt.Errorf("list PersistentVolumes: %w", err)
	}
	s.local = append(s.local, ofPods...)
	return s, nil
}

// claimsOf names a pod's claims as "namespace/name".
func claimsOf(pod *corev1.Pod) (claims []string) {
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			claims = append(claims, pod.Namespace+"/"+v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			claims = append(claims, pod.Namespace+"/"+pod.Name+"-"+v.Name)
		}
	}
	return claims
}

// claimOf is "" for a volume that has never been claimed.
func claimOf(v *corev1.PersistentVolume) string {
	if claim := v.Spec.ClaimRef; claim != nil {
		return claim.Namespace + "/" + claim.Name
	}
	return ""
}

// isBound also counts a volume that has a claim, and whose phase has not caught up yet.
func isBound(v *corev1.PersistentVolume) bool {
	return v.Spec.ClaimRef != nil && v.Status.Phase != corev1.VolumeReleased && v.Status.Phase != corev1.VolumeFailed
}
