GPUMissing:
  run: |
    lspci -D | grep -E '3D controller|VGA|Display controller|Processing accelerators'
  look: >-
    The address that the finding names is not listed.

TooFewGPUs:
  run: |
    lspci -D | grep -E '3D controller|VGA|Display controller|Processing accelerators'
  look: >-
    There are fewer than `expect.count`, leaving out the BMC's own display adapter.

DriverMissing:
  run: |
    lspci -k -s ADDRESS
  look: >-
    `Kernel driver in use` is missing, or is not the vendor's: `nouveau`, for example, in place of `nvidia`.

DeviceNodesMissing:
  run: |
    ls -l /dev/nvidia* /run/nvidia/driver/dev/nvidia*
  look: >-
    Neither folder has `nvidiactl` and one `nvidiaN` for each GPU. Look before you run nvidia-smi, which creates them.

DriverVersionMismatch:
  run: |
    cat /sys/module/nvidia/version
    nvidia-smi
  look: >-
    nvidia-smi says `Driver/library version mismatch`. The first command gives the version of the loaded module.

DriverNotReady:
  run: |
    timeout -s KILL 60 nvidia-smi
    dmesg -T | grep NVRM
  look: >-
    nvidia-smi prints an error and no table. The log usually has the cause.

DriverHung:
  run: |
    ps -eo stat,pid,wchan:32,comm | grep '^D'
    timeout -s KILL 60 nvidia-smi -L
  look: >-
    Programs that use the GPUs stay in state `D`. nvidia-smi hangs too, and may not be killable, so run it last and only once.

GPUUnreachable:
  run: |
    lspci -s ADDRESS
    nvidia-smi --query-gpu=pci.bus_id,uuid --format=csv
  look: >-
    lspci lists the GPU. nvidia-smi leaves it out, or says `Unable to determine the device handle`.

RecoveryRequired:
  run: |
    nvidia-smi -q | grep -E '^GPU |Recovery Action'
  look: >-
    Its `GPU Recovery Action` names a reset or a reboot.

RecoveryAdvised:
  run: |
    nvidia-smi -q | grep -E '^GPU |Recovery Action'
  look: >-
    Its `GPU Recovery Action` is not `None`, and names no reset or reboot: `Drain P2P`, for example.

UncorrectableECC:
  run: |
    nvidia-smi -q -d ECC -i ADDRESS
  look: >-
    Under `Volatile`, an `Uncorrectable` count is not 0. For AMD, `ue` is not 0 in one of `/sys/bus/pci/devices/ADDRESS/ras/*_err_count`.
  clears: >-
    For NVIDIA, it also clears when a reset has brought the count back to 0, and the driver asks for nothing more.

ContainedECC:
  run: |
    dmesg -T | grep -E 'NVRM: Xid .*\): (48|94|95),'
    nvidia-smi -q -d ECC -i ADDRESS
  look: >-
    The GPU has Xid 94, and neither 48 nor 95. Under `Volatile`, an `Uncorrectable` count is not 0.

RowRemapFailed:
  run: |
    nvidia-smi -q -d ROW_REMAPPER -i ADDRESS
  look: >-
    `Remapping Failure Occurred` is `Yes`.

RowRemapPending:
  run: |
    nvidia-smi -q -d ROW_REMAPPER -i ADDRESS
  look: >-
    `Pending` is `Yes`.

RepairPending:
  run: |
    nvidia-smi -q -d ECC,PAGE_RETIREMENT -i ADDRESS
  look: >-
    `Pending Page Blacklist`, `Channel Repair Pending` or `TPC Repair Pending` is `Yes`.

GPUMemoryWorn:
  run: |
    nvidia-smi -q -d ECC,PAGE_RETIREMENT -i ADDRESS
  look: >-
    `SRAM Threshold Exceeded` is `Yes`, or the two counts under `Retired Pages` add up to 60 or more.

LinksTraining:
  run: |
    nvidia-smi nvlink --status
    nvidia-smi -q | grep -A2 -E '^ +Fabric$'
  look: >-
    Some links are inactive, or the fabric's `State` is not yet `Completed`. The node or its driver started only minutes ago.

NVLinkDown:
  run: |
    nvidia-smi nvlink --status -i ADDRESS
  look: >-
    A link shows `<inactive>` in place of a speed.

FabricNotReady:
  run: |
    nvidia-smi -q | grep -A2 -E '^ +Fabric$'
    pgrep -af '[n]v-fabricmanager'
  look: >-
    The fabric's `State` is not `Completed`, or its `Status` is not `Success`. Or no Fabric Manager runs.

FabricUnhealthy:
  run: |
    nvidia-smi -q -i ADDRESS | grep -A14 -E '^ +Fabric$'
  look: >-
    Under `Health`, the `Summary` is `Unhealthy`, or a line such as `Route Unhealthy` is `True`.

FabricDegraded:
  run: |
    nvidia-smi -q | grep -A14 -E '^ +Fabric$'
    pgrep -af '[n]v-fabricmanager'
  look: >-
    Under `Health`, the bandwidth is degraded or the capacity is limited. Or no Fabric Manager runs.

ThermalSlowdown:
  run: |
    nvidia-smi -q -d PERFORMANCE,TEMPERATURE -i ADDRESS
  look: >-
    `HW Thermal Slowdown` or `SW Thermal Slowdown` is `Active`. Look while the GPU is at work.

PowerBrake:
  run: |
    nvidia-smi -q -d PERFORMANCE -i ADDRESS
  look: >-
    `HW Power Brake Slowdown` is `Active`.

GPULost:
  run: |
    dmesg -T | grep -E 'fallen off the bus|Xid .*\): 79,|device lost from bus'
    lspci -s ADDRESS
  logLine: >-
    NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.
  look: >-
    The log names the GPU. lspci often shows it with `(rev ff)`, or not at all.
  clears: >-
    It also clears after a reset of the GPU, if the driver had asked for one. If it had not, acknowledge the probe after the reset.

GPUInitFailed:
  run: |
    dmesg -T | grep -B5 -E 'RmInitAdapter failed|Fatal error during GPU init'
  logLine: >-
    amdgpu 0000:01:00.0: amdgpu: Fatal error during GPU init
  look: >-
    The log names the GPU. The lines before often give the cause, such as a firmware file that is missing.
  clears: >-
    For NVIDIA, it also clears when the driver reaches the GPU after all.

GPUResetFailed:
  run: |
    dmesg -T | grep -E 'GPU reset.* failed|GPU reset end with ret = -|GPU Recovery Failed|ASIC reset failed'
  logLine: >-
    amdgpu 0000:01:00.0: amdgpu: GPU reset(2) failed
  look: >-
    The log names the GPU.

XidNeedsReset:
  run: |
    dmesg -T | grep -E 'S?Xid \('
  logLine: >-
    NVRM: Xid (PCI:0000:01:00): 119, Timeout after 6s of waiting for RPC response from GPU0 GSP!
  look: >-
    The code follows the address, and has the class `reset` in [the probe's tables](probes/gpu.md).
  clears: >-
    It also clears after a reset of the GPU, if the driver had asked for one. If it had not, acknowledge the probe after the reset.

XidNeedsReboot:
  run: |
    dmesg -T | grep -E 'S?Xid \('
  look: >-
    The code follows the address, and has the class `reboot` in [the probe's tables](probes/gpu.md), as Xid 151 and SXid 12020 do.

XidNeedsService:
  run: |
    dmesg -T | grep -E 'S?Xid \('
  look: >-
    The code follows the address, and has the class `service` in [the probe's tables](probes/gpu.md), as Xids 54 and 64 do.

RecoveryRequested:
  run: |
    dmesg -T | grep -E 'NVRM: Xid \('
  logLine: >-
    NVRM: Xid (PCI:0000:01:00): 154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)
  look: >-
    Xid 154 names a reset or a reboot. The Xid before it is the cause.
  clears: >-
    It also clears after a reset of the GPU, if the driver had asked for one. If it had not, acknowledge the probe after the reset.

XidWarning:
  run: |
    dmesg -T | grep -E 'S?Xid \('
  look: >-
    The log has the code that the message gives, for that address.

ApplicationXid:
  run: |
    dmesg -T | grep -E 'NVRM: Xid \('
  look: >-
    The line has a code such as 13, 31 or 43, and the workload's `pid` and `name`.

DriverNotice:
  run: |
    dmesg -T | grep -E 'NVRM|SXid|amdgpu.*reset'
  look: >-
    The log has the code or the event that the message gives.

GPUNeedsReset:
  run: |
    dmesg -T | grep -E 'NV_ERR_RESET_REQUIRED|marked for reset|to be reset|status=0x00000062|Xid .*\): 17[35],'
    nvidia-smi -q | grep -E '^GPU |Recovery Action'
  look: >-
    The log has such a line. If that names no GPU, look for one whose `GPU Recovery Action` is not `None`.
  clears: >-
    It also clears after a reset of the GPU, if the driver had asked for one. If it had not, acknowledge the probe after the reset.

DriverNeedsReboot:
  run: |
    dmesg -T | grep 'uvm encountered global fatal error'
  logLine: >-
    NVRM: nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot to recover.
  look: >-
    The driver asks for the reboot itself.

NVLinkDiscoveryFailed:
  run: |
    dmesg -T | grep 'postRxDetLinkMask failed'
  logLine: >-
    NVRM: knvlinkDiscoverPostRxDetLinks_GH100: Getting peer0's postRxDetLinkMask failed!
  look: >-
    The lines come when a job starts.

DriverUpgradeFailed:
  run: |
    kubectl get node NODE -L nvidia.com/gpu-driver-upgrade-state
  look: >-
    The label is `upgrade-failed`.

MIGChangeFailed:
  run: |
    kubectl get node NODE -L nvidia.com/mig.config,nvidia.com/mig.config.state
  look: >-
    The state is `failed`. On the node, `nvidia-smi -L` shows the layout that the GPUs really have.

NVLinksMissing:
  run: |
    nvidia-smi nvlink --status
  look: >-
    The GPU has fewer links with a speed than the others, or none.

NVLinksStarting:
  run: |
    nvidia-smi nvlink --status
  look: >-
    The GPU has fewer links with a speed than the others. The node or its driver started only minutes ago.

FewerNVLinks:
  run: |
    nvidia-smi nvlink --status
  look: >-
    The GPU has fewer links with a speed than most of the others.

SlowerPCIeLink:
  run: |
    nvidia-smi --query-gpu=pci.bus_id,pcie.link.width.current,pcie.link.gen.max --format=csv
  look: >-
    The GPU's width or generation is below the others'. For AMD, compare `LnkCap` and `LnkSta` in `lspci -vv`. A low present speed is normal while a GPU is idle.

LessGPUMemory:
  run: |
    nvidia-smi --query-gpu=pci.bus_id,memory.total --format=csv
  look: >-
    The GPU has less than the others. For AMD, compare `/sys/bus/pci/devices/*/mem_info_vram_total`.

ECCModeDiffers:
  run: |
    nvidia-smi --query-gpu=pci.bus_id,ecc.mode.current,ecc.mode.pending --format=csv
  look: >-
    The GPU's current mode differs from the others'. The pending mode is the one that it will have after a reset.

LowerPowerLimit:
  run: |
    nvidia-smi --query-gpu=pci.bus_id,enforced.power.limit --format=csv
  look: >-
    The GPU's limit is below the others'. For AMD, compare `/sys/bus/pci/devices/*/hwmon/*/power1_cap`.

VBIOSDiffers:
  run: |
    nvidia-smi --query-gpu=pci.bus_id,vbios_version --format=csv
  look: >-
    The GPU's version differs from the others'. For AMD, compare `/sys/bus/pci/devices/*/vbios_version`.

NVLinkErrors:
  run: |
    nvidia-smi nvlink --errorcounters -i ADDRESS
  look: >-
    Read it twice, some minutes apart and under load. One link's replay, recovery or CRC count rises far faster than the others'.

NVLinkNoisy:
  run: |
    nvidia-smi nvlink --errorcounters -i ADDRESS
  look: >-
    One link's bit error rate (BER) after correction is above 1e-12, and the others' are not.

PCIeReplays:
  run: |
    nvidia-smi -q | grep -E '^GPU |Replays Since Reset'
  look: >-
    Read it twice, some minutes apart and under load. The GPU's count rises.

SpareRowsLow:
  run: |
    nvidia-smi -q -d ROW_REMAPPER -i ADDRESS
  look: >-
    In the histogram, `None` has one bank or more. Or `Correctable Error` is over 10.

GPUMemoryUnrepairable:
  run: |
    nvidia-smi -q -d ECC,ROW_REMAPPER -i ADDRESS
  look: >-
    `Unrepairable Memory` is `Yes`. Or, under `Remapped Rows`, `Uncorrectable Error` is 512 or more.

HardwareSlowdown:
  run: |
    nvidia-smi -q -d PERFORMANCE,CLOCK -i ADDRESS
  look: >-
    `HW Slowdown` is `Active`, and the thermal and power brake lines below it are not.

OftenSlowed:
  run: |
    nvidia-smi -q -d PERFORMANCE -i ADDRESS
  look: >-
    Among the counters, the time of thermal slowdown or power braking grows between two readings under load. For AMD, run `dmesg -T | grep 'amdgpu.*throttl'`.

XidRepeated:
  run: |
    journalctl _TRANSPORT=kernel --since -2d | grep 'NVRM: Xid'
  look: >-
    One GPU has the code that the message gives, on separate occasions. Earlier boots count, and show only if the journal is kept on disk.
  clears: >-
    That is when too few of the occasions are left in [the window](probes/gpu.md), which a reboot does not change. An acknowledgement starts the count again.

XidFrequent:
  run: |
    journalctl _TRANSPORT=kernel --since -2d | grep 'NVRM: Xid'
  look: >-
    One GPU has the code that the message gives, on separate occasions. Earlier boots count, and show only if the journal is kept on disk.
  clears: >-
    That is when too few of the occasions are left in [the window](probes/gpu.md), which a reboot does not change. An acknowledgement starts the count again.

XidKeepsReturning:
  run: |
    journalctl _TRANSPORT=kernel --since -8d | grep -E 'NVRM: Xid|Linux version'
  look: >-
    One GPU has the same code again after resets or boots. Earlier boots show only if the journal is kept on disk.
  clears: >-
    That is when too few of the occasions are left in [the window](probes/gpu.md), which a reboot does not change. An acknowledgement starts the count again.

UncorrectableGPUError:
  run: |
    dmesg -T | grep -iE 'amdgpu.*(uncorrectable|poison)'
  logLine: >-
    amdgpu 0000:01:00.0: amdgpu: 1 uncorrectable hardware errors detected in umc block
  look: >-
    A line has a count above 0, or says that poison was consumed.

DeferredGPUError:
  run: |
    dmesg -T | grep -E 'deferred hardware errors|Poison is created'
    grep -H . /sys/bus/pci/devices/ADDRESS/ras/*_err_count
  logLine: >-
    amdgpu 0000:01:00.0: amdgpu: 1 deferred hardware errors detected in umc block
  look: >-
    The log has such a line, or `de` is not 0.

BadPageInUse:
  run: |
    cat /sys/bus/pci/devices/ADDRESS/ras/gpu_vram_bad_pages
  look: >-
    A line ends in `P` (pending) or `F` (failed), and not `R` (reserved).

ManyBadPages:
  run: |
    dmesg -T | grep 'RAS records'
  logLine: >-
    amdgpu 0000:01:00.0: amdgpu: RAS records:116 exceeds 90% of threshold:128
  look: >-
    The line gives the count and the limit.

BadPageLimit:
  run: |
    dmesg -T | grep -E 'Saved bad pages|RAS records|BAD status'
  logLine: >-
    amdgpu 0000:01:00.0: amdgpu: Saved bad pages 128 reaches threshold value 128
  look: >-
    The count has reached the threshold.

ComputeDeviceMissing:
  run: |
    ls -l /dev/kfd /dev/dri
    dmesg -T | grep -i kfd
  look: >-
    `/dev/dri` is there, and `/dev/kfd` is not.
