package retire

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/cmd/kubectl-nodefit/internal/maintain"
	"nodefit.io/nodefit/internal/maintenance"
	"nodefit.io/nodefit/internal/nodeapi"
)

// missingRights asks about the rights that would otherwise be missed only halfway. Pods are "namespace/name".
func (r *retirement) missingRights(ctx context.Context, pods []string) (hazards []maintain.Hazard, err error) {
	needed := []authorizationv1.ResourceAttributes{
		{Verb: "patch", Resource: "nodes", Name: r.name},
		{Verb: "patch", Resource: "nodes", Subresource: "status", Name: r.name},
		{Verb: "delete", Resource: "nodes", Name: r.name},
		{Verb: "list", Group: resourcev1.GroupName, Resource: nodeapi.DeviceRules},
		{Verb: "delete", Group: resourcev1.GroupName, Resource: nodeapi.DeviceRules},
	}
	for _, pod := range pods {
		namespace, _, _ := strings.Cut(pod, "/")
		needed = append(needed, authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods", Subresource: "eviction", Namespace: namespace})
	}
	leases, err := listLeases(ctx, r.client, r.node.UID)
	if err != nil {
		return nil, err
	}
	for _, l := range leases {
		needed = append(needed, authorizationv1.ResourceAttributes{Verb: "delete", Group: coordinationv1.GroupName, Resource: "leases", Namespace: l.Namespace})
	}
	// The lists are in order of namespace, so equal rights are next to each other.
	for _, right := range slices.Compact(needed) {
		question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		answer, err := r.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err != nil {
			return nil, fmt.Errorf("ask for your rights: %w", err)
		}
		if !answer.Status.Allowed {
			hazards = append(hazards, maintain.Hazard{Effect: maintenance.Refuses, Subject: "you", Message: "may not " + describeRight(right) + "; docs/plugin.md has the roles"})
		}
	}
	return hazards, nil
}

func describeRight(right authorizationv1.ResourceAttributes) string {
	text := right.Verb + " " + path.Join(right.Resource, right.Subresource)
	if right.Namespace != "" {
		text += " in the namespace " + right.Namespace
	}
	return text
}
