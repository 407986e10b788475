mode: enforce
probes:
  numa: {enabled: false}
gates:
  gpu: {maxTainted: 2, poolLabel: example.com/rack}
  system: {failOn: warn}
overrides:
  - nodeSelector: {pool: canary}
    mode: observe
    probes:
      numa: {enabled: true}
      gpu: {expect: {count: 8}, severities: {RowRemapPending: fail}}
  - nodeSelector: {pool: storage, example.com/site: north}
    custom:
      array: {file: {path: /run/array-degraded, absent: true}}
    gates:
      hardware: {probes: [nvme, array], effect: NoExecute}
      clock: {enabled: false}
