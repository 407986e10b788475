// Package devicerule lists, creates and deletes DeviceTaintRules, in whichever
// version the cluster serves. The versions have the same JSON, so one Go type serves for all.
//
// The caller starts each request, because the agent and the plugin have different clients.
package devicerule

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/internal/nodeapi"
)

// ErrNotServed means that the cluster has DeviceTaintRules in no version that we know.
var ErrNotServed = errors.New("the cluster does not serve DeviceTaintRules")

// forRules aims a request at the rules of one version.
func forRules(r *rest.Request, version string) *rest.Request {
	return r.AbsPath("/apis", resourcev1.GroupName, version).Resource(nodeapi.DeviceRules).
		SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON)
}

// List returns the newest version that the cluster serves, and the rules that match a label query.
func List(ctx context.Context, get func() *rest.Request, selector string) (version string, rules []resourcev1.DeviceTaintRule, err error) {
	for _, version := range nodeapi.DeviceRuleVersions() {
		result := forRules(get(), version).Param("labelSelector", selector).Do(ctx)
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
		return version, list.Items, nil
	}
	return "", nil, ErrNotServed
}

// Create makes a rule in the version that List returned.
func Create(ctx context.Context, post func() *rest.Request, version string, rule resourcev1.DeviceTaintRule) error {
	rule.TypeMeta = metav1.TypeMeta{APIVersion: resourcev1.GroupName + "/" + version, Kind: "DeviceTaintRule"}
	body, err := json.Marshal(rule)
	if err != nil {
		return err
	}
	return forRules(post(), version).Body(body).Do(ctx).Error()
}

// Delete removes a rule. One that is already gone is no error.
func Delete(ctx context.Context, remove func() *rest.Request, version, name string) error {
	if err := forRules(remove(), version).Name(name).Do(ctx).Error(); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete DeviceTaintRule %s: %w", name, err)
	}
	return nil
}
