package scan

import (
	"context"
	"fmt"
	"path"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/apierr"
	"nodefit.io/nodefit/internal/cluster"
)

// checkRights asks first, so that a user who may create pods but not delete them leaves none behind.
func (s *Scan) checkRights(ctx context.Context) error {
	var missing []string
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "create"}, {Verb: "list"}, {Verb: "watch"}, {Verb: "delete"}, {Verb: "get", Subresource: "log"},
	} {
		right.Resource, right.Namespace = "pods", s.Namespace
		question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		answer, err := s.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err != nil {
			return fmt.Errorf("ask for your rights: %w", err)
		}
		if !answer.Status.Allowed {
			missing = append(missing, right.Verb+" "+path.Join(right.Resource, right.Subresource))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("in the namespace %q you may not: %s. Ask the cluster's administrator for that, or choose another namespace with -n",
			s.Namespace, strings.Join(missing, ", "))
	}
	return nil
}

// checkAdmission creates one pod as a dry run, so that a refusal is told once and not for every node.
func (s *Scan) checkAdmission(ctx context.Context) error {
	pod := s.newPod(s.podName(0), s.nodes[0].Name, corev1.MountPropagationHostToContainer)
	pod, err := s.pods().Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: cluster.FieldManager})
	// A refusal is not wrapped, since the advice for any other Forbidden is to ask for rights.
	switch {
	case err == nil:
		s.started = pod.CreationTimestamp.Time
		return nil
	case apierrors.IsNotFound(err):
		return fmt.Errorf("there is no namespace %q; choose another with -n", s.Namespace)
	case strings.Contains(err.Error(), "violates PodSecurity"):
		return fmt.Errorf("the namespace %q does not allow privileged pods, which a scan needs to see the hardware (Pod Security admission). "+
			"Choose one that does, such as -n kube-system, or make one:\n"+
			"  kubectl create namespace nodefit-scan\n"+
			"  kubectl label namespace nodefit-scan pod-security.kubernetes.io/enforce=privileged", s.Namespace)
	case apierr.IsDenied(err):
		return fmt.Errorf("the namespace %q refuses the scan's privileged pods; try another with -n. The cluster says: %s", s.Namespace, err.Error())
	}
	return fmt.Errorf("try to create a pod: %w", err)
}
