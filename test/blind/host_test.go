package blind

import "nodefit.io/nodefit/probes/probetest"

const (
	lockup = "watchdog: Watchdog detected hard LOCKUP on cpu 3"

	edac    = "sys/devices/system/edac/mc/mc0/"
	drive   = "sys/class/nvme/nvme0/"
	port    = "sys/devices/pci0000:00/0000:00:01.0/"
	nic     = port + "0000:3b:00.1/"
	amdGPU  = "sys/bus/pci/devices/0000:18:00.0/"
	ibPort  = "sys/class/infiniband/mlx5_0/ports/1/"
	bondDir = "sys/class/net/bond0/"
	member  = "sys/class/net/eth0/"
	uplink  = "sys/class/net/eth7/"
	array   = "sys/class/block/md0/md/"

	mountTable = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
)

// healthy holds, for each probe, a healthy host on which every file can show a fault.
var healthy = map[string]probetest.Files{
	"kernel": {
		"proc/1/mountinfo":              mountTable,
		"sys/fs/ext4/sda1/errors_count": "0\n",
	},
	"memory": {
		"proc/meminfo":               "MemTotal: 16000000 kB\n",
		edac + "ce_count":            "0\n",
		edac + "ue_count":            "0\n",
		edac + "dimm0/dimm_ce_count": "0\n",
		edac + "dimm0/dimm_ue_count": "0\n",
	},
	"nvme": {
		drive + "transport": "pcie\n",
		drive + "model":     "SAMSUNG MZQL2\n",
		drive + "serial":    "S1\n",
		drive + "state":     "live\n",
	},
	"pcie": {
		"sys/bus/pci/devices/0000:3b:00.1": "-> ../../../devices/pci0000:00/0000:00:01.0/0000:3b:00.1",
		port + "max_link_width":            "16\n",
		nic + "class":                      "0x020000\n",
		nic + "max_link_width":             "16\n",
		nic + "current_link_width":         "16\n",
		nic + "aer_dev_fatal":              "TOTAL_ERR_FATAL 0\n",
	},
	"gpu": {
		amdGPU + "vendor":            "0x1002\n",
		amdGPU + "class":             "0x120000\n",
		amdGPU + "driver":            "-> ../../drivers/amdgpu",
		amdGPU + "ras/umc_err_count": "ue: 0\nce: 0\n",
	},
	"infiniband": {
		"sys/class/infiniband/mlx5_0/device": "-> ../../../bus/pci/devices/0000:3b:00.1",
		ibPort + "state":                     "4: ACTIVE\n",
		ibPort + "counters/link_downed":      "0\n",
		ibPort + "counters/symbol_error":     "N/A (no PMA)\n",
	},
	"pods": {
		"var/lib/kubelet/":             "",
		"sys/fs/cgroup/kubepods/":      "",
		"sys/fs/cgroup/kubepods/pod12": "-> only-its-name-is-read",
		"var/log/pods/":                "",
		"var/log/pods/shop_web_12/":    "",
		"answers/cri.json":             `{"value": {"reach": "answered"}}`,
		"answers/sandboxes.json":       "{}",
	},
	"filesystem": {
		"proc/1/mountinfo":                   mountTable,
		"answers/filesystem/trials/%2F.json": `{"value": {"bytes": 1000000000, "freeBytes": 900000000}}`,
	},
	"limits": {
		"proc/sys/net/netfilter/nf_conntrack_count": "10\n",
		"proc/sys/net/netfilter/nf_conntrack_max":   "262144\n",
		"proc/sys/fs/file-nr":                       "1024 0 1000000\n",
		"proc/loadavg":                              "0.10 0.10 0.10 1/300 4242\n",
		"proc/sys/kernel/pid_max":                   "32768\n",
		"proc/sys/kernel/threads-max":               "100000\n",
		"proc/sys/fs/inotify/max_user_instances":    "128\n",
		"proc/sys/fs/inotify/max_user_watches":      "8192\n",
		"sys/fs/cgroup/cgroup.stat":                 "nr_descendants 80\nnr_dying_descendants 12\n",
		"sys/fs/cgroup/system.slice/pids.max":       "4096\n",
		"sys/fs/cgroup/system.slice/pids.current":   "200\n",
	},
	"disk": {
		"proc/1/mountinfo":                 mountTable,
		"sys/class/block/sda/device/state": "running\n",
		array + "array_state":              "clean\n",
		array + "level":                    "raid1\n",
		array + "raid_disks":               "2\n",
		array + "degraded":                 "0\n",
	},
	"nic": {
		"proc/net/route":                    "Iface\tDestination\neth7\t00000000\n",
		uplink + "device/driver":            "-> ../../../../bus/pci/drivers/ice",
		uplink + "flags":                    "0x1003\n",
		uplink + "carrier":                  "1\n",
		uplink + "speed":                    "25000\n",
		uplink + "carrier_down_count":       "0\n",
		uplink + "statistics/rx_crc_errors": "0\n",
	},
	"cpu": {
		"sys/devices/system/cpu/online":                                               "0-3\n",
		"sys/devices/system/cpu/present":                                              "0-3\n",
		"sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_total_time_ms": "0\n",
		"sys/devices/system/clocksource/clocksource0/current_clocksource":             "tsc\n",
	},
	"numa": {
		"sys/devices/system/cpu/online":         "0-3\n",
		"sys/devices/system/cpu/present":        "0-3\n",
		"sys/devices/system/node/node0/cpulist": "0-3\n",
		"sys/devices/system/node/node0/meminfo": "Node 0 MemTotal: 16000000 kB\n",
	},
	"bond": {
		"sys/class/net/bonding_masters":                     "bond0\n",
		bondDir + "flags":                                   "0x1403\n",
		bondDir + "bonding/slaves":                          "eth0\n",
		bondDir + "bonding/mode":                            "802.3ad 4\n",
		bondDir + "bonding/miimon":                          "100\n",
		bondDir + "bonding/mii_status":                      "up\n",
		bondDir + "bonding/ad_aggregator":                   "1\n",
		member + "carrier":                                  "1\n",
		member + "speed":                                    "25000\n",
		member + "statistics/rx_crc_errors":                 "0\n",
		member + "bonding_slave/mii_status":                 "up\n",
		member + "bonding_slave/link_failure_count":         "0\n",
		member + "bonding_slave/ad_aggregator_id":           "1\n",
		member + "bonding_slave/ad_actor_oper_port_state":   "61\n",
		member + "bonding_slave/ad_partner_oper_port_state": "61\n",
	},
}
