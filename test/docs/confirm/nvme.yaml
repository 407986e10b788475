ControllerDead:
  run: |
    cat /sys/class/nvme/DRIVE/state
  look: >-
    It says `dead`.

ControllerResetFailed:
  run: |
    dmesg -T | grep -E 'nvme.*(reset|probe) failure'
  logLine: >-
    nvme nvme0: Disabling device after reset failure: -19
  look: >-
    The log names the drive. In `nvme list` it is gone, or has no size.
  clears: >-
    It also clears when the controller has started again, and is live.

DriveDidNotStart:
  run: |
    lspci -k -s ADDRESS
    dmesg -T | grep nvme
  look: >-
    It has no `Kernel driver in use`. The log has `probe failed`, `Device not ready`, `Identify Controller failed` or `device inaccessible`.
  clears: >-
    It also clears when a controller at that address is live.

ControllerNotLive:
  run: |
    cat /sys/class/nvme/DRIVE/state
  look: >-
    It is not `live`, and is still not a few seconds later.

DriveHung:
  run: |
    dmesg -T | grep -E 'nvme.*(timeout|reset)'
    grep -H . /sys/block/nvme*/inflight
  look: >-
    Within a minute the log has a timeout for the drive. If it is in use, its requests in flight do not fall. Do not ask it for its SMART page: that would hang too.

DriveReadOnly:
  run: |
    nvme smart-log -H /dev/DRIVE
  look: >-
    Bit 3 (0x8) of `critical_warning` is set.

SpareExhausted:
  run: |
    nvme smart-log -H /dev/DRIVE
  look: >-
    Bit 0 (0x1) of `critical_warning` is set, or `available_spare` is below `available_spare_threshold`.

ReliabilityDegraded:
  run: |
    nvme smart-log -H /dev/DRIVE
  look: >-
    Bit 2 (0x4) of `critical_warning` is set. With `percentage_used` at 100% or more, and enough spare left, it would only mean wear.

TooFewDrives:
  run: |
    grep -H . /sys/class/nvme/nvme*/serial /sys/class/nvme/nvme*/model
    lspci -Dk -d ::0108
  look: >-
    There are fewer local drives than `expect.count`. Network volumes do not count. lspci also shows a drive that is on the bus and has no driver.

DriveMissing:
  run: |
    grep -H . /sys/class/nvme/nvme*/serial
    lspci -Dk -d ::0108
  look: >-
    No drive has the serial number that the finding gives. lspci also shows a drive that is on the bus and has no driver, or has `vfio-pci`.

ControllerTimeout:
  run: |
    dmesg -T | grep -E 'nvme.*(timeout|controller is down|Device not ready)'
  logLine: >-
    nvme nvme0: I/O 17 QID 3 timeout, aborting
  look: >-
    The log names the drive.

DriveSlow:
  run: |
    time nvme smart-log /dev/DRIVE
  look: >-
    It takes seconds, where a sound drive takes milliseconds. The request cannot be interrupted, and the kernel resets a drive that leaves it unanswered for a minute.

MediaErrors:
  run: |
    nvme smart-log /dev/DRIVE
  look: >-
    `media_errors` is not 0, and grows. Entries in the error log alone mean nothing.

DriveWorn:
  run: |
    nvme smart-log /dev/DRIVE
  look: >-
    `percentage_used` has reached 100%, or `warnWearPercent`.

DriveTemperature:
  run: |
    nvme smart-log -H /dev/DRIVE
  look: >-
    Bit 1 (0x2) of `critical_warning` is set. Compare `temperature` with the other drives'.

PowerLossProtectionFailed:
  run: |
    nvme smart-log -H /dev/DRIVE
  look: >-
    Bit 4 (0x10) of `critical_warning` is set.

MemoryRegionFailed:
  run: |
    nvme smart-log -H /dev/DRIVE
  look: >-
    Bit 5 (0x20) of `critical_warning` is set.
