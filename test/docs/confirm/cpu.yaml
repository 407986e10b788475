CPUThermalThrottling:
  run: |
    grep -H . /sys/devices/system/cpu/cpu*/thermal_throttle/package_throttle_total_time_ms
    dmesg -T | grep 'temperature.*above threshold'
  look: >-
    The time rises between two readings under load, or the log has recent lines.

CPUPowerThrottling:
  run: |
    cd /sys/devices/system/cpu && grep -s . cpu0/cpufreq/bios_limit cpu0/cpufreq/cpuinfo_m??_freq
    sort -n /sys/devices/system/cpu/cpu*/cpufreq/scaling_cur_freq | tail -1
  look: >-
    `bios_limit` is far below the top speed. Or the node is busy, and even the fastest CPU is near the lowest speed. All are in kHz.

SensorAlarm:
  run: |
    sensors
    grep -Hx 1 /sys/class/hwmon/hwmon*/*_alarm
  look: >-
    The sensor is marked `ALARM`, and its reading is past the limit beside it.

CPUsLost:
  run: |
    lscpu | grep -E 'CPU\(s\)|Thread|Socket'
    cat /sys/devices/system/cpu/smt/control
  look: >-
    There is an `Off-line CPU(s) list` that SMT being `off` does not explain, or there are fewer CPUs than in a like node.

SlowClocksource:
  run: |
    cat /sys/devices/system/clocksource/clocksource0/current_clocksource
    dmesg -T | grep -iE 'clocksource.*unstable|to clocksource'
  look: >-
    It is `hpet`, `acpi_pm`, `pit` or `jiffies`. The log says when the kernel changed to it.

ClocksourceReplaced:
  run: |
    dmesg -T | grep -iE 'clocksource.*unstable|to clocksource'
  look: >-
    One clocksource was marked unstable, and the last one that the kernel switched to is fast, such as `kvm-clock`.
