UncorrectedMemoryError:
  run: |
    dmesg -T | grep -E 'EDAC MC.* UE |Memory failure|Uncorrected hardware memory error|Hardware Error'
    grep -rs --include='*ue_count' . /sys/devices/system/edac/mc
  logLine: >-
    EDAC MC0: 1 UE memory read error on DIMM_A1 (channel:0 slot:0 page:0x12345 offset:0x0 grain:32)
  look: >-
    The log has an uncorrected error, or a count is not 0. After a reboot both are gone: look in `ipmitool sel elist`.

UncorrectedMachineCheck:
  run: |
    dmesg -T | grep 'Hardware Error'
  logLine: >-
    mce: [Hardware Error]: CPU 3: Machine Check Exception: 5 Bank 1: bd80000000100134
  look: >-
    The bank's status starts with `a`, `b`, `e` or `f`, which marks it uncorrected. AMD's lines say `UE` or `Deferred`, and the firmware's `recoverable` or `fatal`. `ras-mc-ctl --errors` decodes them, if rasdaemon runs.

MemoryBelowExpected:
  run: |
    lsmem --summary
    dmidecode -t 17 | grep -E '^\s(Size|Locator):'
  look: >-
    The online memory is less than `expect.gib`. Compare the slots with a like node's: a DIMM that the firmware has disabled may show as `No Module Installed`.

CorrectedMemoryErrors:
  run: |
    grep -rs --include='*ce_count' . /sys/devices/system/edac/mc
    dmesg -T | grep -E 'EDAC MC.* CE |Hardware Error'
  look: >-
    One DIMM's count is far above the others', and rises. The file `dimm_label` beside the count names the DIMM.

CorrectedMachineChecks:
  run: |
    dmesg -T | grep 'Hardware Error'
  look: >-
    One bank or processor has many records. Their status starts with `8`, `9`, `c` or `d`, or they say `corrected`. `ras-mc-ctl --errors` decodes them, if rasdaemon runs.

MachineChecksLogged:
  run: |
    dmesg -T | grep 'Machine check events logged'
  look: >-
    There are many recent lines.

HardwareErrorBeforeBoot:
  run: |
    dmesg | grep -E 'BERT|Hardware Error'
    journalctl -b -1 -n 20
  look: >-
    The record is from the first seconds of this boot. If the journal of the boot before ends with no shutdown, the node crashed.

MemoryLost:
  run: |
    lsmem --summary
    dmidecode -t 17 | grep -E '^\s(Size|Locator):'
  look: >-
    There is less than the message says that the node had. Compare the slots with a like node's: a DIMM that the firmware has disabled may show as `No Module Installed`.

MemoryPagesRetired:
  run: |
    grep HardwareCorrupted /proc/meminfo
  look: >-
    It is not 0.

NoECCCounters:
  run: |
    ls /sys/devices/system/edac/mc
  look: >-
    There is no `mc0`.
