UnexpectedLayout:
  run: |
    lscpu | grep -E 'CPU\(s\)|NUMA|Thread'
  look: >-
    The number of NUMA nodes that list CPUs is not `expect.nodes`, or the number of online CPUs is not `expect.cpus`.

CPUOffline:
  run: |
    cd /sys/devices/system/cpu && grep -H . present online smt/control
  look: >-
    Some CPUs are present and not online, and SMT being `off` does not explain them all.

MemoryImbalance:
  run: |
    grep MemTotal /sys/devices/system/node/node*/meminfo
  look: >-
    One node has much less than another with as many CPUs.

TopologyPolicyUnmet:
  run: |
    numactl --hardware
    grep -A3 -E 'topologyManager|memoryManager|reservedMemory' /var/lib/kubelet/config.yaml
  look: >-
    There are more nodes than the policy allows, a node has CPUs and no memory, or `reservedMemory` names a node that does not exist. The kubelet's flags and drop-ins override that file.
