package logmatch

// nic is the start of a driver's message: its name, the bus address and perhaps the interface.
const nic = `[\w-]+ ([\w:.-]+)(?::? ([\w.@-]+))?: `

// Before Linux 6.8 the watchdog logs only the first timeout of a boot. The drivers log them all.
// Each pattern has two groups, for the address and the interface.
var transmitHangs = []Pattern{
	Containing("NETDEV WATCHDOG", `NETDEV WATCHDOG: ()(\S+) \(\S*\): transmit `),
	Containing("NETDEV WATCHDOG", nic+`NETDEV WATCHDOG: CPU: `),
	Containing("Unit Hang", nic+`Detected (?:Tx|Hardware) Unit Hang`),       // igb, ixgbe, e1000e
	Containing("TX timeout", nic+`TX timeout (?:detected|on queue: \d+, )`), // mlx5, bnxt, virtio
	WithPrefix("mlx4_en: ", `mlx4_en: ()([\w.@-]+): TX timeout on queue: \d+, `),
	Containing("tx_timeout", nic+`tx_timeout(?:: VSI_| recovery level)`),                    // i40e, ice
	Containing("Tx timeout", nic+`(?:Tx timeout$|Detected Tx timeout: Count)`),              // r8152, idpf
	Containing("tx hang", nic+`tx hang(?:$| \d+ detected on queue \d+, resetting adapter)`), // vmxnet3, ixgbe
	Containing("ransmit time", nic+`(?:transmit timed out, resetting|Transmit time ?out)$`), // tg3, ena
	Containing("Timeout on tx queue", nic+`Timeout on tx queue, \d+$`),                      // gve
	Containing("TX stuck", nic+`TX stuck with port_enabled=\d: resetting channels`),         // sfc
}

// TransmitHang recognises a record that says that a NIC has stopped sending. It returns the
// interface's name and the device's address, of which one may be empty.
func TransmitHang(text string) (name, address string, ok bool) {
	for _, pattern := range transmitHangs {
		if m := pattern.Groups(text); m != nil {
			return m[2], m[1], true
		}
	}
	return "", "", false
}
