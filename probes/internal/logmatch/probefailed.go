package logmatch

import (
	"cmp"

	"nodefit.io/nodefit/probes/internal/pci"
)

// The first form is that of kernels before 6.9. Error 517 only asks for another try later.
var probeFailed = Containing(" failed with error -", `(?:([\w-]+): probe of (`+pci.AddressExpr+`)|`+
	`([\w-]+) (`+pci.AddressExpr+`): probe with driver [\w-]+) failed with error -(\d+)$`)

// ProbeFailed recognises the record in which the kernel says that a driver could not start a PCI device.
func ProbeFailed(text string) (driver, address string, ok bool) {
	m := probeFailed.Groups(text)
	if m == nil || m[5] == "517" {
		return "", "", false
	}
	return cmp.Or(m[1], m[3]), cmp.Or(m[2], m[4]), true
}
