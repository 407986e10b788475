// Package features groups the fleet by hardware, and finds the node that differs from its peers.
package features

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/advice"
	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/pool"
)

// kernelRelease is the full version from the kubelet. The feature kernel.version leaves out the patch level.
const kernelRelease = "kernel.release"

var (
	// shapeKeys are the features that tell one kind of machine from another.
	shapeKeys = []string{
		"platform.vendor", "platform.model", "cpu.vendor", "cpu.cores", "memory.gib", "gpu.count", "gpu.model", "storage.nvme-count", "network.gbps",
	}
	// driftKeys are the features that should be the same on all Peers.
	driftKeys = []string{
		"platform.bios", "network.firmware", "storage.nvme-firmware", "kernel.version", kernelRelease, "os.version", "gpu.driver-major", "gpu.cuda",
		"cpu.turbo", "cpu.deepest-cstate", "cpu.governor", "cpu.smt", "cpu.cores", "numa.nodes", "memory.gib", "memory.ecc",
		"gpu.count", "gpu.model", "storage.nvme-count", "network.gbps",
	}
)

// Options choose the nodes, and what makes them peers.
type Options struct {
	Selector string
	// PoolLabel is the label that names a pool, if it is not one of the well-known ones.
	PoolLabel string
}

// A Report has the shapes, most common first, and the drift.
type Report struct {
	Shapes []*Shape `json:"shapes"`
	Drift  []Drift  `json:"drift"`
	// Shortfalls are the nodes with fewer GPUs or RDMA rails than others of their kind.
	Shortfalls []Shortfall `json:"shortfalls"`
	// Undeclared are the nodes on which no agent has declared anything.
	Undeclared []string `json:"undeclared,omitempty"`
}

// A Shape is a kind of machine.
type Shape struct {
	Features map[string]string `json:"features"`
	Nodes    []string          `json:"nodes"`
}

// Peers are the machines of one model in one pool. The model is needed because many pools mix models.
type Peers struct {
	Pool  string `json:"pool,omitempty"`
	Model string `json:"model,omitempty"`
}

// A Drift is a value that differs from the peers'. An empty value is a feature that is not set.
type Drift struct {
	Peers
	Feature string   `json:"feature"`
	Value   string   `json:"value"`
	Nodes   []string `json:"nodes"`
	// Usual is the most common value, and UsualNodes is how many nodes have it. In a tie both are empty.
	Usual      string `json:"usual"`
	UsualNodes int    `json:"usualNodes"`
}

type peerFeature struct {
	Peers
	feature string
}

// Read lists the nodes and compares their features.
func Read(ctx context.Context, c *cluster.Client, options Options) (*Report, error) {
	r := &Report{Drift: []Drift{}}
	shapes := map[string]*Shape{}
	nodesByValue := map[peerFeature]map[string][]string{}
	var machines []machine
	_, err := c.EachNode(ctx, options.Selector, func(node *corev1.Node) {
		published := fleet.Read(node)
		features := published.Features()
		if len(features) == 0 {
			r.Undeclared = append(r.Undeclared, node.Name)
			return
		}
		for key, value := range features {
			features[key] = strings.ToLower(value) // as in the labels
		}
		features[kernelRelease] = node.Status.NodeInfo.KernelVersion
		peers := Peers{Pool: pool.Of(node.Labels, options.PoolLabel), Model: features["platform.model"]}
		machines = append(machines, readMachine(published, peers, features))
		for _, feature := range driftKeys {
			key := peerFeature{peers, feature}
			if nodesByValue[key] == nil {
				nodesByValue[key] = map[string][]string{}
			}
			nodesByValue[key][features[feature]] = append(nodesByValue[key][features[feature]], node.Name)
		}
		maps.DeleteFunc(features, func(key, _ string) bool { return !slices.Contains(shapeKeys, key) })
		key := fmt.Sprintf("%q", features)
		if shapes[key] == nil {
			shapes[key] = &Shape{Features: features}
		}
		shapes[key].Nodes = append(shapes[key].Nodes, node.Name)
	})
	switch {
	case err != nil:
		return nil, err
	case len(shapes)+len(r.Undeclared) == 0 && options.Selector != "":
		return nil, advice.NoMatch(options.Selector)
	case len(shapes) == 0:
		return nil, advice.ErrNotInstalled
	}
	r.Shapes = slices.SortedFunc(maps.Values(shapes), func(a, b *Shape) int {
		return cmp.Or(cmp.Compare(len(b.Nodes), len(a.Nodes)), cmp.Compare(a.Nodes[0], b.Nodes[0]))
	})
	for key, values := range nodesByValue {
		r.Drift = append(r.Drift, outliers(key, values)...)
	}
	slices.SortFunc(r.Drift, func(a, b Drift) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Feature, b.Feature), cmp.Compare(a.Value, b.Value))
	})
	r.Shortfalls = shortfalls(machines)
	return r, nil
}

// outliers returns every value but the most common. In a tie it returns them all.
func outliers(key peerFeature, nodesByValue map[string][]string) (drift []Drift) {
	values := slices.SortedFunc(maps.Keys(nodesByValue), func(a, b string) int { return cmp.Compare(len(nodesByValue[b]), len(nodesByValue[a])) })
	base := Drift{Peers: key.Peers, Feature: key.feature}
	if len(values) == 1 || len(nodesByValue[values[0]]) > len(nodesByValue[values[1]]) {
		base.Usual, base.UsualNodes, values = values[0], len(nodesByValue[values[0]]), values[1:]
	}
	for _, value := range values {
		base.Value, base.Nodes = value, nodesByValue[value]
		drift = append(drift, base)
	}
	return drift
}
