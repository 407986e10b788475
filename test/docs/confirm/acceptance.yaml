TestsDue:
  run: |
    kubectl get pods -A -o wide --field-selector spec.nodeName=NODE
  look: >-
    A running pod named `nodefit-acceptance-…` means that the tests are under way. With none, look for workloads that have not left: the tests wait for them.
  clears: >-
    That is when the tests pass or fail, or on acknowledgement.

WrongResult:
  run: |
    kubectl get pods -A -l nodefit.io/job=acceptance --field-selector spec.nodeName=NODE
    kubectl logs -n NAMESPACE POD
    dmesg -T | grep -E 'Hardware Error|NVRM: Xid'
  look: >-
    The test's log names the core or the GPU. A machine check or an Xid at that time bears it out, but silent corruption leaves none. Only another test under load can show it again.

DataCorrupted:
  run: |
    kubectl get pods -A -l nodefit.io/job=acceptance --field-selector spec.nodeName=NODE
    kubectl logs -n NAMESPACE POD
    dmesg -T | grep -E 'EDAC MC|Hardware Error|NVRM: Xid|error, dev '
  look: >-
    The test's log says where the data changed. An error of the same memory, GPU or disk at that time bears it out. A clean kernel log does not clear the part.

PeerCopyCorrupted:
  run: |
    kubectl get pods -A -l nodefit.io/job=acceptance --field-selector spec.nodeName=NODE
    kubectl logs -n NAMESPACE POD
    nvidia-smi topo -m
    nvidia-smi nvlink --errorcounters
  look: >-
    The test's log names the GPUs, and the matrix shows their route. Over NVLink, look for a link with errors. Over PCIe, suspect the ACS and IOMMU settings.

ErrorUnderLoad:
  run: |
    kubectl get pods -A -l nodefit.io/job=acceptance --field-selector spec.nodeName=NODE
    kubectl logs -n NAMESPACE POD
    dmesg -T | grep -E 'NVRM: Xid|AER:|error, dev |nvme.*timeout'
  look: >-
    The kernel logged an error of the same device while the test ran.

SlowPart:
  run: |
    lscpu -e
    dmidecode -t 17 | grep -E 'Locator|Size|Speed'
    nvidia-smi -q -d PERFORMANCE,POWER,TEMPERATURE
  look: >-
    Compare the part with the others of its kind: a core's `MAXMHZ`, a socket's DIMMs, or a GPU's power limit, temperature and slowdowns. An idle part may show nothing.

SlowLink:
  run: |
    lspci -vv -s ADDRESS | grep -E 'LnkCap:|LnkSta:'
    nvidia-smi nvlink --status
  look: >-
    The GPU's PCIe link is narrower than the other GPUs', or some of its NVLinks are inactive. A low PCIe speed is normal while it is idle.

SlowAmongPeers:
  run: |
    lscpu | grep -E 'Model name|MHz|^CPU\(s\)'
    dmidecode -t 0,17 | grep -E 'Version|Locator|Size|Speed'
    nvidia-smi --query-gpu=pci.bus_id,enforced.power.limit,vbios_version --format=csv
  look: >-
    Run these here and on a good node of the same model, and look for a difference in the kind of part that the message names.

RebootedUnderTest:
  run: |
    journalctl --list-boots
    ipmitool sel elist
  look: >-
    Two boots ended while the test ran. Look in the BMC's log for power or heat at those times, and in `journalctl -k -b -1` for a panic.

FaultBeforeTests:
  run: |
    kubectl describe node NODE
  look: >-
    The condition of the probe that the message names was False before the tests began. Confirm that condition's reason, by its own runbook.

TestFailed:
  run: |
    kubectl get pods -A -l nodefit.io/job=acceptance --field-selector spec.nodeName=NODE
    kubectl logs -n NAMESPACE POD
  look: >-
    The end of the log has the program's own error.

TestWarned:
  run: |
    kubectl get pods -A -l nodefit.io/job=acceptance --field-selector spec.nodeName=NODE
    kubectl logs -n NAMESPACE POD
  look: >-
    The log has the program's own warning. The Job of a test that did not fail may have been deleted. The message is then all that is left.

NeedsReset:
  run: |
    kubectl get pods -A -l nodefit.io/job=acceptance --field-selector spec.nodeName=NODE
    kubectl logs -n NAMESPACE POD
    nvidia-smi -q | grep -E '^GPU |Recovery Action|Uncorrectable'
  look: >-
    DCGM's report asks for a reset. The driver may agree, with a `GPU Recovery Action` other than `None`, or with uncorrectable errors.

NeedsReboot:
  run: |
    kubectl get pods -A -l nodefit.io/job=acceptance --field-selector spec.nodeName=NODE
    kubectl logs -n NAMESPACE POD
    dmesg -T | grep -E 'NVRM: Xid|fallen off the bus'
  look: >-
    DCGM's report asks for a reboot. The kernel log often has the Xid behind it, such as 79.

MemoryWornOut:
  run: |
    nvidia-smi -q -d ROW_REMAPPER,PAGE_RETIREMENT,ECC
  look: >-
    `Remapping Failure Occurred` or `SRAM Threshold Exceeded` is `Yes`, or many rows or pages have been taken out of use.

WrongValues:
  run: |
    kubectl get pods -A -l nodefit.io/job=acceptance --field-selector spec.nodeName=NODE
    kubectl logs -n NAMESPACE POD
  look: >-
    The column `#wrong` is not 0, or the line `Out of bounds values` ends in `FAILED`.
