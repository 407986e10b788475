package reporter

import "nodefit.io/nodefit/internal/nodeapi"

// An entry is one condition, label, taint or annotation of the Node.
type entry struct {
	kind entryKind
	key  string
}

type entryKind string

const (
	conditionKind  entryKind = "condition"
	labelKind      entryKind = "label"
	taintKind      entryKind = "taint"
	annotationKind entryKind = "annotation"
)

func conditionEntry(conditionType string) entry { return entry{conditionKind, conditionType} }
func labelEntry(key string) entry               { return entry{labelKind, key} }
func taintEntry(key string) entry               { return entry{taintKind, key} }

var annotationEntry = entry{annotationKind, nodeapi.StateAnnotation}

// String names the entry for an operator, as in "label nodefit.io/gate.gpu".
func (e entry) String() string { return string(e.kind) + " " + e.key }

// An edit sets or removes one entry.
type edit struct {
	entry entry
	// value identifies what the entry becomes, so that a repeat of the same edit
	// can be recognized. It is empty for a removal.
	value string
	// apply adds the edit to a patch.
	apply func(*patch)
}
