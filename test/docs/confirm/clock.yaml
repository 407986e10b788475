ClockSkewed:
  run: |
    chronyc -n tracking
  look: >-
    `System time` is further from NTP time than `failOffset`. Compare `date -u` with a good node's to see whether the clock or its source is wrong.

ClockOffset:
  run: |
    chronyc -n tracking
  look: >-
    `System time` is further from NTP time than `warnOffset`. With systemd-timesyncd, read `Offset` in `timedatectl timesync-status`.

ClockUncertain:
  run: |
    chronyc -n tracking
  look: >-
    `System time`, plus `Root dispersion`, plus half of `Root delay`, is over `warnOffset`.

ClockNotSynchronized:
  run: |
    chronyc -n tracking
    timedatectl
  look: >-
    `Leap status` is `Not synchronised`. Without chronyd, timedatectl says `System clock synchronized: no`.

ClockLocalReference:
  run: |
    chronyc -n tracking
  look: >-
    `Reference ID` is `7F7F0101`.

TimeSourcesUnreachable:
  run: |
    chronyc -n sources
  look: >-
    `Reach` is 0 for every source.

TimeSourcesDisagree:
  run: |
    chronyc -n sources
  look: >-
    Sources are marked `x`, and none `*`. `Last sample` shows how far apart they are.

ClockStale:
  run: |
    chronyc -n tracking
    date -u
  look: >-
    `Ref time (UTC)` is over an hour ago. Without chronyd, see whether the time daemon still runs, as with `systemctl status systemd-timesyncd`.
