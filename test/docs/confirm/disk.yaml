SystemStorageLost:
  run: |
    lsblk -o NAME,TYPE,STATE,SERIAL,MOUNTPOINT
    cat /proc/mdstat
    dmesg -T | grep -E 'error, dev |offline|Failing path'
  look: >-
    A drive under `/` or the kubelet's or the runtime's folder is `offline` or gone, or its array or multipath device has too few members left. If no command starts any more, read the console through the BMC.

ArrayFailed:
  run: |
    cat /proc/mdstat
    mdadm --detail /dev/ARRAY
  look: >-
    The array is `inactive`, or its `State` has `FAILED` or `broken`.

ArrayDegraded:
  run: |
    cat /proc/mdstat
    mdadm --detail /dev/ARRAY
  look: >-
    The array shows a gap, as in `[U_]`, or a member marked `(F)`. md notices a dead drive only when it writes to it, so also look for a member that `lsblk -o NAME,STATE` shows as `offline`, or not at all.

PathLost:
  run: |
    multipath -ll
  look: >-
    A path is `failed` or `faulty`, and not `active ready running`, or the device has fewer paths than it should.

DiskOffline:
  run: |
    lsblk -S -o NAME,HCTL,STATE,MODEL,SERIAL
    dmesg -T | grep -E 'offline|ata[0-9.]+: disable'
  look: >-
    The drive's state is not `running`, or the log says that it was disabled.

DiskMissing:
  run: |
    lsblk -S -o NAME,HCTL,STATE,MODEL,SERIAL
  look: >-
    No drive has the serial number that the finding gives. Go by that, since names such as `sdb` shift.

DiskPredictsFailure:
  run: |
    smartctl -H /dev/DRIVE
  look: >-
    The result is not `PASSED` or, for SAS, `OK`.

DiskWornOut:
  run: |
    smartctl -l ssd /dev/DRIVE
  look: >-
    `Percentage used endurance indicator` is 100% or more.

DiskMediaErrors:
  run: |
    smartctl -x /dev/DRIVE
    dmesg -T | grep -E 'Medium Error|Hardware Error \[|error: \{.* UNC |impending failure|prediction threshold'
  look: >-
    For SATA, the raw value of attribute 197 is 2 or more, or that of 5 or 187 has grown. For SAS, `Total uncorrected errors` has grown. Or the log has such an error for this drive.

DiskLinkErrors:
  run: |
    dmesg -T | grep -E 'exception Emask|limiting SATA link|task abort|timing out command|resetting '
    smartctl -A /dev/DRIVE
  look: >-
    The log has resets of the drive or its port, or the raw value of attribute 199 keeps rising.

ControllerFailed:
  run: |
    dmesg -T | grep -E 'mpt[23]sas|mpi3mr|megaraid|megasas|smartpqi|hpsa|aacraid|AAC'
  look: >-
    The driver's last lines give up on it, in words such as `killing adapter`, `non-operational`, `unrecoverable`, `offline` or `lockup detected`.

ControllerDidNotStart:
  run: |
    lspci -k -s ADDRESS
    dmesg -T | grep -F ADDRESS
  look: >-
    It has no `Kernel driver in use`, and the log says `failed with error` or `Failed to init firmware`.

StorageControllerReset:
  run: |
    dmesg -T | grep -E 'mpt[23]sas|mpi3mr|megaraid|megasas|smartpqi|hpsa|aacraid|AAC'
  look: >-
    Well after the boot, there are lines such as `fault_state`, `diag reset`, `FW in FAULT state` or `controller reset`.

ControllerAlert:
  run: |
    dmesg -T | grep -E '/(CRIT|FATAL|DEAD)\) - '
    storcli /call show
  look: >-
    The log has the event. storcli shows whether a volume is still not `Optl`, or a drive not `Onln`.
