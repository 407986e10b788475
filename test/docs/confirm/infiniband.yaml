AdapterFailed:
  run: |
    dmesg -T | grep -E 'mlx[45]|health'
    devlink health show
  logLine: >-
    mlx5_core 0000:25:00.0: poll_health:1082:(pid 0): device's health compromised - reached miss count
  look: >-
    The log has `health compromised`, `Fatal error` or `Internal error`, and no `health recovery succeeded` after it. The reporter `fw_fatal` may be in the state `error`.

EFAFailed:
  run: |
    dmesg -T | grep -E 'admin cmd|Admin queue is closed|Wait for completion|MSI-X interrupt'
  look: >-
    The efa driver has logged such a line since it was last loaded. The port still reads as active.

TooFewActivePorts:
  run: |
    grep -H . /sys/class/infiniband/*/ports/*/state
  look: >-
    Fewer are `ACTIVE` than `expect.activePorts`.

RailDown:
  run: |
    ibstat DEVICE
  look: >-
    `State` is not `Active`. With `Physical state: LinkUp` and `State: Initializing`, the link is good and no subnet manager has set it up. `Polling` or `Disabled` means that there is no link.

PortDown:
  run: |
    ibstat DEVICE
  look: >-
    `State` is not `Active`. With `Physical state: LinkUp` and `State: Initializing`, the link is good and no subnet manager has set it up. `Polling` or `Disabled` means that there is no link.

AdapterMissing:
  run: |
    ls -l /sys/class/infiniband
    lspci -k -s ADDRESS
  look: >-
    No device links to that address. If lspci prints nothing, the adapter has left the bus. Otherwise see whether it has a `Kernel driver in use`.

RailInactive:
  run: |
    grep -H . /sys/class/infiniband/*/ports/*/state /sys/class/infiniband/*/ports/*/phys_state
  look: >-
    The port is not `ACTIVE`. See whether the same port is active on a like node.

RailSlow:
  run: |
    grep -H . /sys/class/infiniband/*/ports/*/rate
  look: >-
    The port's rate is below that of the other rails.

VerbsDeviceMissing:
  run: |
    grep -H . /sys/class/infiniband_verbs/uverbs*/ibdev
  look: >-
    No line names the adapter, although `ls /sys/class/infiniband` has it.

PortFlapping:
  run: |
    grep -H . /sys/class/infiniband/*/ports/*/counters/link_downed
  look: >-
    The port's count is far above the others', and rises. It stops at 255.

PortErrors:
  run: |
    grep -H . /sys/class/infiniband/DEVICE/ports/*/counters/*error*
  look: >-
    Read them twice, some minutes apart. The counter that the message names rises, unless it has stopped at its highest value.

EFAErrors:
  run: |
    cd /sys/class/infiniband/DEVICE/ports/1/hw_counters && grep -H . rx_drops *_events
  look: >-
    Read them twice, a minute apart, while a job runs. The counter that the message names rises.

EFACommandLost:
  run: |
    cat /sys/class/infiniband/DEVICE/hw_counters/no_completion_cmds
  look: >-
    It is not 0.

AdapterFirmwareError:
  run: |
    dmesg -T | grep -E 'Health issue observed|synd 0x|leak of a command resource|go bit not cleared|health recovery|mlx4_restart_one'
    devlink health show
  logLine: >-
    mlx5_core 0000:25:00.0: print_health_info:497:(pid 0): synd 0x1: firmware internal error
  look: >-
    The log has such a line for the adapter. The reporter `fw` or `fw_fatal` may have counted an error.

AdapterOverheating:
  run: |
    dmesg -T | grep -iE 'mlx.*(high temperature|temperature threshold)'
  logLine: >-
    mlx5_core 0000:25:00.0: Port module event[error]: module 0, Cable error, High Temperature
  look: >-
    The log has such a line for the adapter. With a recent kernel, `sensors` shows its temperature now.

CableError:
  run: |
    dmesg -T | grep -E 'Cable error|Unsupported cable'
  logLine: >-
    mlx5_core 0000:25:00.0: Port module event[error]: module 0, Cable error, Power budget exceeded
  look: >-
    The end of the line gives the cause.

CounterSaturated:
  run: |
    grep -H . /sys/class/infiniband/DEVICE/ports/*/counters/*
  look: >-
    The counter stands at 15, 255 or 65535.

SlotPowerLow:
  run: |
    dmesg -T | grep 'insufficient power on the PCIe slot'
  look: >-
    The line gives the power that the slot advertises.
