ConntrackFull:
  run: |
    sysctl net.netfilter.nf_conntrack_count net.netfilter.nf_conntrack_max
    dmesg -T | grep 'table full, dropping packet'
  look: >-
    The count is at or near the maximum, and the log has recent lines. Run it in the host's network namespace.

NeighbourTableFull:
  run: |
    lnstat -c 1 -k arp_cache:entries,arp_cache:table_fulls,ndisc_cache:entries,ndisc_cache:table_fulls
    sysctl net.ipv4.neigh.default.gc_thresh3 net.ipv6.neigh.default.gc_thresh3
    dmesg -T | grep -i 'table overflow'
  look: >-
    A table's `entries` is at or near its `gc_thresh3`, and the log has recent lines. `ip neigh` shows too few, since it leaves out the pods' entries.

FileHandlesExhausted:
  run: |
    cat /proc/sys/fs/file-nr
  look: >-
    The first number, which is those in use, is at or near the third.

PIDsExhausted:
  run: |
    cat /proc/loadavg /proc/sys/kernel/pid_max /proc/sys/kernel/threads-max
    grep -H . /sys/fs/cgroup/CGROUP/pids.current /sys/fs/cgroup/CGROUP/pids.max
  look: >-
    The number after the slash in the first line is near one of the two limits. Or the cgroup that the message names is at its `pids.max`. With cgroup v1, that is under `/sys/fs/cgroup/pids`.

InotifyExhausted:
  run: |
    sysctl fs.inotify.max_user_instances fs.inotify.max_user_watches
    find /proc/[0-9]*/fd -user root -lname anon_inode:inotify 2>/dev/null | wc -l
    find /proc/[0-9]*/fdinfo -user root -type f -exec grep -hs '^inotify' {} + 2>/dev/null | wc -l
  look: >-
    The second command counts root's instances, and the third its watches. One of them is at or near its limit.

TCPMemoryExhausted:
  run: |
    grep TCP: /proc/net/sockstat
    sysctl net.ipv4.tcp_mem
  look: >-
    `mem` is at or near the last of the three limits. Both are in pages.

NearLimit:
  run: |
    sysctl SETTING
  look: >-
    The message names the limit. Read the table's use as for [conntrack](#conntrackfull), [neighbours](#neighbourtablefull), [files](#filehandlesexhausted), [PIDs](#pidsexhausted), [inotify](#inotifyexhausted) or [TCP's memory](#tcpmemoryexhausted). It has reached `warnPercent`.

LimitReached:
  run: |
    dmesg -T | grep -E 'table full|table overflow|file-max limit|TCP: (out of memory|too many)|Route cache is full|fork rejected'
  logLine: >-
    TCP: too many orphaned sockets
  look: >-
    The log has a recent complaint about that table. For conntrack and neighbours, a rise in the column `drop` or `table_fulls` of the files in `/proc/net/stat` counts too.

DyingCgroups:
  run: |
    grep nr_dying_descendants /sys/fs/cgroup/cgroup.stat
  look: >-
    It has reached `dyingCgroups`. With cgroup v1, read `num_cgroups` for `memory` in `/proc/cgroups`.
