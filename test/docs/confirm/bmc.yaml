UncorrectedMemoryEvent:
  run: |
    ipmitool sel elist | grep -iE 'memory|ECC'
  look: >-
    An `Uncorrectable ECC` entry is dated after this boot. `ipmitool sel time get` shows the BMC's clock, which may differ from the node's.

Overheating:
  run: |
    ipmitool sdr type Temperature
    ipmitool sensor get 'SENSOR'
  look: >-
    The sensor's status is `nr` or `unr`, and its reading is at or past `Upper Non-Recoverable`.

PowerSupplyFailed:
  run: |
    ipmitool sdr type 'Power Supply'
  look: >-
    The supply shows `Failure detected` or `Predictive failure`.

PowerSupplyInputLost:
  run: |
    ipmitool sdr type 'Power Supply'
  look: >-
    The supply shows `AC lost`, `AC out-of-range` or `Config Error`.

PowerSupplyMissing:
  run: |
    ipmitool sdr type 'Power Supply'
  look: >-
    Fewer supplies show `Presence detected` than the node should have.

RedundancyLost:
  run: |
    ipmitool sdr elist | grep -i redundan
  look: >-
    A sensor shows `Redundancy Lost`, `Redundancy Degraded` or `Non-Redundant`, and not `Fully Redundant`.

FanFailed:
  run: |
    ipmitool sdr type Fan
  look: >-
    The fan's status ends in `cr` or `nr`, it turns far slower than the others, or it shows a fault.

TemperatureCritical:
  run: |
    ipmitool sdr type Temperature
    ipmitool sensor get 'SENSOR'
  look: >-
    The reading is at or past `Upper Critical`. If the inlet is hot too, the cause is outside the node.

VoltageCritical:
  run: |
    ipmitool sdr type Voltage
    ipmitool sensor get 'SENSOR'
  look: >-
    The reading is outside `Lower Critical` and `Upper Critical`.

CorrectedMemoryEvents:
  run: |
    ipmitool sel elist | grep -iE 'memory|ECC'
  look: >-
    One DIMM has several recent `Correctable ECC` entries, or one that says `logging limit reached`.

MemoryErrorBeforeBoot:
  run: |
    ipmitool sel elist | grep -iE 'memory|ECC'
    uptime -s
  look: >-
    An `Uncorrectable ECC` entry is dated before the boot. `ipmitool sel time get` shows the BMC's clock, which may differ from the node's.

HardwareEvent:
  run: |
    ipmitool sel elist last 50
  look: >-
    There is an entry for the sensor that the message names, such as a processor's `IERR`, a `Bus Fatal Error` or a `Drive Fault`.

EventLogFull:
  run: |
    ipmitool sel info
  look: >-
    `Percent Used` is at or near 100%, or `Overflow` is `true`.
  clears: >-
    A log that overwrites its oldest entries is always full: put `event log` under the probe's `ignore`.

SensorEvent:
  run: |
    ipmitool sel elist last 50
  look: >-
    An entry for a supply, a fan, a temperature or a voltage is `Asserted`, and `ipmitool sdr elist` shows that sensor as normal now.

IPMIDriverNotLoaded:
  run: |
    ls /sys/class/ipmi /dev/ipmi0
    lsmod | grep ipmi
  look: >-
    There is no `/dev/ipmi0`, and `ipmi_devintf` is not loaded. If the device is there, the agent cannot see the host's `/dev`.
