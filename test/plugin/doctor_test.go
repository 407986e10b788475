package plugin

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodefit.io/nodefit/internal/nodeapi"
)

// daemonSet takes its metadata and the rest of its pod's spec as YAML.
func daemonSet(name, metadata, image, spec string) string {
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: %s, %s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: main, image: %[3]s}], %[4]s}`, name, metadata, image, spec)
}

const agentLabels = "labels: {app.kubernetes.io/name: nodefit}"

func requestCertificate(t *testing.T, node string) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:" + node}}, key)
	require.NoError(t, err)
	kubelet, err := cluster.User("system:node:"+node, "system:nodes")
	require.NoError(t, err)
	request, err := kubelet.Client.CertificatesV1().CertificateSigningRequests().Create(t.Context(), &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: "csr-" + node},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: certificatesv1.KubeletServingSignerName, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageServerAuth},
			Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	deleteLater(t, cluster.Client.CertificatesV1().CertificateSigningRequests().Delete, request.Name)
}

func TestDoctorPassesASoundClusterAndNamesEachFault(t *testing.T) {
	const cniVolume = "volumes: [{name: conf, hostPath: {path: /etc/cni/net.d}}]"
	add(t, healthy("sound"), withoutAgent("windows").with(func(f fixture) {
		f.Labels[corev1.LabelOSStable], f.Status.Allocatable = "windows", healthy("").Status.Allocatable
	}))
	requestCertificate(t, "sound")
	apply(t, daemonSet("nodefit", agentLabels, "nodefit", "tolerations: [{operator: Exists}], "+cniVolume)+
		daemonSet("cilium", "", "cilium", "tolerations: [{operator: Exists}], "+cniVolume)+
		daemonSet("logs", "", "fluent-bit", "volumes: [{name: logs, hostPath: {path: /var/log}}]")+
		daemonSet("auditor", `annotations: {nodefit.io/needed-by: ""}`, "auditor", cniVolume),
		"daemonset/nodefit", "daemonset/cilium", "daemonset/logs", "daemonset/auditor")
	golden(t, "doctor-safe", viewer.succeeds(t, "doctor"))

	add(t,
		withoutAgent("no-agent").with(func(f fixture) {
			f.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("16"), corev1.ResourceMemory: resource.MustParse("65436Mi")}
		}),
		healthy("silent").lastHeartbeat(time.Hour),
		closed("observed", nodeapi.Observe, ""),
		healthy("blind").withProbe("nvme", nodeapi.Unknown),
		healthy("misconfigured").with(func(f fixture) { f.summary.ConfigError = "line 3: unknown key" }),
		healthy("surprised").withProbe("csi", nodeapi.OK, nodeapi.Finding{Reason: "DriverNotExpected", Severity: "info", Subject: "topolvm.io"}),
		healthy("ancient").with(func(f fixture) { f.Status.NodeInfo.KubeletVersion = "v1.20.4-eks-1" }),
		healthy("ahead").with(func(f fixture) { f.Status.NodeInfo.KubeletVersion = "v1.99.0" }),
	)
	addSlot(t, 0, "silent")
	apply(t, daemonSet("flannel", "", "flannel", "tolerations: [{key: readiness.k8s.io/nodefit-network, operator: Exists}], "+cniVolume)+
		daemonSet("ebs", "", "csi-node-driver-registrar", "")+
		daemonSet("burn-in", "", "stress", "nodeSelector: {nodefit.io/gate.hardware: open}"),
		"daemonset/flannel", "daemonset/ebs", "daemonset/burn-in")
	golden(t, "doctor-unsafe", viewer.fails(t, "doctor", "--stuck-after=0s"))
}

func TestDoctorWarnsOfAForgottenModeAnnotation(t *testing.T) {
	add(t, healthy("held-1"), healthy("held-2"), healthy("free"))
	require.NoError(t, cluster.Annotate(t.Context(), "held-1", nodeapi.ModeAnnotation, "observe"))
	require.NoError(t, cluster.Annotate(t.Context(), "held-2", nodeapi.ModeAnnotation, "observe"))
	require.NoError(t, cluster.Annotate(t.Context(), "free", nodeapi.ModeAnnotation, "enforce")) // the agent ignores this value

	report := viewer.succeeds(t, "doctor")
	assert.Regexp(t, `warn +An annotation holds a node in observe mode\n.*\n +On: +held-1, held-2\n.*"kubectl annotate nodes NODE nodefit.io/mode-"`, report)
	assert.Contains(t, report, "It has no effect on 2 nodes until")

	_, err := cluster.Kubectl(t.Context(), "annotate", "nodes", "--all", "nodefit.io/mode-")
	require.NoError(t, err)
	assert.NotContains(t, viewer.succeeds(t, "doctor"), nodeapi.ModeAnnotation)
}
