package hosts

import (
	"fmt"
	"strings"
)

const virtualDir = "sys/devices/virtual"

func (b *builder) network() {
	b.interfaceAt(virtualDir, "lo", -1)
	for i := range b.Veths {
		b.interfaceAt(virtualDir, fmt.Sprintf("veth%07x", i), 10000)
	}
	if b.Virtual {
		for i := range b.NICs {
			name := fmt.Sprint("eth", i)
			b.interfaceAt(b.plug(0x1af4, 0x020000, 1, "virtio-pci")+fmt.Sprint("/virtio", i), name, -1)
			b.answer("firmware/"+name, `""`)
		}
		return
	}
	b.ethernet()
	b.infiniBand()
}

func (b *builder) interfaceAt(parent, name string, mbps int) (dir string) {
	dir = b.member(parent, "net", name)
	b.put(dir, "speed", mbps, "carrier", 1)
	if parent != virtualDir {
		b.put(dir, "carrier_up_count", 1, "operstate", "up", "statistics/rx_crc_errors", 0)
	}
	return dir
}

func (b *builder) ethernet() {
	const collectingAndDistributing = 0x3d
	var bonds []string
	for i := range b.NICs {
		name, device := fmt.Sprint("eth", i), b.plug(0x8086, 0x020000, 16, "ice")
		b.put(device, "sriov_totalvfs", 128, fmt.Sprint("ptp/ptp", i, "/clock_name"), "ice-clk")
		b.answer("firmware/"+name, `"4.60 0x8001e8b2 1.3682.0"`)
		dir := b.interfaceAt(device, name, b.NICGbps*1000)
		if i/2 == b.NICs/2 { // the odd one out
			continue
		}
		b.put(dir+"/bonding_slave", "mii_status", "up", "link_failure_count", 0, "ad_aggregator_id", 1,
			"ad_actor_oper_port_state", collectingAndDistributing, "ad_partner_oper_port_state", collectingAndDistributing)
		if i%2 == 0 {
			bonds = append(bonds, fmt.Sprint("bond", i/2))
			b.put(b.interfaceAt(virtualDir, bonds[i/2], b.NICGbps*2000), "flags", "0x1403",
				"bonding/mode", "802.3ad 4", "bonding/slaves", fmt.Sprintf("eth%d eth%d", i, i+1), "bonding/miimon", 100,
				"bonding/arp_interval", 0, "bonding/mii_status", "up", "bonding/min_links", 0, "bonding/ad_aggregator", 1)
		}
	}
	if len(bonds) > 0 {
		b.put("sys/class/net", "bonding_masters", strings.Join(bonds, " "))
	}
}

func (b *builder) infiniBand() {
	for i := range b.RDMAAdapters {
		dir := b.member(b.plug(0x15b3, 0x020700, 16, "mlx5_core"), "infiniband", fmt.Sprint("mlx5_", i))
		b.put(dir, "fw_ver", "28.43.2026", "hca_type", "MT4129")
		b.put(dir+"/ports/1", "state", "4: ACTIVE", "phys_state", "5: LinkUp", "rate", "400 Gb/sec (4X NDR)", "link_layer", "InfiniBand")
		for _, counter := range []string{
			"symbol_error", "link_downed", "link_error_recovery", "port_rcv_errors", "local_link_integrity_errors", "excessive_buffer_overrun_errors",
		} {
			b.put(dir+"/ports/1/counters", counter, 0)
		}
	}
}
