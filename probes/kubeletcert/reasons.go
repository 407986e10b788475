package kubeletcert

import "nodefit.io/nodefit/probes"

// Reasons lists what the probe can find.
var Reasons = []*probes.Reason{
	certExpired, certNearlyExpired, certNotYetValid, rotationOverdue, certExpiring, selfSignedCertStale, unusedCertStale, certMissing,
}

const renew = "If the kubelet rotates it, look for a pending request with kubectl get csr. " +
	"On k3s and RKE2, restart the service. Otherwise issue a new one and restart the kubelet."

var (
	certExpired = &probes.Reason{
		Name: "CertificateExpired", Severity: probes.Fail,
		Meaning: "The certificate has expired. Without its client certificate the kubelet cannot reach the API server; without its serving one, logs, exec and metrics fail.",
		Action:  probes.ActionInspect,
		Remedy:  renew + " A kubelet whose client certificate has expired must join again.",
	}
	certNearlyExpired = &probes.Reason{
		Name: "CertificateNearlyExpired", Severity: probes.Fail,
		Meaning: "The certificate expires within failBefore. One that rotates is also in the last 2% of its life.",
		Action:  probes.ActionInspect,
		Remedy:  renew,
	}
	certNotYetValid = &probes.Reason{
		Name: "CertificateNotYetValid", Severity: probes.Fail,
		Meaning: "By this node's clock, the certificate's life starts more than five minutes from now.",
		Action:  probes.ActionInspect,
		Remedy:  "Correct the clock of this node or of the issuer. If it was the issuer's, issue a new certificate.",
	}
	rotationOverdue = &probes.Reason{
		Name: "CertificateRotationOverdue", Severity: probes.Warn,
		Meaning: "The certificate is past 90% of its life, by when the kubelet should have renewed it.",
		Action:  probes.ActionInspect,
		Remedy:  "Look for a pending request with kubectl get csr (serving certificates need an approver), and check rotateCertificates and serverTLSBootstrap in the kubelet's config.",
	}
	certExpiring = &probes.Reason{
		Name: "CertificateExpiring", Severity: probes.Warn,
		Meaning: "A certificate that the kubelet does not rotate expires within warnBefore.",
		Action:  probes.ActionInspect,
		Remedy:  "On k3s and RKE2, restart the service. Otherwise issue a new one and restart the kubelet.",
	}
	selfSignedCertStale = &probes.Reason{
		Name: "SelfSignedCertificateStale", Severity: probes.Warn,
		Meaning: "The kubelet's self-signed kubelet.crt is out of date or soon will be. It is never renewed, and most clients do not verify it.",
		Action:  probes.ActionInspect,
		Remedy:  "Delete kubelet.crt and kubelet.key and restart the kubelet, or set serverTLSBootstrap.",
	}
	unusedCertStale = &probes.Reason{
		Name: "UnusedCertificateStale", Severity: probes.Warn,
		Meaning: "kubelet-server-current.pem is out of date or soon will be, but the kubelet is not set to rotate it and has a kubelet.crt.",
		Action:  probes.ActionInspect,
		Remedy:  "If serverTLSBootstrap was switched off, delete the file. If it is on, approve the pending request, and name the file in the serving setting.",
	}
	certMissing = &probes.Reason{
		Name: "CertificateMissing", Severity: probes.Warn,
		Meaning: "The kubelet had this certificate before, and its file is gone.",
		Action:  probes.ActionInspect,
		Remedy:  "Restore it, or have the kubelet request another. If the change was meant, acknowledge it.",
	}
)
