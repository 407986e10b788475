# Custom probes and gates with names and conditions that later releases give to built-in ones.
mode: enforce
custom:
  disk: {file: {path: /run/disk-ok}}
  cpu: {file: {path: /run/cpu-ok}, interval: 10s}
  scratch:
    file: {path: /scratch/ready}
    condition: {type: nodefit.io/FilesystemReady}
gates:
  site: {probes: [disk, scratch]}
  pool: {probes: [disk]}
  damaged: {probes: [scratch], maxTainted: 0}
