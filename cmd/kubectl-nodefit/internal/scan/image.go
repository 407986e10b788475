package scan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
	"nodefit.io/nodefit/internal/fleet"
	"nodefit.io/nodefit/internal/version"
)

const howToGetAnImage = `Build one with "make image IMAGE=registry.example.com/nodefit:dev", push it where your nodes can pull it, and pass it as --image`

// chooseImage takes the user's image, or else this release's, or else the installed agent's.
//
// The image runs as root on every node, and in many namespaces anyone can make a DaemonSet with our
// label. So it is taken only from kube-system, or from the namespace that the pods run in.
func (s *Scan) chooseImage(ctx context.Context) error {
	if s.Image = cmp.Or(s.Image, version.Image()); s.Image != "" {
		return nil
	}
	for _, namespace := range []string{s.Namespace, metav1.NamespaceSystem} {
		installed, err := s.installedIn(ctx, namespace)
		if err != nil {
			return err
		}
		if len(installed) > 0 {
			s.useImageOf(installed[0])
			return nil
		}
	}
	if elsewhere, _ := s.installedIn(ctx, metav1.NamespaceAll); len(elsewhere) > 0 { // without them there is just no hint
		d := elsewhere[0]
		return fmt.Errorf("no image is named. The DaemonSet %s/%s runs %q; if you trust that, pass -n %[1]s. Or pass --image", d.Namespace, d.Name, agentImage(d))
	}
	return fmt.Errorf("this build of the plugin names no image, and no installed agent was found to take one from. %s", howToGetAnImage)
}

// installedIn finds the agent's DaemonSets. A user who may not list them finds none.
func (s *Scan) installedIn(ctx context.Context, namespace string) (found []*appsv1.DaemonSet, err error) {
	options := metav1.ListOptions{LabelSelector: fleet.AgentSelector}
	_, err = cluster.Each(ctx, s.client.AppsV1().DaemonSets(namespace).List, options, func(d *appsv1.DaemonSet) {
		if agentImage(d) != "" {
			found = append(found, d)
		}
	})
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return found, err
}

func agentImage(d *appsv1.DaemonSet) string {
	containers := d.Spec.Template.Spec.Containers
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == containerName }); i >= 0 {
		return containers[i].Image
	}
	return ""
}

// useImageOf also moves to the agent's namespace unless the user chose one, since its pull secrets work only there.
func (s *Scan) useImageOf(d *appsv1.DaemonSet) {
	s.Image = agentImage(d)
	if !s.NamespaceChosen {
		s.Namespace = d.Namespace
	}
	if s.Namespace == d.Namespace && len(s.PullSecrets) == 0 {
		for _, secret := range d.Spec.Template.Spec.ImagePullSecrets {
			s.PullSecrets = append(s.PullSecrets, secret.Name)
		}
	}
}
