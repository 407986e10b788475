// Package waves is the plugin's side of detached waves: it stores them for the controller, lists them, and gives orders.
package waves

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/wave"
)

// silentAfter is far longer than a change of leader takes, and allows for clocks that differ.
const silentAfter = 2 * time.Minute

// A Controller is the namespace in which nodefit-controller looks for waves.
type Controller struct {
	Namespace string
	// Warning is empty while the controller is running.
	Warning string

	client *cluster.Client
}

// FindController finds the controller by its leader's Lease, in any namespace if namespace is "".
func FindController(ctx context.Context, c *cluster.Client, namespace string) (*Controller, error) {
	var found []*Controller
	var namespaces []string
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + nodeapi.ControllerName}
	_, err := cluster.Each(ctx, c.CoordinationV1().Leases(namespace).List, options, func(lease *coordinationv1.Lease) {
		controller := &Controller{Namespace: lease.Namespace, client: c}
		if spec := lease.Spec; spec.HolderIdentity == nil || *spec.HolderIdentity == "" || spec.RenewTime == nil || time.Since(spec.RenewTime.Time) > silentAfter {
			controller.Warning = fmt.Sprintf("The controller in %s is not running, so no detached wave moves.", lease.Namespace)
		}
		found, namespaces = append(found, controller), append(namespaces, lease.Namespace)
	})
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, errors.New("detached waves need nodefit-controller, and none was found. Set controller.enabled in the chart")
	case len(found) > 1:
		return nil, fmt.Errorf("there is a controller's Lease in each of %s; choose one with --namespace", strings.Join(namespaces, ", "))
	}
	return found[0], nil
}

func (c *Controller) configMaps() coreclient.ConfigMapInterface {
	return c.client.CoreV1().ConfigMaps(c.Namespace)
}

// Store stores a new wave. It replaces one of the same reason only if that is over.
func (c *Controller) Store(ctx context.Context, d *wave.Detached, dryRun bool) error {
	var asked []string
	if dryRun {
		asked = []string{metav1.DryRunAll}
	}
	configMap := &corev1.ConfigMap{}
	if err := d.Encode(configMap); err != nil {
		return err
	}
	old, err := c.configMaps().Get(ctx, configMap.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = c.configMaps().Create(ctx, configMap, metav1.CreateOptions{DryRun: asked})
		return err
	} else if err != nil {
		return err
	}
	earlier, err := wave.Decode(old)
	if err != nil {
		return err
	}
	if !earlier.Status.State.IsOver() {
		return fmt.Errorf(`the wave %s has this reason, and is not over. See "kubectl nodefit waves"`, wave.NameOf(d.Spec.Reason))
	}
	configMap.ResourceVersion = old.ResourceVersion
	_, err = c.configMaps().Update(ctx, configMap, metav1.UpdateOptions{DryRun: asked})
	return err
}
