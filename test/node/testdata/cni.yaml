# A network plugin in its smallest form. The test adds tolerations at the end.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cni, namespace: default}
spec:
  selector: {matchLabels: {app: cni}}
  template:
    metadata: {labels: {app: cni}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      containers:
        - name: install
          image: localhost/pause:1
          command: [sh, -c, 'echo "$CONFIG" >/net.d/10-lab.conflist && exec sleep 2147483647']
          env:
            - name: CONFIG
              value: >-
                {"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0",
                "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
          volumeMounts: [{name: config, mountPath: /net.d}]
      volumes: [{name: config, hostPath: {path: /etc/cni/net.d}}]
