image:
  # No image is published: build one with "make image", push it, and name it here.
  repository: localhost/nodefit
  # The default is the chart's appVersion.
  tag: ""
  # Adds "-shell" to the tag, for the image that can run scripts.
  shell: false
  # Such as sha256:0123...; it takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# "full" is privileged and sees the whole host. "unprivileged" has only CAP_SYSLOG and no
# socket of the host's, and the probes that need more are switched off.
profile: full

# How the "full" profile mounts the host's root. Set it to None where / is a private mount, as
# with k3d, Docker Desktop and k3s on OpenRC: no pod can start there with HostToContainer. The
# agent then does not see into filesystems that are mounted after it has started.
mountPropagation: HostToContainer

unprivileged:
  # What the agent sees of the host besides /proc and /sys. The runtime makes a folder
  # for a path that is missing.
  hostPaths: [/etc/os-release, /etc/cni]

# The agent's config file. A change reaches the agents with no restart, and the
# admission policies follow it. Add "ruleset: 2" for the newest rules: the chart
# never does, so that an upgrade cannot taint more by itself.
# Unknown keys are refused, except for the probes of your own build. If Helm calls one of
# those a "false schema", its name is nearly a built-in's: pass --skip-schema-validation.
config:
  mode: observe

# Lets the config run commands. Whoever can edit the ConfigMap is then root on every node.
allowExec: false
# Scripts by file name. They appear in /checks, and need allowExec and image.shell.
scripts: {}

# The API server's own address, for nodes on which the "kubernetes" Service works only
# once the CNI does, as with no kube-proxy.
apiServer:
  host: ""
  port: 443

# A Node must match both to get an agent, and to get the join taint from joinTaintPolicy.
nodeSelector:
  kubernetes.io/os: linux
nodeSelectorExpressions:
  - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
  - {key: type, operator: NotIn, values: [virtual-kubelet, kwok]}

# The limit leaves room for the NVML child and for scripts. There is none on CPU: a
# throttled check would read as a hang.
resources:
  requests: {cpu: 5m, memory: 48Mi}
  limits: {memory: 256Mi}

priorityClassName: system-node-critical
maxUnavailable: 10%
minReadySeconds: 10
# The host's folder for the state file.
stateDir: /var/lib/nodefit

podAnnotations: {}
podLabels: {}
# Merged over the profile's, such as seLinuxOptions.
securityContext: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

rbac:
  # The cni probe and "pod" checks watch their node's pods. RBAC cannot limit that to one node.
  readPods: true

# Confines each agent to its own entries on its own Node.
admissionPolicy:
  enabled: true
  # Prefixes that agents may write besides those in the config: the labels of feature files,
  # and what an earlier config used, until the agents have removed it.
  alsoAllow:
    conditions: []
    labels: []
    taints: []

# The next two are MutatingAdmissionPolicies, which Kubernetes has from 1.36.

# Gives new Nodes the join taint, with no kubelet flag.
joinTaintPolicy:
  enabled: false

# Lets new pods tolerate the gpu, rdma and storage gates if they do not need them. A resource
# claim needs gpu and rdma, a Multus network needs rdma, and a persistent, generic ephemeral, CSI or
# cloud-provider volume needs storage.
tolerationPolicy:
  enabled: false
  namespaceSelector: {}
  # A pod needs the gate if it asks for a resource whose name matches.
  gpuResources: '(?i)gpu|^(nvidia\.com|amd\.com|habana\.ai)/'
  rdmaResources: '(?i)rdma|roce|infiniband|mlnx|mellanox|sriov|hostdev|/efa$|[/_-]ib([0-9_-]|$)'

metrics:
  port: 20260
  # Listen on the node's address. Otherwise only on loopback, where Prometheus cannot reach.
  expose: true
  scrapeAnnotations: true
  # These two need the Prometheus Operator.
  podMonitor: {enabled: false, interval: 60s, labels: {}}
  # runbookURL is where your team reads docs/runbooks.md, such as its page in your copy of the repository.
  prometheusRule: {enabled: false, labels: {}, runbookURL: ""}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

# nodefit-controller: it marks dead agents, frees the budget of lost nodes, and carries out detached
# waves, repairs and acceptance tests. Its role has only what the jobs that are on in its config need.
controller:
  enabled: false
  replicas: 2
  # The controller's config file. A change restarts its pods.
  config:
    # With waves on, whoever can create a ConfigMap in this namespace can run a privileged Job on every node.
    waves:
      enabled: true
    repair:
      enabled: false
      mode: observe
      # Each names a file of "jobs" below, or one that the chart ships. null takes an entry away.
      jobs:
        reboot: reboot.yaml
        gpu/reset: gpu-reset.yaml
    # Tests each new, changed or repaired node. The agents need "acceptance: {enabled: true}" in their config too.
    acceptance:
      enabled: false
      # Each "job" names a file, as above. null takes a test away.
      tests:
        burn: {job: burn.yaml, output: nodefit}
  # The manifests of your own Jobs, as text, by file name. One with the name of a shipped Job replaces it.
  jobs: {}
  # The image of the shipped Jobs that run a script, which is all but burn.yaml. The default is the chart's own "-shell" image.
  jobImage: ""
  # A Secret of yours, in this namespace, with the address that tickets go to.
  webhook:
    secretName: ""
    urlKey: url
    # The key of a bearer token, if the webhook wants one.
    tokenKey: ""
  # The peak with 5,000 Nodes is 122 MiB.
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 256Mi}
  priorityClassName: system-cluster-critical
  nodeSelector:
    kubernetes.io/os: linux
  # Added to the tolerations of nodefit's own taints.
  tolerations: []
  extraEnv: []
