mode: enforce
custom:
  sensor:
    interval: 200ms
    damping: {failAfter: 0s, recoverAfter: 0s}
    file: {path: /run/sensor-ready}
gates:
  site: {probes: [sensor], maxTainted: 100%}
