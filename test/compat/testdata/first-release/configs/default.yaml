# nodefit's config, with every default spelt out. Every key is optional: keep
# only what you change. The agent reloads the file when it changes.

# observe publishes conditions and labels, and removes any taint of ours.
# enforce also holds the taints.
mode: observe

# An idle agent writes its Node this often, to show that it is alive.
heartbeat: 30m

# How long a change must last to be published. Any probe can override these.
damping:
  failAfter: 30s # a certain failure, such as an uncorrected memory error, does not wait
  recoverAfter: 1m
  flap:
    halfLife: 15m # each failure scores 1, and 1 more if it lasts; the score halves this often
    holdAt: 4 # the probe is held failed from this score
    releaseAt: 1 # until it is under this one
    maxHold: 45m # which takes no longer than this; 0s switches the hold off

taints:
  pendingPrefix: readiness.k8s.io/nodefit # the join taint's key; a pending gate adds "-<gate>"
  failedPrefix: nodefit.io/ # a closed gate adds "<gate>"

labels:
  prefix: declared.feature.node.kubernetes.io/
  # exclude: ["platform.*"]
  # classes:
  #   training: gpu.count > 7, network.rdma

# Each probe also takes "damping", and "severities" to regrade its reasons:
#   severities: {RowRemapPending: fail}
# What "expect" names must be there, or the probe fails. 0 expects nothing.
probes:
  gpu:
    enabled: true
    interval: 1m
    timeout: 45s
    expect:
      count: 0
    linkGrace: 10m
    # xids: {}
    # sxids: {}
    nvml:
      timeout: 40s
      # helper: ""
      # library: ""
  infiniband:
    enabled: true
    interval: 30s
    timeout: 10s
    expect:
      activePorts: 0
    bootGrace: 3m
    flaps:
      count: 3
      window: 1h
    errors:
      count: 120
      window: 1h
    recoveries:
      count: 5
      window: 1h
  cni:
    enabled: true
    interval: 30s
    timeout: 15s
    # kubeletRoot: ""
    # runtimeSocket: ""
    # configDir: ""
    # binDirs: []
    # agents: {}
  bond:
    enabled: true
    interval: 30s
    timeout: 10s
    expect:
      # members: {}
    bootGrace: 2m
    flaps:
      count: 3
      window: 10m
    crcErrors:
      count: 100
      window: 10m
  csi:
    enabled: true
    interval: 1m
    timeout: 15s
    # kubeletRoot: ""
    expect:
      # drivers: []
    forgetAfter: 10m
  memory:
    enabled: true
    interval: 30s
    timeout: 10s
    correctedErrors:
      count: 10
      window: 24h
    expect:
      gib: 0
  nvme:
    enabled: true
    interval: 1m
    timeout: 10s
    expect:
      count: 0
    warnWearPercent: 100
    mediaErrors:
      count: 1
      window: 24h
    # volumeModels: []
  numa:
    enabled: true
    interval: 5m
    timeout: 10s
    expect:
      nodes: 0
      cpus: 0
    imbalancePercent: 25
  pcie:
    enabled: true
    interval: 1m
    timeout: 10s
    correctedErrors:
      count: 100
      window: 1h
    # narrowLinks: []
  kubeletcert:
    enabled: true
    interval: 1m
    timeout: 10s
    # kubeletRoot: ""
    # client: ""
    # serving: ""
    warnBefore: 30d
    failBefore: 24h
  kernel:
    enabled: true
    interval: 1m
    timeout: 10s
    # kubeletRoot: ""
    # paths: []
  services:
    enabled: true
    interval: 1m
    timeout: 15s
    # kubeletRoot: ""
    # kubeletHealthz: ""
    # runtimeSocket: ""
    # units: []
    restarts:
      count: 5
      window: 10m
  clock:
    enabled: true
    interval: 30s
    timeout: 10s
    # address: ""
    warnOffset: 100ms
    failOffset: 1s

# Checks of your own. This one publishes the condition nodefit.io/SensorReady.
# custom:
#   sensor:
#     interval: 10s
#     http: {url: "http://127.0.0.1:8765/healthz"}

# A gate is a set of probes that decide one taint. Each also takes:
#   enabled: true
#   conditions: []        # other writers' conditions, such as KernelDeadlock=False
#   lifecycle: continuous # or startup: never closes once open
#   failOn: fail          # or warn
#   onUnknown: open       # or hold: an unknown probe never opens a pending gate
#   unknownTimeout: 5m
#   pendingTimeout: 15m
#   effect: NoSchedule
#   maxTainted: 10%       # of the cluster, or a number of nodes
#   poolLabel: ""         # gives each value of this Node label its own maxTainted
gates:
  gpu: {probes: [gpu]}
  rdma: {probes: [infiniband]}
  network: {probes: [cni, bond]}
  storage: {probes: [csi]}
  hardware: {probes: [memory, nvme, numa, pcie]}
  system: {probes: [kubeletcert, kernel, services]}
  clock: {probes: [clock]}

# The same keys again, for the nodes that match. Later entries win.
# overrides:
#   - nodeSelector: {pool: canary}
#     mode: enforce
