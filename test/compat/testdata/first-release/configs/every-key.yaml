# Every key of the first release, most with a value that is not the default.
mode: enforce
heartbeat: 10m
damping: {failAfter: 20s, recoverAfter: 2m, flap: {halfLife: 10m, holdAt: 5, releaseAt: 2, maxHold: 30m}}
taints: {pendingPrefix: example.com/starting, failedPrefix: example.com/failed-}
labels:
  prefix: features.example.com/
  exclude: ["platform.*"]
  classes: {training: "gpu.count > 7, network.rdma"}
  featureFiles: {enabled: true, dir: /etc/features.d}
probes:
  gpu:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {RowRemapPending: fail}
    expect: {count: 8}
    linkGrace: 5m
    xids: {13: ignore, 31: warn}
    sxids: {12028: reboot}
    nvml: {timeout: 15s, helper: /opt/bin/nodefit-nvml, library: /opt/lib/libnvidia-ml.so.1}
  infiniband:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {PortDown: fail}
    expect: {activePorts: 8}
    bootGrace: 5m
    flaps: {count: 2, window: 30m}
    errors: {count: 60, window: 2h}
    recoveries: {count: 4, window: 2h}
  cni:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {AgentNotReady: warn}
    kubeletRoot: /data/kubelet
    runtimeSocket: /run/crio/crio.sock
    configDir: /etc/cni/custom.d
    binDirs: [/usr/libexec/cni]
    agents:
      one: {http: "http://127.0.0.1:9001/healthz", daemonSets: [one-node]}
      two: {grpc: /run/two.sock}
      three: {connect: /run/three.sock}
      four: {file: /run/four/ready}
  bond:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {BondMemberDown: fail}
    expect: {members: {bond0: 2}}
    bootGrace: 1m
    flaps: {count: 4, window: 5m}
    crcErrors: {count: 50, window: 5m}
  csi:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {StaleSocket: warn}
    kubeletRoot: /data/kubelet
    expect: {drivers: [disks.example.com]}
    forgetAfter: 20m
  memory:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {MemoryLost: fail}
    correctedErrors: {count: 20, window: 2d}
    expect: {gib: 512}
  nvme:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {DriveMissing: fail}
    expect: {count: 2}
    warnWearPercent: 90
    mediaErrors: {count: 2, window: 12h}
    volumeModels: [Example Volume]
  numa:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {SourceUnreadable: warn}
    expect: {nodes: 2, cpus: 64}
    imbalancePercent: 10
  pcie:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {SourceUnreadable: warn}
    correctedErrors: {count: 50, window: 2h}
    narrowLinks: ["0000:3b:00.0"]
  kubeletcert:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {SourceUnreadable: warn}
    kubeletRoot: /data/kubelet
    client: /data/kubelet/client.pem
    serving: /data/kubelet/serving.pem
    warnBefore: 14d
    failBefore: 12h
  kernel:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {SoftLockup: fail}
    kubeletRoot: /data/kubelet
    paths: [/data]
  services:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {RestartLoop: warn}
    kubeletRoot: /data/kubelet
    kubeletHealthz: "http://127.0.0.1:10249/healthz"
    runtimeSocket: /run/crio/crio.sock
    units: [sshd.service]
    restarts: {count: 3, window: 5m}
  clock:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {SourceUnreadable: warn}
    address: "127.0.0.1:323"
    warnOffset: 50ms
    failOffset: 500ms
  facts:
    enabled: true
    interval: 2m
    timeout: 20s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {SourceUnreadable: info}
custom:
  http:
    http: {url: "http://localhost/healthz", socket: /run/sensor.sock, headers: {Host: sensor}, verify: true}
  tcp:
    tcp: {address: "127.0.0.1:9002"}
  grpc:
    grpc: {address: "127.0.0.1:9003", service: sensor, tls: true}
  dns:
    dns: {server: 127.0.0.1, name: sensor.example.com}
  fresh-file:
    file: {path: /run/sensor, matches: ^ok$, maxAge: 5m}
  no-file:
    file: {path: /run/reboot-required, absent: true}
  unit:
    systemd: {unit: auditd}
  daemon-set:
    pod: {namespace: security, daemonSet: sensor}
  selected-pod:
    pod: {namespace: security, selector: {app: sensor}}
  log:
    log: {file: /var/log/app.log, pattern: FATAL, ignore: harmless, extract: 'msg=(.*)', lines: 2, count: 3, window: 10m, clears: quiet, quiet: 30m, lookback: 1m}
  command:
    exec: {command: [/checks/fans, --all], env: {LEVEL: strict}, hostRoot: true, output: json}
  script:
    exec: {shell: exit 0, codes: nagios}
  scratch:
    enabled: true
    interval: 1m
    timeout: 5s
    damping: {failAfter: 5s, recoverAfter: 3m, flap: {halfLife: 5m, holdAt: 3, releaseAt: 1.5, maxHold: 1h}}
    severities: {ScratchMissing: fail}
    condition: {type: ScratchProblem, polarity: trueIsProblem, healthyReason: ScratchIsThere}
    file: {path: /scratch}
    reason: ScratchMissing
    severity: warn
    remedy: Mount it.
  several:
    all:
      - {file: {path: /run/licence}, reason: NoLicence, severity: warn, remedy: Renew it.}
      - http: {url: "http://localhost/healthz", socket: /run/sensor.sock, headers: {Host: sensor}, verify: true}
      - tcp: {address: "127.0.0.1:9002"}
      - grpc: {address: "127.0.0.1:9003", service: sensor, tls: true}
      - dns: {server: 127.0.0.1, name: sensor.example.com}
      - file: {path: /run/sensor, matches: ^ok$, maxAge: 5m}
      - file: {path: /run/reboot-required, absent: true}
      - systemd: {unit: auditd}
      - pod: {namespace: security, daemonSet: sensor}
      - pod: {namespace: security, selector: {app: sensor}}
      - log: {file: /var/log/app.log, pattern: FATAL, ignore: harmless, extract: 'msg=(.*)', lines: 2, count: 3, window: 10m, clears: quiet, quiet: 30m, lookback: 1m}
      - exec: {command: [/checks/fans, --all], env: {LEVEL: strict}, hostRoot: true, output: json}
      - exec: {shell: exit 0, codes: nagios}
gates:
  clock: {enabled: false}
  hardware: {maxTainted: 25%}
  site:
    enabled: true
    probes: [scratch, several, clock]
    conditions: [SensorUp, KernelDeadlock=False, {type: ReadonlyFilesystem, status: "False"}]
    lifecycle: startup
    failOn: warn
    onUnknown: hold
    unknownTimeout: 2m
    pendingTimeout: 30m
    effect: PreferNoSchedule
    maxTainted: 3
    poolLabel: example.com/rack
overrides:
  - nodeSelector: {pool: canary}
    mode: observe
