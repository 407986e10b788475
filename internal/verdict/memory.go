package verdict

import (
	"fmt"
	"maps"
	"slices"

	"nodefit.io/nodefit/probes"
)

// Advice hands a probe's memories to the caller, so the map is replaced and never changed.

// applyMemoryChanges returns the memories with a check's changes. If they would be too
// large, it returns them as they were, with an error.
func applyMemoryChanges(memories, changes probes.Memories) (probes.Memories, error) {
	if len(changes) == 0 {
		return memories, nil
	}
	next := probes.Memories{}
	maps.Copy(next, memories)
	maps.Copy(next, changes)
	maps.DeleteFunc(next, func(_ string, v probes.StoredValue) bool { return v.Value == nil })
	size := 0
	for key, v := range next {
		size += len(key) + len(v.Value)
	}
	if size > probes.MaxMemoryBytes {
		return memories, fmt.Errorf("the probe stores more than %d KiB in its memory", probes.MaxMemoryBytes>>10)
	}
	return next, nil
}

// withoutLifetime returns the memories without those of one lifetime.
func withoutLifetime(memories probes.Memories, lifetime probes.Lifetime) probes.Memories {
	rest := maps.Clone(memories)
	maps.DeleteFunc(rest, func(_ string, v probes.StoredValue) bool { return v.Lifetime == lifetime })
	return rest
}

func sameValue(a, b probes.StoredValue) bool {
	return a.Lifetime == b.Lifetime && slices.Equal(a.Value, b.Value)
}
