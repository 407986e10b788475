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
)

// healthy holds, for each probe, a healthy host on which every file can show a fault.
var healthy = map[string]probetest.Files{
	"kernel": {
		"proc/1/mountinfo":              "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n",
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
