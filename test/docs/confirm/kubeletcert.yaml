CertificateExpired:
  run: |
    openssl x509 -noout -dates -in /var/lib/kubelet/pki/kubelet-client-current.pem
    date -u
  look: >-
    `notAfter` is past. Use the file that the message names. It may hold the private key too, so do not print it whole.

CertificateNearlyExpired:
  run: |
    openssl x509 -noout -dates -in /var/lib/kubelet/pki/kubelet-client-current.pem
    date -u
  look: >-
    `notAfter` is within `failBefore`. Use the file that the message names. It may hold the private key too, so do not print it whole.

CertificateNotYetValid:
  run: |
    openssl x509 -noout -dates -in /var/lib/kubelet/pki/kubelet-client-current.pem
    date -u
  look: >-
    `notBefore` is in the future. Use the file that the message names. Compare the date with a good node's, to see whose clock is wrong.

CertificateRotationOverdue:
  run: |
    openssl x509 -noout -dates -in /var/lib/kubelet/pki/kubelet-client-current.pem
    date -u
    kubectl get csr
  look: >-
    Less than a tenth of the time from `notBefore` to `notAfter` is left. Use the file that the message names. A request from this node may be `Pending`.

CertificateExpiring:
  run: |
    openssl x509 -noout -dates -in FILE
  look: >-
    `notAfter` is within `warnBefore`.

SelfSignedCertificateStale:
  run: |
    openssl x509 -noout -dates -issuer -in /var/lib/kubelet/pki/kubelet.crt
  look: >-
    `notAfter` is past or near, and the issuer is the node itself, as in `NODE-ca@…`.

UnusedCertificateStale:
  run: |
    openssl x509 -noout -dates -in /var/lib/kubelet/pki/kubelet-server-current.pem
    grep serverTLSBootstrap /var/lib/kubelet/config.yaml
  look: >-
    `notAfter` is past or near, and `serverTLSBootstrap` is not `true`.

CertificateMissing:
  run: |
    ls -lL /var/lib/kubelet/pki
  look: >-
    The client or serving certificate is not there, or is a link to nothing. Some distributions keep them [elsewhere](probes/kubeletcert.md).
