package netdev

import (
	"fmt"
	"strings"

	"github.com/safchain/ethtool"

	"nodefit.io/nodefit/probes/host"
)

// Firmware returns the version of the adapter's firmware, or "" if its driver tells none.
func (l Link) Firmware() (string, error) {
	text, err := host.Ask(l.Host, "firmware/"+l.Name, func() (string, error) { return askFirmware(l.Name) })
	return firmwareVersion(text), err
}

func askFirmware(name string) (string, error) {
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return "", fmt.Errorf("ethtool %s: %w", name, err)
	}
	defer tool.Close()
	info, err := tool.DriverInfo(name)
	if err != nil {
		return "", fmt.Errorf("ethtool %s: %w", name, err)
	}
	return info.FwVersion, nil
}

// firmwareVersion drops the board ids and build numbers that follow the version, as in "28.39.1002 (MT_0000000838)".
func firmwareVersion(text string) string {
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" ,/", r) }) {
		if strings.ContainsAny(field, "0123456789") {
			return field
		}
	}
	return ""
}
