package retire

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/internal/maintenance"
)

// A DataKind says where local data is kept.
type DataKind string

const (
	PersistentVolume DataKind = "PersistentVolume"
	HostPath         DataKind = "hostPath"
	EmptyDir         DataKind = "emptyDir"
)

// LocalData is one volume that is lost with the machine. Its JSON is a public format.
type LocalData struct {
	Kind DataKind `json:"kind"`
	// Name is the path of a hostPath, and otherwise the volume's name.
	Name string `json:"name"`
	// Pod is set for a hostPath or an emptyDir, and Claim for a PersistentVolume that has or had one. Both are "namespace/name".
	Pod   string `json:"pod,omitempty"`
	Claim string `json:"claim,omitempty"`
	Bound bool   `json:"bound,omitempty"`
}

func localDataOf(pod *corev1.Pod) (data []LocalData) {
	name := pod.Namespace + "/" + pod.Name
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.HostPath != nil && mayHoldData(v.HostPath.Path):
			data = append(data, LocalData{Kind: HostPath, Name: v.HostPath.Path, Pod: name})
		case v.EmptyDir != nil:
			data = append(data, LocalData{Kind: EmptyDir, Name: v.Name, Pod: name})
		}
	}
	return data
}

// mayHoldData leaves out the paths that are not on a disk. Every node's DaemonSets mount many of them.
func mayHoldData(hostPath string) bool {
	return !slices.ContainsFunc([]string{"/proc/", "/sys/", "/run/", "/var/run/"}, func(folder string) bool {
		return strings.HasPrefix(path.Clean(hostPath)+"/", folder)
	})
}

// dataHazards gives one hazard for each PersistentVolume, and one for each pod.
func (r *retirement) dataHazards() (hazards []maintain.Hazard) {
	var lastPod string
	for _, d := range r.storage.local {
		switch volume := string(d.Kind) + " " + d.Name; {
		case d.Bound:
			hazards = append(hazards, unlessAccepted(r.DeleteLocalData, "--delete-local-data", volume,
				"is on this machine, so the data of the claim "+d.Claim+" is lost for good"))
		case d.Kind == PersistentVolume:
			hazards = append(hazards, maintain.Hazard{Effect: maintenance.Hurts, Subject: volume, Message: "is not bound, and is lost with this machine"})
		case d.Pod == lastPod:
			hazards[len(hazards)-1].Message += ", " + volume
		default:
			hazards = append(hazards, maintain.Hazard{Effect: maintenance.Hurts, Subject: "pod " + d.Pod, Message: "loses what it keeps in " + volume})
		}
		lastPod = d.Pod
	}
	return hazards
}
