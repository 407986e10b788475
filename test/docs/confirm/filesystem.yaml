FilesystemReadOnly:
  run: |
    findmnt -N 1 -T FOLDER -o TARGET,SOURCE,FSTYPE,OPTIONS
    dmesg -T | grep -E 'read-only|forced readonly|Aborting journal'
  look: >-
    The options have `ro` or `emergency_ro`. ext4 can go on showing `rw` after it has stopped taking writes, so believe the log.

FilesystemBroken:
  run: |
    timeout -s KILL 10 ls FOLDER
    dmesg -T | grep -E 'EXT4-fs|XFS \(|BTRFS|error, dev '
  look: >-
    ls fails with an error such as `Input/output error`, `Stale file handle` or `Transport endpoint is not connected`. If it answers from the cache, the log still shows that the filesystem has stopped.

FilesystemHung:
  run: |
    ps -eo stat,pid,wchan:32,comm | grep '^D'
    timeout -s KILL 10 stat -f FOLDER
  look: >-
    The same processes stay in state `D`, and stat may hang. On a frozen filesystem stat answers, and writers wait in `percpu_rwsem_wait`.

FilesystemFull:
  run: |
    df -h FOLDER
    df -i FOLDER
  look: >-
    `Avail` or `IFree` is at or near 0.

PoolSuspended:
  run: |
    cat /proc/spl/kstat/zfs/POOL/state
  look: >-
    It says `SUSPENDED`. Unlike `zpool status`, this does not hang.

FilesystemSlow:
  run: |
    iostat -dx 5 2
    cat /proc/pressure/io
  look: >-
    In the second report the disk still completes writes, with a long `w_await` and `%util` near 100. Tasks spend much of their time waiting for I/O.

FilesystemNearlyFull:
  run: |
    df -h FOLDER
    df -i FOLDER
  look: >-
    `Use%` or `IUse%` has reached `warnPercent`.

PoolDegraded:
  run: |
    zpool status POOL
  look: >-
    Its state is `DEGRADED`, and a device is not `ONLINE`.

MountNotResponding:
  run: |
    dmesg -T | grep -E 'nfs: server|has not responded|ceph: .*mds'
    timeout -s KILL 10 stat -f FOLDER
  look: >-
    The log's last line about that server is a complaint, and stat is killed before it answers.
