BondDown:
  run: |
    cat /proc/net/bonding/BOND
  look: >-
    The first `MII Status` is `down`, fewer members work than `Min links`, or the `Currently Active Slave` is `None` or has no link. In 802.3ad, a member with a link may still [have no partner](#lacpnopartner).

BondMissing:
  run: |
    ip -br link show type bond
    cat /sys/class/net/BOND/bonding/slaves
  look: >-
    The bond is not listed, lacks the flag `UP`, or has no members.

LACPNoAggregator:
  run: |
    cat /proc/net/bonding/BOND
  look: >-
    It says that the bond `has no active aggregator`, or the first `MII Status` is `down`. Look for members whose `Speed` or `Duplex` is `Unknown`.

BondMemberDown:
  run: |
    grep -A1 'Slave Interface' /proc/net/bonding/BOND
    ethtool PORT
  look: >-
    The member's `MII Status` is not `up`. If ethtool says `Link detected: yes`, it is the ARP monitor that fails.

BondLinkLossUnnoticed:
  run: |
    grep -H . /sys/class/net/BOND/bonding/miimon /sys/class/net/BOND/bonding/arp_interval /sys/class/net/PORT/carrier
  look: >-
    All three are 0.

LACPNoPartner:
  run: |
    cat /sys/class/net/PORT/bonding_slave/ad_actor_oper_port_state
    cat /proc/net/bonding/BOND
  look: >-
    The state is 64 or more, which means defaulted or expired. Under the member's `details partner lacp pdu`, the `system mac address` is often all zeros.

LACPNotAggregated:
  run: |
    grep -H . /sys/class/net/BOND/bonding/ad_aggregator /sys/class/net/PORT/bonding_slave/ad_*
  look: >-
    The member's `ad_aggregator_id` is not the bond's `ad_aggregator`, or one of the two port states is not 61 or 63 (60 or 62 for a passive end).

BondSpeedMismatch:
  run: |
    grep -E 'Slave Interface|Speed' /proc/net/bonding/BOND
  look: >-
    The members' speeds differ.

BondMemberFlapping:
  run: |
    grep -E 'Slave Interface|Link Failure Count' /proc/net/bonding/BOND
    dmesg -T | grep -F PORT
  look: >-
    The member's count is far above the others', and the log shows its link going down and up.

BondCRCErrors:
  run: |
    cat /sys/class/net/PORT/statistics/rx_crc_errors
  look: >-
    Read it twice, a minute apart. It rises.

BondTooFewMembers:
  run: |
    cat /sys/class/net/BOND/bonding/slaves
    ip -br link
  look: >-
    It lists fewer members than `expect.members`. The second command shows whether the missing port exists.

BondMemberMissing:
  run: |
    cat /sys/class/net/BOND/bonding/slaves
    lspci -Dk -d ::0200
  look: >-
    It lists fewer members than a like node has. The second command shows whether the NIC is on the bus, and has a `Kernel driver in use`.
