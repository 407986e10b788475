package gpu

import (
	"fmt"
	"path"
	"strings"

	"nodefit.io/nodefit/probes/host"
)

// A slot is where a GPU sits in the machine, which decides how fast its copies can be. A virtual
// machine may show little of it.
type slot struct {
	// path has the PCI root and the bridges that lead to the GPU.
	path []string
	// port is the best that the port above the GPU can do, such as "x16 32.0 GT/s PCIe". It is not
	// what the link does now, since a link that has come up narrow is a fault to find.
	port string
	// numaNode is nil if the machine has only one. It is -1 if it is unknown, and the child then
	// finds that it cannot put memory there.
	numaNode *int
}

func readSlot(h *host.Host, address string) (s slot) {
	dir, err := h.Resolve("/sys/bus/pci/devices/" + address)
	if err != nil {
		return s
	}
	above := path.Dir(dir)
	if bridges, ok := strings.CutPrefix(above, "/sys/devices/"); ok {
		s.path = strings.Split(bridges, "/")
	}
	if width, err := h.Uint(above + "/max_link_width"); err == nil {
		speed, _ := h.Text(above + "/max_link_speed")
		s.port = fmt.Sprintf("x%d %s", width, speed)
	}
	if nodes, _ := h.Numbered("/sys/devices/system/node", "node"); len(nodes) > 1 {
		s.numaNode = new(-1)
		if node, err := h.Uint(dir + "/numa_node"); err == nil {
			s.numaNode = new(int(node))
		}
	}
	return s
}

// distanceTo counts the roots and bridges that only one of two slots has above it.
func (s slot) distanceTo(other slot) int {
	shared := 0
	for shared < min(len(s.path), len(other.path)) && s.path[shared] == other.path[shared] {
		shared++
	}
	return len(s.path) + len(other.path) - 2*shared
}

func (s slot) sharesNUMANode(other slot) bool {
	return s.numaNode == nil || other.numaNode == nil || *s.numaNode == *other.numaNode
}
