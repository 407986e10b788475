package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/cluster"
)

// stuckRequests finds the kubelets' requests that have had neither a certificate nor a refusal.
func stuckRequests(ctx context.Context, c *cluster.Client, options Options, chosen map[string]bool) (found findings, err error) {
	_, err = cluster.Each(ctx, c.CertificatesV1().CertificateSigningRequests().List, metav1.ListOptions{}, func(r *certificatesv1.CertificateSigningRequest) {
		has := func(kind certificatesv1.RequestConditionType) bool {
			return slices.ContainsFunc(r.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool { return c.Type == kind })
		}
		signer, node := r.Spec.SignerName, strings.TrimPrefix(r.Spec.Username, "system:node:")
		switch {
		case signer != certificatesv1.KubeletServingSignerName && signer != certificatesv1.KubeAPIServerClientKubeletSignerName:
		case len(r.Status.Certificate) > 0, has(certificatesv1.CertificateDenied), has(certificatesv1.CertificateFailed):
		case time.Since(r.CreationTimestamp.Time) < options.StuckAfter, options.Selector != "" && !chosen[node]:
		case has(certificatesv1.CertificateApproved):
			found.add(fmt.Sprintf("Requests to %s are approved, but not signed.", signer),
				"Check that kube-controller-manager runs, and has its --cluster-signing-* flags.", node)
		default:
			found.add(fmt.Sprintf("Requests to %s wait for approval.", signer),
				fmt.Sprintf(`Look them over with "kubectl get csr", then "kubectl certificate approve %s" and so on, or run an approver.`, r.Name), node)
		}
	})
	for _, f := range found {
		slices.Sort(f.Nodes)
		f.Nodes = slices.Compact(f.Nodes) // a kubelet that waits asks again
	}
	return found, err
}
