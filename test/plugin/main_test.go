package plugin

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"nodefit.io/nodefit/test/lab"
)

var (
	cluster *lab.Cluster
	binary  string
	// These have just the roles that the manual gives.
	viewer, operator, retirer user
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Fatal(err)
	}
	rest.SetDefaultWarningHandler(rest.NoWarnings{}) // of the alpha API
	if err := run(context.Background(), m); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, m *testing.M) (err error) {
	if _, err = lab.Build(ctx, "./cmd/nodefit"); err != nil {
		return err
	}
	if binary, err = lab.Build(ctx, "./cmd/kubectl-nodefit"); err != nil {
		return err
	}
	cluster, err = lab.Start(ctx, lab.Options{
		NoScheduler: true, ControllerManager: true, Controllers: "disruption-controller",
		APIServerFlags: []string{"--feature-gates=EvictionRequestAPI=true", "--runtime-config=lifecycle.k8s.io/v1alpha1=true"},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	if err := grantRoles(ctx); err != nil {
		return err
	}
	m.Run()
	return nil
}

func grantRoles(ctx context.Context) error {
	manual, err := os.ReadFile("../../docs/plugin.md")
	if err != nil {
		return err
	}
	_, roles, _ := strings.Cut(string(manual), "```yaml\n")
	roles, _, _ = strings.Cut(roles, "```")
	if err := cluster.Apply(ctx, roles+binding("nodefit-viewer")+binding("nodefit-operator")+binding("nodefit-retirer")); err != nil {
		return err
	}
	vera, err := cluster.User("vera", "nodefit-viewer")
	if err != nil {
		return err
	}
	otto, err := cluster.User("otto", "nodefit-viewer", "nodefit-operator")
	if err != nil {
		return err
	}
	rita, err := cluster.User("rita", "nodefit-viewer", "nodefit-operator", "nodefit-retirer")
	if err != nil {
		return err
	}
	viewer, operator, retirer = user(vera.Kubeconfig), user(otto.Kubeconfig), user(rita.Kubeconfig)
	return errors.Join(awaitRight(ctx, otto, "patch"), awaitRight(ctx, rita, "delete"))
}

// binding gives a role to the group of the same name.
func binding(role string) string {
	return strings.ReplaceAll(`
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ROLE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ROLE}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: ROLE}]
`, "ROLE", role)
}

// awaitRight waits until the authorizer has seen that someone may do something to Nodes.
func awaitRight(ctx context.Context, who *lab.Access, verb string) error {
	return lab.Await(ctx, func(ctx context.Context) error {
		review, err := who.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Resource: "nodes"}},
		}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			return errors.New("not allowed yet")
		}
		return err
	})
}
