// Package snippets prints what other tools must be told of nodefit's taints.
package snippets

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
)

type snippet struct {
	name, purpose string
	text          func(keys) string
}

var all = []snippet{
	{"tolerations", "For each DaemonSet that a node needs, and the operators that it waits for", daemonSet},
	{"cilium", "Helm values for Cilium", cilium},
	{"gpu-operator", "Helm values for NVIDIA's GPU Operator", gpuOperator},
	{"aws-csi", "Helm values for the EBS, EFS and FSx CSI drivers", awsCSI},
	{"kubelet", "For the kubelet's configuration file", kubeletConfig},
	{"kubelet-flag", "The same as a flag", kubeletFlag},
	{"karpenter", "For each Karpenter NodePool", karpenter},
	{"cluster-autoscaler", "Arguments for cluster-autoscaler", clusterAutoscaler},
}

// Names returns the snippets' names.
func Names() (names []string) {
	for _, s := range all {
		names = append(names, s.name)
	}
	return names
}

// List describes each snippet on a line.
func List() string {
	return strings.TrimSuffix(lines(all, func(s snippet) string { return fmt.Sprintf("  %-20s%s", s.name, s.purpose) }), "\n")
}

// Write prints the named snippets, or all. One on its own has no heading, so
// that it can go straight into a file or a command.
func Write(w io.Writer, file *config.File, names ...string) error {
	k, err := keysOf(file)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		names = Names()
	}
	var documents []string
	for _, name := range names {
		i := slices.Index(Names(), name)
		if i < 0 {
			return fmt.Errorf("no snippet is called %.40q: use one of %s", name, strings.Join(Names(), ", "))
		}
		text := all[i].text(k)
		if len(names) > 1 {
			text = fmt.Sprintf("# %s: %s\n%s", name, all[i].purpose, text)
		}
		documents = append(documents, text)
	}
	_, err = io.WriteString(w, strings.Join(documents, "---\n"))
	return err
}

func lines[T any](items []T, line func(T) string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(line(item) + "\n")
	}
	return text.String()
}

// tolerations covers every gate, and not only the DaemonSet's own: the GPU's
// driver needs the network, so a CNI that waited for the gpu gate would wait for ever.
func tolerations(indent string, k keys, others ...string) string {
	return indent + "tolerations:\n" + lines(slices.Concat(others, k.pending, k.failed), func(key string) string {
		return fmt.Sprintf("%s  - {key: %q, operator: Exists}", indent, key)
	})
}

func daemonSet(k keys) string {
	return "# Add these to those it has, unless it tolerates every taint.\n" + tolerations("", k)
}

const controlPlane = "node-role.kubernetes.io/control-plane"

// cilium covers only the operator, since the agent tolerates every taint. In a new cluster no
// agent becomes ready before the operator runs.
func cilium(k keys) string {
	// Helm replaces a list, so the chart's own tolerations are repeated.
	return "operator:\n" + tolerations("  ", k,
		controlPlane, "node-role.kubernetes.io/master", "node.kubernetes.io/not-ready", "node.cloudprovider.kubernetes.io/uninitialized")
}

func gpuOperator(k keys) string {
	// Helm replaces a list, so the chart's own toleration is repeated.
	const own = "nvidia.com/gpu"
	return "daemonsets:\n" + tolerations("  ", k, own) +
		"# The operator starts nothing on a node until this has labelled it.\n" +
		"node-feature-discovery:\n  worker:\n" + tolerations("    ", k, own, controlPlane) +
		"  master:\n" + tolerations("    ", k, controlPlane) +
		"# In a cluster of only GPU nodes, every node waits for the operator.\n" +
		"operator:\n" + tolerations("  ", k, controlPlane)
}

func awsCSI(k keys) string {
	return "# Needed only where the node plugin does not tolerate every taint. Add them to its others.\nnode:\n" + tolerations("  ", k)
}

func pendingTaints(indent string, keys ...string) string {
	return lines(keys, func(key string) string {
		return fmt.Sprintf("%s- {key: %q, value: %s, effect: NoSchedule}", indent, key, nodeapi.PendingValue)
	})
}

// joinCaveat matters because an agent lifts only the join taint of its own config.
func joinCaveat(k keys) string {
	return lines(k.otherJoins, func(key string) string {
		return "# On the nodes whose override says so, the prefix must be " + key + " instead."
	})
}

func kubeletConfig(k keys) string {
	return joinCaveat(k) + "registerWithTaints:\n" + pendingTaints("  ", k.join)
}

func kubeletFlag(k keys) string {
	return fmt.Sprintf("--register-with-taints=%s=%s:NoSchedule\n", k.join, nodeapi.PendingValue)
}

// karpenter lists the gates' pending taints even under readiness.k8s.io/, which Karpenter expects
// to go only from v1.13.0.
func karpenter(k keys) string {
	const head, indent = "spec:\n  template:\n    spec:\n      startupTaints:\n", "        "
	text := joinCaveat(k) + head + pendingTaints(indent, k.join) +
		indent + "# Take a gate out of this list before you take it out of the config.\n" + pendingTaints(indent, k.everywhere...)
	if len(k.somewhere) > 0 {
		text += indent + "# Add each of these only if all the pool's nodes have that gate. No other agent lifts it.\n" +
			pendingTaints(indent+"# ", k.somewhere...)
	}
	return text
}

func clusterAutoscaler(k keys) string {
	flags := func(name string, keys []string) string {
		// It knows taints under a prefix of the flag's name without being told.
		unknown := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
			return strings.HasPrefix(key, name+".cluster-autoscaler.kubernetes.io/")
		})
		return lines(unknown, func(key string) string { return "- --" + name + "=" + key })
	}
	return flags("startup-taint", k.pending) + flags("status-taint", k.failed) + flags("balancing-ignore-label", k.labels)
}
