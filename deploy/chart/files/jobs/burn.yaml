# The default acceptance test: "nodefit burn" loads the node's CPUs, memory, disk and GPUs, and prints a report.
#
# The chart fills in its own image and stateDir. The controller adds the name, the node and the tolerations.
apiVersion: batch/v1
kind: Job
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nodefit-job
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The probes that watch during the test must see the host's NICs.
      hostNetwork: true
      # A test that gives way to a real pod must stop soon. It leaves nothing to clean up.
      terminationGracePeriodSeconds: 3
      containers:
        - name: burn
          image: localhost/nodefit:0.1.0
          args: [burn, --output=json, --host-root=/host, --duration=2m, --disk-dir=/var/lib/nodefit/burn]
          # No requests, so that the scheduler still sees the whole node as free for real pods. No limits
          # either: they would become requests, and would leave most of the machine untested.
          securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true}
            - {name: disk, mountPath: /var/lib/nodefit/burn}
      volumes:
        - {name: host, hostPath: {path: /}}
        - {name: disk, hostPath: {path: /var/lib/nodefit/burn, type: DirectoryOrCreate}}
