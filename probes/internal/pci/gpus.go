package pci

// The vendors of GPUs.
const (
	VendorNVIDIA = 0x10de
	VendorAMD    = 0x1002
	VendorIntel  = 0x8086
)

// The classes that a GPU may have, without the interface byte.
const (
	ClassVGA         = 0x0300
	Class3D          = 0x0302
	ClassDisplay     = 0x0380
	ClassAccelerator = 0x1200
)
