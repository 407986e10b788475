package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
)

// probeOfDeployment names the probe that cannot pass on a new node until a Deployment runs
// somewhere. It goes by the name of the Deployment or of a container, since mirrors rename images.
var probeOfDeployment = map[string]string{
	"cilium-operator":       "cni", // registers the CRDs that the agents wait for
	"tigera-operator":       "cni", // creates Calico's DaemonSet
	"calico-typha":          "cni", // calico-node is not ready without it
	"kube-ovn-controller":   "cni",
	"ovn-central":           "cni",
	"ovnkube-control-plane": "cni",
	"gpu-operator":          "gpu", // creates the driver's DaemonSet
}

// A deployment is one that some probes wait for.
type deployment struct {
	name        string
	probes      []string
	tolerations []corev1.Toleration
}

func listDeployments(ctx context.Context, c *cluster.Client) (needed []deployment, err error) {
	_, err = cluster.Each(ctx, c.AppsV1().Deployments("").List, metav1.ListOptions{}, func(d *appsv1.Deployment) {
		scaledDown := d.Spec.Replicas != nil && *d.Spec.Replicas == 0
		if probes := probesWaitingFor(d); len(probes) > 0 && !scaledDown {
			needed = append(needed, deployment{d.Namespace + "/" + d.Name, probes, d.Spec.Template.Spec.Tolerations})
		}
	})
	return needed, err
}

func probesWaitingFor(d *appsv1.Deployment) []string {
	if probes, ok := neededBy(d.Annotations); ok {
		return probes
	}
	names := []string{d.Name}
	for _, c := range d.Spec.Template.Spec.Containers {
		names = append(names, c.Name)
	}
	for _, name := range names {
		if probe, ok := probeOfDeployment[name]; ok {
			return []string{probe}
		}
	}
	return nil
}

// blockedDeployments finds those that a new cluster would keep off all its nodes. Unlike a
// DaemonSet, a Deployment needs only one node. So only gates that every node has can block
// it, and it need not tolerate a failed taint, from which the budget spares some nodes.
func blockedDeployments(deployments []deployment, daemonSets []*appsv1.DaemonSet, gates gateSet) (found findings) {
	var awaited []string
	for _, d := range deployments {
		awaited = append(awaited, d.probes...)
	}
	for _, d := range slices.DeleteFunc(slices.Clone(daemonSets), isAgent) {
		awaited = append(awaited, waitingProbes(d)...)
	}
	everywhere := gates.onEveryNode()
	var pending []corev1.Taint
	for _, g := range everywhere {
		if g.waitsFor(awaited) || g.waitsForOtherGates() {
			pending = append(pending, g.pending)
		}
	}
	for _, d := range deployments {
		i := slices.IndexFunc(everywhere, func(g gate) bool { return g.waitsFor(d.probes) })
		if keys := untolerated(d.tolerations, pending); i >= 0 && len(keys) > 0 {
			found.add(fmt.Sprintf("Gate %s waits for Deployment %s, which does not tolerate %s. If all nodes are new or rebooted at once, it has nowhere to run.",
				everywhere[i].name, d.name, strings.Join(keys, ", ")),
				`Add {key: KEY, operator: Exists} for each to the tolerations of its pod template, and keep those that it has; "nodefit config snippets" prints them.`)
		}
	}
	return found
}
