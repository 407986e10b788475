package probes

import "context"

// Cluster is what probes may know of the API server. Answers come from watches
// scoped to this node, each started on first use. A call waits, within ctx,
// for its watch to have loaded.
type Cluster interface {
	// Node describes this node.
	Node(ctx context.Context) (Node, error)
	// CSIDrivers lists the drivers in this node's CSINode.
	CSIDrivers(ctx context.Context) ([]string, error)
	// Pods lists the pods bound to this node.
	Pods(ctx context.Context) ([]Pod, error)
	// Watch calls wake whenever that answer changes, until ctx ends.
	Watch(ctx context.Context, topic Topic, wake func())
}

// A DRACluster is a Cluster that also knows what drivers for Dynamic Resource Allocation (DRA) offer.
type DRACluster interface {
	Cluster
	// DRADevices lists the devices in this node's ResourceSlices. A cluster without that API has none.
	DRADevices(ctx context.Context) ([]DRADevice, error)
}

// A Topic names one of Cluster's answers.
type Topic int

const (
	NodeTopic Topic = iota
	CSIDriversTopic
	PodsTopic
	DRADevicesTopic
)

// Node is the part of a Node that probes use.
type Node struct {
	// DeclaredFeatures is the kubelet's status.declaredFeatures.
	DeclaredFeatures []string
	// Resources are its extended resources, such as "nvidia.com/gpu", by name.
	Resources map[string]Resource
}

// A Resource counts one kind of device: those that the kubelet knows of, and those that it offers to pods.
type Resource struct{ Capacity, Allocatable int64 }

// A DRADevice is one device of a ResourceSlice.
type DRADevice struct {
	Driver, Pool, Name string
	// Address and UUID are those of the physical device, of which this may be only a slice.
	// Each is empty if the driver does not tell it.
	Address, UUID string
	// Taint is the key of a taint by which the driver keeps claims off the device, if there is one.
	Taint string
}

// Pod is the part of a Pod that probes use.
type Pod struct {
	Namespace, Name string
	Labels          map[string]string
	// DaemonSet names the DaemonSet that controls the pod, if one does.
	DaemonSet string
	// Ready is false for a pod that is being deleted.
	Ready bool
}
