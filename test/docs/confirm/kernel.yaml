HardLockup:
  run: |
    dmesg -T | grep -A40 'hard LOCKUP'
  logLine: >-
    watchdog: Watchdog detected hard LOCKUP on cpu 3
  look: >-
    The stack trace below the line shows where the CPU was stuck.

FilesystemFailed:
  run: |
    dmesg -T | grep -E 'Aborting journal|[Jj]ournal has aborted|aborted journal|read-only|[Ss]hut(ting)? ?down|forced readonly|Transaction aborted|BTRFS: error'
  look: >-
    A line names the device, and no later one shows it mounted afresh. Do not go by `rw` in the mount table, which ext4 can go on showing.
  clears: >-
    It also clears when the log shows that the filesystem was mounted afresh.

FilesystemError:
  run: |
    dmesg -T | grep -E 'EXT4-fs.*(error|failed)|XFS \(|BTRFS (critical|error|warning)'
    grep -H . /sys/fs/ext4/*/errors_count
  look: >-
    The log has corruption or an I/O error for the device, or its ext4 count is not 0.

DiskIOError:
  run: |
    dmesg -T | grep -E 'error, dev |Buffer I/O error'
  logLine: >-
    I/O error, dev nvme0n1, sector 2048 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2
  look: >-
    The line names the device. `lsblk` shows what is built on it.

KernelOops:
  run: |
    dmesg -T | grep -A40 -E 'BUG: (unable|kernel NULL)|kernel BUG at|Unable to handle kernel|\[#[0-9]+\]'
  logLine: >-
    BUG: kernel NULL pointer dereference, address: 0000000000000008
  look: >-
    The stack trace below the line names the function and the module.

SoftLockup:
  run: |
    dmesg -T | grep -A30 -E 'soft lockup|workqueue lockup'
  logLine: >-
    watchdog: BUG: soft lockup - CPU#3 stuck for 26s! [kworker/3:1:4242]
  look: >-
    Many CPUs at one moment suggest a paused VM. One CPU again and again, with the same trace, is stuck.

RCUStall:
  run: |
    dmesg -T | grep -A30 -E 'INFO: rcu_.*stall'
  logLine: >-
    rcu: INFO: rcu_sched self-detected stall on CPU
  look: >-
    The lines below name the CPU or the task.

TaskHung:
  run: |
    dmesg -T | grep -A20 -E 'blocked .*for more than'
    ps -eo stat,pid,wchan:32,comm | grep '^D'
  logLine: >-
    INFO: task jbd2/sda1-8:412 blocked for more than 122 seconds.
  look: >-
    The trace shows what the task waits for, and ps whether it still does.

NodeOutOfMemory:
  run: |
    dmesg -T | grep -E 'Out of memory|oom-kill:'
  logLine: >-
    Out of memory: Killed process 4242 (java) total-vm:9000000kB
  look: >-
    The kill has `CONSTRAINT_NONE`. One with `CONSTRAINT_MEMCG` is a pod at its own limit, and no fault of the node.

NetdevStuck:
  run: |
    dmesg -T | grep unregister_netdevice
  logLine: >-
    unregister_netdevice: waiting for eth0 to become free. Usage count = 2
  look: >-
    While the interface is stuck, the line comes again every 10 seconds.

TransmitTimeout:
  run: |
    dmesg -T | grep -iE 'NETDEV WATCHDOG|unit hang|tx.(timeout|hang|stuck)|transmit time|timeout on tx'
  logLine: >-
    NETDEV WATCHDOG: eth0 (ice): transmit queue 3 timed out
  look: >-
    The line names the port. `ethtool -S PORT | grep -i pause` shows whether the switch holds it up.
