package nodeapi

import "encoding/json"

// MaintenanceReleased is the phase in MaintenanceAnnotation once the work is over.
const MaintenanceReleased = "released"

// RepairOwner is the kind of the owner in MaintenanceAnnotation while the controller repairs the node.
const RepairOwner = "repair"

// TakenOver reports whether a person has taken a node out of service with "kubectl nodefit
// maintain". A cordon alone does not say so: tools that reboot nodes also cordon them.
func TakenOver(annotations map[string]string, cordoned bool) bool {
	var record struct {
		Phase string `json:"phase"`
		Owner struct {
			Kind string `json:"kind"`
		} `json:"owner"`
	}
	return cordoned && json.Unmarshal([]byte(annotations[MaintenanceAnnotation]), &record) == nil &&
		record.Phase != "" && record.Phase != MaintenanceReleased && record.Owner.Kind != RepairOwner
}
