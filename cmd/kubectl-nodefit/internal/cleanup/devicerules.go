package cleanup

import (
	"context"
	"encoding/json"
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A DeviceRule is a DeviceTaintRule that an agent has made.
type DeviceRule struct {
	Name string `json:"name"`
	Node string `json:"node"`

	// version is that of the API group which serves it.
	version string
}

// forRules aims a request at the rules of one version. The versions have the same JSON.
func forRules(r *rest.Request, version string) *rest.Request {
	return r.AbsPath("/apis", resourcev1.GroupName, version).Resource(nodeapi.DeviceRules).SetHeader("Accept", runtime.ContentTypeJSON)
}

// listDeviceRules finds none in a cluster that does not serve them.
func listDeviceRules(ctx context.Context, c *cluster.Client) (rules []DeviceRule, err error) {
	for _, version := range nodeapi.DeviceRuleVersions() {
		body, err := forRules(c.ResourceV1().RESTClient().Get(), version).Param("labelSelector", nodeapi.SlotNodeLabel).DoRaw(ctx)
		if apierrors.IsNotFound(err) {
			continue
		}
		var list resourcev1.DeviceTaintRuleList
		if err == nil {
			err = json.Unmarshal(body, &list)
		}
		if err != nil {
			return nil, fmt.Errorf("list DeviceTaintRules: %w", err)
		}
		for _, item := range list.Items {
			if s := item.Spec.DeviceSelector; s != nil && s.Pool != nil {
				rules = append(rules, DeviceRule{Name: item.Name, Node: *s.Pool, version: version})
			}
		}
		break
	}
	return rules, nil
}

func (r DeviceRule) delete(ctx context.Context, c *cluster.Client) error {
	if err := forRules(c.ResourceV1().RESTClient().Delete(), r.version).Name(r.Name).Do(ctx).Error(); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete DeviceTaintRule %s: %w", r.Name, err)
	}
	return nil
}
