package reporter

import (
	"context"
	"errors"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/probes"
)

var _ probes.DRACluster = (*Reporter)(nil)

var errNoNode = errors.New("the Node does not exist")

// Node implements probes.Cluster.
func (r *Reporter) Node(ctx context.Context) (probes.Node, error) {
	nodes, err := load(ctx, r, r.nodes)
	if err != nil {
		return probes.Node{}, err
	}
	if len(nodes) == 0 {
		return probes.Node{}, errNoNode
	}
	return nodeForProbes(nodes[0]), nil
}

func nodeForProbes(node *corev1.Node) probes.Node {
	view := probes.Node{DeclaredFeatures: node.Status.DeclaredFeatures}
	for name, capacity := range node.Status.Capacity {
		if view.Resources == nil {
			view.Resources = map[string]probes.Resource{}
		}
		allocatable := node.Status.Allocatable[name]
		view.Resources[string(name)] = probes.Resource{Capacity: capacity.Value(), Allocatable: allocatable.Value()}
	}
	return view
}

// DRADevices implements probes.DRACluster.
func (r *Reporter) DRADevices(ctx context.Context) ([]probes.DRADevice, error) {
	all, err := load(ctx, r, r.slices)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return currentDevices(all), err
}

// CSIDrivers implements probes.Cluster.
func (r *Reporter) CSIDrivers(ctx context.Context) ([]string, error) {
	drivers, err := load(ctx, r, r.csiNodes)
	return slices.Concat(drivers...), err
}

// Pods implements probes.Cluster.
func (r *Reporter) Pods(ctx context.Context) ([]probes.Pod, error) { return load(ctx, r, r.pods) }

// Watch implements probes.Cluster. Listening alone does not start a watch.
func (r *Reporter) Watch(ctx context.Context, topic probes.Topic, wake func()) {
	switch topic {
	case probes.NodeTopic:
		// The Node changes often, and probes see little of it. Wake them only for that.
		changes := newSignal()
		defer r.nodes.listen(changes.notify)()
		for last := (probes.Node{}); changes.wait(ctx); {
			if node := r.node(); node != nil && !reflect.DeepEqual(last, nodeForProbes(node)) {
				last = nodeForProbes(node)
				wake()
			}
		}
	case probes.CSIDriversTopic:
		defer r.csiNodes.listen(wake)()
	case probes.PodsTopic:
		defer r.pods.listen(wake)()
	case probes.DRADevicesTopic:
		defer r.slices.listen(wake)()
	}
	<-ctx.Done()
}

// startWatch asks Run to start the watch of a cache. Only the first call has an effect.
func startWatch[O object, V any](r *Reporter, c *watchCache[O, V]) {
	c.started.Do(func() { r.starts <- c.run })
}

// load starts a cache's watch if needed, and returns its values. It returns the
// last known ones while the API server is down, because that outage says nothing
// about the health of this node.
func load[O object, V any](ctx context.Context, r *Reporter, c *watchCache[O, V]) ([]V, error) {
	startWatch(r, c)
	select {
	case <-c.answered:
	case <-ctx.Done():
		return nil, errors.New("the API server has not answered about " + c.resource)
	}
	values, loaded, err := c.snapshot()
	if !loaded {
		return nil, errors.Join(err, errors.New("the API server has not listed "+c.resource))
	}
	return values, nil
}

func csiDriverNames(node *storagev1.CSINode) []string {
	var drivers []string
	for _, driver := range node.Spec.Drivers {
		drivers = append(drivers, driver.Name)
	}
	return drivers
}

func podForProbes(pod *corev1.Pod) probes.Pod {
	result := probes.Pod{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" {
		result.DaemonSet = owner.Name
	}
	result.Ready = pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	return result
}
