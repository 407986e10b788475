package cleanup

import (
	"context"
	"errors"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/devicerule"
	"nodefit.io/nodefit/internal/nodeapi"
)

// A DeviceRule is a DeviceTaintRule that an agent has made.
type DeviceRule struct {
	Name string `json:"name"`
	Node string `json:"node"`

	// version is that of the API group which serves it.
	version string
}

// listDeviceRules finds none in a cluster that does not serve them.
func listDeviceRules(ctx context.Context, c *cluster.Client) (rules []DeviceRule, err error) {
	version, items, err := devicerule.List(ctx, c.ResourceV1().RESTClient().Get, nodeapi.SlotNodeLabel)
	if err != nil && !errors.Is(err, devicerule.ErrNotServed) {
		return nil, err
	}
	for _, item := range items {
		if s := item.Spec.DeviceSelector; s != nil && s.Pool != nil {
			rules = append(rules, DeviceRule{Name: item.Name, Node: *s.Pool, version: version})
		}
	}
	return rules, nil
}

func (r DeviceRule) delete(ctx context.Context, c *cluster.Client) error {
	return devicerule.Delete(ctx, c.ResourceV1().RESTClient().Delete, r.version, r.Name)
}
