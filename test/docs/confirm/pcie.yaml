PCIeFatalError:
  run: |
    dmesg -T | grep -E '\(Fatal\)|ERR_FATAL|severity: fatal'
    grep -Hvx 0 /sys/bus/pci/devices/*/aer_rootport_total_err_fatal
  logLine: >-
    pcieport 0000:00:01.0: AER: Uncorrected (Fatal) error received: 0000:01:00.0
  look: >-
    The log names the device, or a root port has counted the error. `lspci -tv` shows what is below a port.

PCIeRecoveryFailed:
  run: |
    dmesg -T | grep -i -B10 'device recovery failed'
  logLine: >-
    pcieport 0000:00:01.0: AER: device recovery failed
  look: >-
    The lines before give the error. `lspci -tv` shows what is below the port.

PCIeLinkContained:
  run: |
    dmesg -T | grep -A5 'containment event'
  logLine: >-
    pcieport 0000:00:01.0: DPC: containment event, status:0x1f01 source:0x0000
  look: >-
    The line names the port. `lspci -tv` shows whether the devices below it are back.

PCIeNonFatalError:
  run: |
    cat /sys/bus/pci/devices/ADDRESS/aer_dev_nonfatal
    dmesg -T | grep -A4 -E 'Non-Fatal|severity: recoverable'
  look: >-
    `TOTAL_ERR_NONFATAL` is not 0, and the lines above it give the type. An error that the firmware handled may be only in the log.

PCIeCorrectedErrors:
  run: |
    cat /sys/bus/pci/devices/ADDRESS/aer_dev_correctable
  look: >-
    Read it twice, some minutes apart. `TOTAL_ERR_COR` rises. Errors that the firmware handled may be only in `dmesg`, as `Hardware Error`.

PCIeLinkNarrow:
  run: |
    cd -P /sys/bus/pci/devices/ADDRESS && grep -H . current_link_width max_link_width ../max_link_width
  look: >-
    The current width is below both the device's maximum and its port's.
