package reporter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/internal/nodeapi"
)

var errNoRuleAPI = errors.New("the cluster does not serve DeviceTaintRules")

// forRules aims a request at the rules of one version. The versions have the same JSON, so one Go type serves for all.
func forRules(r *rest.Request, version string) *rest.Request {
	return r.AbsPath("/apis", resourcev1.GroupName, version).Resource(nodeapi.DeviceRules).
		SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON)
}

// listRules returns the names of the node's rules, and the newest version that the cluster serves.
func (r *Reporter) listRules(ctx context.Context, node *corev1.Node) (version string, names map[rule]string, err error) {
	for _, version := range nodeapi.DeviceRuleVersions() {
		result := forRules(r.api.resource.get(), version).Param("labelSelector", nodeapi.SlotNodeLabel+"="+string(node.UID)).Do(ctx)
		if err := result.Error(); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return "", nil, fmt.Errorf("list DeviceTaintRules: %w", err)
		}
		var list resourcev1.DeviceTaintRuleList
		body, _ := result.Raw()
		if err := json.Unmarshal(body, &list); err != nil {
			return "", nil, fmt.Errorf("list DeviceTaintRules: %w", err)
		}
		names = map[rule]string{}
		for _, item := range list.Items {
			// The label is no proof: another node's token can put our UID in it, but cannot select our pool.
			if s := item.Spec.DeviceSelector; s != nil && s.Pool != nil && *s.Pool == node.Name && s.Driver != nil && s.Device != nil {
				names[rule{item.Spec.Taint.Key, *s.Driver, *s.Device}] = item.Name
			}
		}
		return version, names, nil
	}
	return "", nil, errNoRuleAPI
}

func ruleName(node *corev1.Node, r rule) string {
	return fmt.Sprintf("nodefit.%s.%s", r.device, shortHash(fmt.Sprint(node.UID, r)))
}

// createRule makes the Node the rule's owner, so that deleting the Node removes it.
func (r *Reporter) createRule(ctx context.Context, version string, node *corev1.Node, wanted rule) error {
	body, err := json.Marshal(resourcev1.DeviceTaintRule{
		TypeMeta:   metav1.TypeMeta{APIVersion: resourcev1.GroupName + "/" + version, Kind: "DeviceTaintRule"},
		ObjectMeta: ownedBy(node, ruleName(node, wanted)),
		Spec: resourcev1.DeviceTaintRuleSpec{
			DeviceSelector: &resourcev1.DeviceTaintSelector{Driver: &wanted.driver, Pool: &node.Name, Device: &wanted.device},
			Taint:          resourcev1.DeviceTaint{Key: wanted.taintKey, Value: nodeapi.FailedValue, Effect: resourcev1.DeviceTaintEffectNoSchedule},
		},
	})
	if err != nil {
		return err
	}
	return forRules(r.api.resource.post(), version).Body(body).Do(ctx).Error()
}

func (r *Reporter) deleteRule(ctx context.Context, version, name string) error {
	if err := forRules(r.api.resource.delete(), version).Name(name).Do(ctx).Error(); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete DeviceTaintRule %s: %w", name, err)
	}
	return nil
}
