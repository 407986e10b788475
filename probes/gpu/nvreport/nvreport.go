// Package nvreport defines the JSON that nodefit-nvml prints. Captures store
// it, so a field may be added but never changed.
//
// A fact that the GPU or its driver does not support is left out.
package nvreport

// A Report is what NVML said in one session.
type Report struct {
	// Failure is set if the session could not start.
	Failure *Failure `json:"failure,omitempty"`
	// CUDA is the newest version that the driver supports: 12.8 is 12080.
	CUDA int   `json:"cuda,omitempty"`
	GPUs []GPU `json:"gpus,omitempty"`
}

// A Failure says why NVML did not start.
type Failure struct {
	Cause Cause  `json:"cause"`
	Text  string `json:"text"`
}

// A Cause says whose fault a Failure is.
type Cause string

const (
	Unloadable Cause = "unloadable" // the library does not load into this process
	Denied     Cause = "denied"     // this process may not use the driver
	Mismatch   Cause = "mismatch"   // the library and the kernel module differ in version
	NotReady   Cause = "not-ready"  // the driver refused the session
)

// A GPU is one device that NVML could identify.
type GPU struct {
	// Address is in the kernel's form: "0000:3b:00.0".
	Address string `json:"address"`
	UUID    string `json:"uuid,omitempty"`
	Name    string `json:"name,omitempty"`
	// Serial is the one on the board's label. SerialFailed tells a query that failed from a GPU that has none.
	SerialFailed bool   `json:"serialFailed,omitempty"`
	Serial       string `json:"serial,omitempty"`
	VBIOS        string `json:"vbios,omitempty"`
	// DeviceID is the PCI one. Cards of different sizes may share a Name.
	DeviceID uint32 `json:"deviceID,omitempty"`
	Lost     bool   `json:"lost,omitempty"`
	// Errors names the queries that failed although they are supported.
	Errors []string `json:"errors,omitempty"`

	MemoryBytes uint64 `json:"memoryBytes,omitempty"`
	// ComputeCapability 9.0 is 90.
	ComputeCapability int   `json:"computeCapability,omitempty"`
	MIG               *bool `json:"mig,omitempty"`

	ECCOn *bool `json:"eccOn,omitempty"`
	// LimitMilliwatts is the power limit that is in force.
	LimitMilliwatts int  `json:"limitMilliwatts,omitempty"`
	PCIe            PCIe `json:"pcie,omitzero"`

	Recovery *Action `json:"recovery,omitempty"`
	ECC      *ECC    `json:"ecc,omitempty"`
	Rows     *Rows   `json:"rows,omitempty"`
	Pages    *Pages  `json:"pages,omitempty"`
	// SRAMWorn says that on-chip memory has passed NVIDIA's threshold of errors.
	SRAMWorn bool `json:"sramWorn,omitempty"`
	// Unrepairable says that some memory is bad, and that no spare can take its place.
	Unrepairable bool `json:"unrepairable,omitempty"`
	// RepairPending says that a spare memory channel or processor cluster awaits a reset.
	RepairPending bool `json:"repairPending,omitempty"`

	// Links says of each NVLink, by number, whether it is up.
	Links []bool `json:"links,omitempty"`
	// LinkErrors has an entry for each link that has counted any.
	LinkErrors []LinkErrors `json:"linkErrors,omitempty"`
	Fabric     *Fabric      `json:"fabric,omitempty"`

	ThermalSlowdown bool `json:"thermalSlowdown,omitempty"`
	PowerBrake      bool `json:"powerBrake,omitempty"`
	// HardwareSlowdown says that the clocks are cut to half or less, for any cause.
	HardwareSlowdown bool `json:"hardwareSlowdown,omitempty"`
	// MildSlowdown says that ThermalSlowdown is only the driver's, which lowers the clocks in small steps.
	MildSlowdown bool `json:"mildSlowdown,omitempty"`
	// SlowedSeconds is how long heat and the power brake have slowed the GPU since the driver initialised it.
	SlowedSeconds *uint64 `json:"slowedSeconds,omitempty"`
	Celsius       *int    `json:"celsius,omitempty"`
	Milliwatts    *int    `json:"milliwatts,omitempty"`

	// Workload is read only on request.
	Workload Workload `json:"workload,omitzero"`
}

// A Workload is what is using a GPU.
type Workload struct {
	// Processes counts those that compute, and not those that only draw.
	Processes   int    `json:"processes,omitempty"`
	MemoryBytes uint64 `json:"memoryBytes,omitempty"`
}

// PCIe describes a GPU's link to the host.
type PCIe struct {
	// Lanes is the link's width. While the link is slowed to save power, it is the width that both ends allow.
	Lanes int `json:"lanes,omitempty"`
	// Generation is the highest that both ends allow.
	Generation int `json:"generation,omitempty"`
	// Replays counts the packets that had to be sent again.
	Replays uint64 `json:"replays,omitempty"`
}

// LinkErrors counts one NVLink's errors since the driver initialised the GPU.
type LinkErrors struct {
	Link       int    `json:"link"`
	Recoveries uint64 `json:"recoveries,omitempty"`
	// GPUs before Blackwell have these two.
	Replays uint64 `json:"replays,omitempty"`
	CRC     uint64 `json:"crc,omitempty"`
	// BitErrorRate is the share of bits that are still wrong after correction. Later GPUs have it.
	BitErrorRate float64 `json:"bitErrorRate,omitempty"`
}

// An Action is what the driver says will mend a GPU, by the driver's own
// number, which Xid 154 also uses.
type Action uint32

const (
	NoAction Action = iota
	Reset
	Reboot
	DrainPeers
	DrainAndReset
	RecoverIMEX
	BusReset
	SystemReboot
)

// ECC counts memory errors since the driver last initialised the GPU.
type ECC struct {
	Corrected   uint64 `json:"corrected"`
	Uncorrected uint64 `json:"uncorrected"`
}

// Rows describes row remapping, which Ampere and later GPUs have.
type Rows struct {
	Corrected   int  `json:"corrected"`
	Uncorrected int  `json:"uncorrected"`
	Pending     bool `json:"pending,omitempty"`
	Failed      bool `json:"failed,omitempty"`
	// FullBanks counts the banks of memory that have no spare row left.
	FullBanks int `json:"fullBanks,omitempty"`
}

// Pages describes page retirement, which earlier GPUs have.
type Pages struct {
	Retired int  `json:"retired"`
	Pending bool `json:"pending,omitempty"`
}

// Fabric describes a GPU's place in an NVSwitch fabric.
type Fabric struct {
	// Registered says that Fabric Manager has finished with the GPU.
	Registered bool `json:"registered"`
	// LeftOut says that the driver has not tried to join the GPU to the fabric, as for one that it calls degraded.
	LeftOut bool `json:"leftOut,omitempty"`
	// Error says why registration failed.
	Error string `json:"error,omitempty"`
	// Faults make the fabric unusable; Limits make it slower or less safe.
	Faults []string `json:"faults,omitempty"`
	Limits []string `json:"limits,omitempty"`
}
