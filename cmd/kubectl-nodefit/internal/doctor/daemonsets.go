package doctor

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/nodeapi"
)

// neededByAnnotation lists the probes that wait for a DaemonSet or a Deployment. If it is set, nothing is guessed.
const neededByAnnotation = nodeapi.Prefix + "needed-by"

// probePatterns guess which probe waits for a DaemonSet, from its host paths and images.
var probePatterns = map[string]*regexp.Regexp{
	"cni":        regexp.MustCompile(`^/.*/cni/(net\.d|bin)\b|^/(etc|opt)/cni/?$|^[^/].*\bkube-proxy\b`),
	"csi":        regexp.MustCompile(`^/.*/plugins_registry\b|node-driver-registrar`),
	"gpu":        regexp.MustCompile(`nvidia/driver\b|(nvidia|amdgpu)-(driver|installer)|gpu-installer|fabric-?manager`),
	"infiniband": regexp.MustCompile(`/(mofed|doca-driver)\b`),
}

func listDaemonSets(ctx context.Context, c *cluster.Client) (all []*appsv1.DaemonSet, err error) {
	_, err = cluster.Each(ctx, c.AppsV1().DaemonSets("").List, metav1.ListOptions{}, func(d *appsv1.DaemonSet) {
		if d.Spec.Template.Spec.NodeSelector[corev1.LabelOSStable] != "windows" {
			all = append(all, d)
		}
	})
	return all, err
}

func isAgent(d *appsv1.DaemonSet) bool {
	selector, _ := labels.Parse(fleet.AgentSelector) // a constant
	return selector.Matches(labels.Set(d.Labels))
}

func neededBy(annotations map[string]string) (probes []string, annotated bool) {
	list, annotated := annotations[neededByAnnotation]
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }), annotated
}

// waitingProbes lists the probes that cannot pass until a DaemonSet's pod runs.
func waitingProbes(d *appsv1.DaemonSet) (probes []string) {
	if probes, ok := neededBy(d.Annotations); ok {
		return probes
	}
	spec := d.Spec.Template.Spec
	var pathsAndImages []string
	for _, v := range spec.Volumes {
		if v.HostPath != nil {
			pathsAndImages = append(pathsAndImages, v.HostPath.Path)
		}
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		pathsAndImages = append(pathsAndImages, c.Image)
	}
	for probe, pattern := range probePatterns {
		if slices.ContainsFunc(pathsAndImages, pattern.MatchString) {
			probes = append(probes, probe)
		}
	}
	return probes
}

// missingTolerations finds deadlocks: a gate waits for a DaemonSet's pod, and a
// taint keeps that pod off the node. Each such DaemonSet must tolerate its own
// gate's taints, and the pending taint of every other gate that waits for a
// DaemonSet, because a new node has all of those at once.
func missingTolerations(daemonSets []*appsv1.DaemonSet, gates []gate) (found findings) {
	waiting := map[*appsv1.DaemonSet][]gate{}
	var pending, every []corev1.Taint
	for _, d := range slices.DeleteFunc(slices.Clone(daemonSets), isAgent) {
		probes := waitingProbes(d)
		for _, g := range gates {
			if g.waitsFor(probes) {
				waiting[d], pending = append(waiting[d], g), append(pending, g.pending)
			}
		}
	}
	for _, g := range gates {
		every = append(every, g.join, g.pending, g.failed)
		if g.waitsForOtherGates() {
			pending = append(pending, g.pending)
		}
	}
	for _, d := range daemonSets {
		var needed []corev1.Taint
		var waiter string
		for _, g := range waiting[d] {
			needed, waiter = slices.Concat(needed, pending, []corev1.Taint{g.failed}), "Gate "+g.name
		}
		if isAgent(d) {
			needed, waiter = every, "Every gate"
		}
		if keys := untolerated(d.Spec.Template.Spec.Tolerations, needed); len(keys) > 0 {
			found.add(fmt.Sprintf("%s waits for DaemonSet %s/%s, which does not tolerate %s.", waiter, d.Namespace, d.Name, strings.Join(keys, ", ")),
				`Add {key: KEY, operator: Exists} for each to the tolerations of its pod template; "nodefit config snippets" prints them.`)
		}
	}
	return found
}

func untolerated(tolerations []corev1.Toleration, taints []corev1.Taint) (keys []string) {
	for _, t := range taints {
		if !fleet.Tolerates(tolerations, t) {
			keys = append(keys, t.Key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func gateSelectors(daemonSets []*appsv1.DaemonSet) (found findings) {
	for _, d := range daemonSets {
		keys := slices.Sorted(maps.Keys(d.Spec.Template.Spec.NodeSelector))
		for _, term := range fleet.RequiredTerms(d.Spec.Template.Spec) {
			for _, r := range term.MatchExpressions {
				keys = append(keys, r.Key)
			}
		}
		for _, key := range keys {
			if strings.HasPrefix(key, nodeapi.GateLabelPrefix) {
				found.add(fmt.Sprintf("DaemonSet %s/%s selects on %s, so its pod is deleted whenever that gate shuts, in any mode and past any budget.", d.Namespace, d.Name, key),
					"Remove the label from its nodeSelector and node affinity. Select on a feature label instead.")
			}
		}
	}
	return found
}
