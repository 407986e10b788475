NICFailed:
  run: |
    dmesg -T | grep -iE 'reset.*(fail|abort)|recovery (unsuccessful|failed)|Rebuild failed|Adapter removed|PCIe link lost'
    ip -s link show PORT
  logLine: >-
    ice 0000:21:00.0: Rebuild failed, unload and reload driver
  look: >-
    The driver gives up on the NIC, and its packet counts stand still. Drivers word this in many ways, so also read all the lines with the address that `ethtool -i PORT` gives. You may need the BMC's console to get in.
  clears: >-
    It also clears when the NIC comes back.

NoLink:
  run: |
    ip -br link
    ethtool PORT
  look: >-
    Every port in use shows `NO-CARRIER`, and ethtool says `Link detected: no`. You may need the BMC's console to get in.

NICReset:
  run: |
    dmesg -T | grep -iE 'reset|firmware|FW |watchdog|detected on PF|ERR CQE|timed? ?out'
  logLine: >-
    ice 0000:21:00.0: Malicious Driver Detection event TX_PQM detected on PF
  look: >-
    Well after the boot, the driver logs a fault or a reset with the port's name or address. `ethtool -i PORT` gives that address, and the firmware's version.

SpareNICFailed:
  run: |
    dmesg -T | grep -iE 'reset.*(fail|abort)|recovery (unsuccessful|failed)|Rebuild failed|Adapter removed|PCIe link lost'
  look: >-
    The driver gives up on the NIC, and does not bring it back. Drivers word this in many ways, so also read all the lines with its address.
  clears: >-
    It also clears when the NIC comes back.

NICDidNotStart:
  run: |
    lspci -k -s ADDRESS
    dmesg -T | grep -F ADDRESS
  look: >-
    It has no `Kernel driver in use`, and the log says `failed with error`. Or the log says `Firmware recovery mode detected`.
  clears: >-
    It also clears when the NIC comes back.

LinkDown:
  run: |
    ethtool PORT
  look: >-
    It says `Link detected: no`. Some drivers add the cause.

LinkFlapping:
  run: |
    cat /sys/class/net/PORT/carrier_down_count
    dmesg -T | grep -iE 'link (is )?(down|up)'
  look: >-
    The count keeps rising, and the log shows when.

LinkSlow:
  run: |
    ethtool PORT
  look: >-
    `Speed` is below what the port and its switch support, or `Duplex` is `Half`.

NICCRCErrors:
  run: |
    cat /sys/class/net/PORT/statistics/rx_crc_errors
  look: >-
    Read it twice, a minute apart. It rises.

NICFECErrors:
  run: |
    ethtool -I --show-fec PORT
  look: >-
    Read it twice, a minute apart. `uncorrectable_blocks` rises. Corrected blocks are normal.
