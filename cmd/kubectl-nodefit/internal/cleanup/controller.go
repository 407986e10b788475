package cleanup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/words"
)

// maxRenewalWait is longer than a live leader goes without renewing, even with the longest leaseDuration.
const maxRenewalWait = 2 * time.Minute

// A LeaderLease is the Lease by which the controller's replicas chose their leader.
type LeaderLease struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`

	resourceVersion string
	// renewalDue is when a leader that is alive will have changed the Lease. It is zero if there is no holder.
	renewalDue time.Time
}

func (l LeaderLease) String() string { return l.Namespace + "/" + l.Name }

// findController adds the Lease of each controller that has no pod, and notes what cleanup will leave.
func (p *Plan) findController(ctx context.Context, c *cluster.Client) error {
	var leases []*coordinationv1.Lease
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + nodeapi.ControllerName}
	if _, err := cluster.Each(ctx, c.CoordinationV1().Leases("").List, options, func(l *coordinationv1.Lease) { leases = append(leases, l) }); err != nil {
		return err
	}
	var namespaces []string
	for _, lease := range leases {
		namespaces = append(namespaces, lease.Namespace)
		l := LeaderLease{Namespace: lease.Namespace, Name: lease.Name, resourceVersion: lease.ResourceVersion}
		if spec := lease.Spec; spec.HolderIdentity != nil && *spec.HolderIdentity != "" && spec.LeaseDurationSeconds != nil {
			l.renewalDue = time.Now().Add(min(time.Duration(*spec.LeaseDurationSeconds)*time.Second, maxRenewalWait))
		}
		switch installed, err := hasControllerPod(ctx, c, lease.Namespace); {
		case err != nil:
			return err
		case installed:
			p.Notes = append(p.Notes, fmt.Sprintf("The controller is still installed, so its Lease %s stays. Uninstall it, and run cleanup again.", l))
		default:
			p.LeaderLeases = append(p.LeaderLeases, l)
		}
	}
	err := p.noteKept("configmaps", nodeapi.WaveLabel, namespaces, func(namespace string) ([]metav1.Object, error) {
		return listLabelled(ctx, c.CoreV1().ConfigMaps(namespace).List, nodeapi.WaveLabel)
	})
	if err != nil {
		return err
	}
	return p.noteKept("jobs", nodeapi.JobLabel, namespaces, func(namespace string) ([]metav1.Object, error) {
		return listLabelled(ctx, c.BatchV1().Jobs(namespace).List, nodeapi.JobLabel)
	})
}

// hasControllerPod does not count a pod that is being deleted, which on a dead node stays for good.
// What it misses, and a controller outside any pod, is found by LeaderLease.delete.
func hasControllerPod(ctx context.Context, c *cluster.Client, namespace string) (found bool, err error) {
	options := metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + nodeapi.ControllerName}
	_, err = cluster.Each(ctx, c.CoreV1().Pods(namespace).List, options, func(pod *corev1.Pod) {
		found = found || pod.DeletionTimestamp == nil && !cluster.HasEnded(pod)
	})
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	return found, err
}

func listLabelled[List runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), label string) (found []metav1.Object, err error) {
	_, err = cluster.EachObject(ctx, list, metav1.ListOptions{LabelSelector: label}, func(item runtime.Object) {
		if o, ok := item.(metav1.Object); ok {
			found = append(found, &metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName()})
		}
	})
	return found, err
}

// noteKept names the controller's objects of one resource, which the plugin's roles give no right to delete.
// A user who may not list them everywhere may still have a Role in the controller's namespace.
func (p *Plan) noteKept(resource, label string, controllerNamespaces []string, list func(namespace string) ([]metav1.Object, error)) error {
	command := func(namespace string) string {
		return fmt.Sprintf(`"kubectl -n %s delete %s -l %s"`, namespace, resource, label)
	}
	found, err := list(metav1.NamespaceAll)
	if apierrors.IsForbidden(err) {
		for _, namespace := range controllerNamespaces {
			here, err := list(namespace)
			if apierrors.IsForbidden(err) {
				p.Notes = append(p.Notes, fmt.Sprintf("You may not list the controller's %s. If any are left, %s removes them.", resource, command(namespace)))
			} else if err != nil {
				return err
			}
			found = append(found, here...)
		}
	} else if err != nil {
		return err
	}
	names := map[string][]string{}
	for _, o := range found {
		names[o.GetNamespace()] = append(names[o.GetNamespace()], o.GetName())
	}
	for _, namespace := range slices.Sorted(maps.Keys(names)) {
		p.Notes = append(p.Notes, fmt.Sprintf("The controller's %s stay: %s. %s removes them.", resource, words.Names(names[namespace], false), command(namespace)))
	}
	return nil
}

// delete removes the Lease only if nobody has renewed it by renewalDue. An uninstall can take the controller's
// rights before it has given up the Lease, so a holder proves nothing. Nor does the time of renewal, if clocks differ.
func (l LeaderLease) delete(ctx context.Context, c *cluster.Client) error {
	select {
	case <-time.After(time.Until(l.renewalDue)):
	case <-ctx.Done():
		return ctx.Err()
	}
	unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &l.resourceVersion}}
	switch err := c.CoordinationV1().Leases(l.Namespace).Delete(ctx, l.Name, unchanged); {
	case apierrors.IsConflict(err):
		return fmt.Errorf("a controller is still using Lease %s, so it stays. Stop the controller, and run cleanup again", l)
	case err != nil && !apierrors.IsNotFound(err):
		return fmt.Errorf("delete Lease %s: %w", l, err)
	}
	return nil
}
