mode: enforce
damping: {failAfter: 0s, recoverAfter: 0s}
labels:
  classes: {big: memory.gib > 32}
gates:
  hardware: {maxTainted: 100%}
  system: {maxTainted: 100%}
probes:
  bond: {interval: 200ms}
  cni: {interval: 200ms}
  csi: {interval: 200ms}
  facts: {interval: 200ms}
  gpu: {interval: 200ms}
  infiniband: {interval: 200ms}
  kernel: {interval: 200ms}
  kubeletcert: {interval: 200ms}
  memory: {interval: 200ms}
  nvme: {interval: 200ms}
  services: {interval: 200ms}
