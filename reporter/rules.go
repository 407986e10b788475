package reporter

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"nodefit.io/nodefit/internal/devicerule"
	"nodefit.io/nodefit/internal/nodeapi"
)

// listRules returns the names of the node's rules, and the newest version that the cluster serves.
func (r *Reporter) listRules(ctx context.Context, node *corev1.Node) (version string, names map[rule]string, err error) {
	version, items, err := devicerule.List(ctx, r.api.resource.get, nodeapi.SlotNodeLabel+"="+string(node.UID))
	if err != nil {
		return "", nil, err
	}
	names = map[rule]string{}
	for _, item := range items {
		// The label is no proof: another node's token can put our UID in it, but cannot select our pool.
		if s := item.Spec.DeviceSelector; s != nil && s.Pool != nil && *s.Pool == node.Name && s.Driver != nil && s.Device != nil {
			names[rule{item.Spec.Taint.Key, *s.Driver, *s.Device}] = item.Name
		}
	}
	return version, names, nil
}

func ruleName(node *corev1.Node, r rule) string {
	return fmt.Sprintf("nodefit.%s.%s", r.device, shortHash(fmt.Sprint(node.UID, r)))
}

// createRule makes the Node the rule's owner, so that deleting the Node removes it.
func (r *Reporter) createRule(ctx context.Context, version string, node *corev1.Node, wanted rule) error {
	return devicerule.Create(ctx, r.api.resource.post, version, resourcev1.DeviceTaintRule{
		ObjectMeta: ownedBy(node, ruleName(node, wanted)),
		Spec: resourcev1.DeviceTaintRuleSpec{
			DeviceSelector: &resourcev1.DeviceTaintSelector{Driver: &wanted.driver, Pool: &node.Name, Device: &wanted.device},
			Taint:          resourcev1.DeviceTaint{Key: wanted.taintKey, Value: nodeapi.FailedValue, Effect: resourcev1.DeviceTaintEffectNoSchedule},
		},
	})
}

func (r *Reporter) deleteRule(ctx context.Context, version, name string) error {
	return devicerule.Delete(ctx, r.api.resource.delete, version, name)
}
