package nodeapi

// ReselectAnnotation is set by an operator. Each new value makes the agent forget its HeldLabels,
// and choose the node's overrides by the labels that it has now.
const ReselectAnnotation = Prefix + "reselect"

// HeldLabels are labels of nodefit's own that have selected an override of the config. They go on
// selecting it after the Node has lost them.
type HeldLabels struct {
	Labels map[string]string `json:"labels,omitempty"`
	// Reselect is the value that ReselectAnnotation had while they were held.
	Reselect string `json:"reselect,omitempty"`
}
