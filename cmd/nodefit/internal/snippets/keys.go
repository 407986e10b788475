package snippets

import (
	"slices"

	"nodefit.io/nodefit/config"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/verdict"
)

// keys are the taints and labels that a config can put on some node.
type keys struct {
	// join is the join taint's key. otherJoins are the keys that overrides give some nodes
	// instead.
	join       string
	otherJoins []string
	// pending includes the join taints.
	pending, failed, labels []string
	// everywhere are the pending keys of the gates that exist under every override. Every
	// agent removes those. somewhere are the pending keys of the other gates.
	everywhere, somewhere []string
}

func keysOf(file *config.File) (keys, error) {
	variants, err := file.Variants()
	if err != nil {
		return keys{}, err
	}
	base := variants[0].Policy
	k := keys{join: base.Taints.PendingPrefix}
	var gates []string
	for _, v := range variants {
		for _, g := range v.Policy.Gates {
			gates = appendIfNew(gates, g.Name)
			k.labels = appendIfNew(k.labels, nodeapi.GateLabelPrefix+g.Name)
		}
	}
	// Every prefix with every gate, since a node can match several overrides.
	for _, v := range variants {
		join := v.Policy.Taints.PendingPrefix
		k.pending = appendIfNew(k.pending, join)
		if join != k.join {
			k.otherJoins = appendIfNew(k.otherJoins, join)
		}
		for _, gate := range gates {
			k.pending = appendIfNew(k.pending, v.Policy.Taints.Pending(gate))
			k.failed = appendIfNew(k.failed, v.Policy.Taints.Failed(gate))
		}
	}
	for _, gate := range gates {
		lacks := func(v *config.Config) bool {
			return !slices.ContainsFunc(v.Policy.Gates, func(g verdict.GatePolicy) bool { return g.Name == gate })
		}
		if slices.ContainsFunc(variants, lacks) {
			k.somewhere = append(k.somewhere, base.Taints.Pending(gate))
		} else {
			k.everywhere = append(k.everywhere, base.Taints.Pending(gate))
		}
	}
	return k, nil
}

func appendIfNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
