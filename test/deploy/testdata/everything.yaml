# Values that switch on all that needs neither a CRD nor a recent Kubernetes.
image: {repository: registry.example.com/nodefit, shell: true, pullSecrets: [registry]}
profile: unprivileged
unprivileged: {hostPaths: [/etc/os-release, /var/lib/kubelet/pki]}
config:
  mode: enforce
  acceptance: {enabled: true}
  taints: {pendingPrefix: example.com/wait}
  probes: {kubeletcert: {enabled: true}, memory: {expect: {gib: 1024}}}
allowExec: true
scripts: {check.sh: "#!/bin/sh\nexit 0\n"}
apiServer: {host: api.example.com, port: 6443}
maxUnavailable: 5
podAnnotations: {example.com/team: platform}
podLabels: {team: platform}
securityContext: {seLinuxOptions: {type: spc_t}}
extraEnv: [{name: NO_PROXY, value: "*"}]
extraVolumes: [{name: extra, emptyDir: {}}]
extraVolumeMounts: [{name: extra, mountPath: /extra}]
rbac: {readPods: false}
metrics: {port: 9999, expose: false, dashboard: {enabled: true}}
controller:
  enabled: true
  replicas: 3
  config: {repair: {enabled: true, mode: enforce, jobs: {replace: call.yaml}}, acceptance: {enabled: true}}
  jobs:
    call.yaml: |
      apiVersion: batch/v1
      kind: Job
      spec: {template: {spec: {containers: [{name: call, image: registry.example.com/call}]}}}
  webhook: {secretName: tickets, urlKey: address, tokenKey: token}
  tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
  extraEnv: [{name: HTTPS_PROXY, value: "http://proxy.example.com"}]
