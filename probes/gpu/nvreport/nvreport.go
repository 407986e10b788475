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
	Lost         bool   `json:"lost,omitempty"`
	// Errors names the queries that failed although they are supported.
	Errors []string `json:"errors,omitempty"`

	MemoryBytes uint64 `json:"memoryBytes,omitempty"`
	// ComputeCapability 9.0 is 90.
	ComputeCapability int   `json:"computeCapability,omitempty"`
	MIG               *bool `json:"mig,omitempty"`

	Recovery *Action `json:"recovery,omitempty"`
	ECC      *ECC    `json:"ecc,omitempty"`
	Rows     *Rows   `json:"rows,omitempty"`
	Pages    *Pages  `json:"pages,omitempty"`
	// SRAMWorn says that on-chip memory has passed NVIDIA's threshold of errors.
	SRAMWorn bool `json:"sramWorn,omitempty"`
	// RepairPending says that a spare memory channel or processor cluster awaits a reset.
	RepairPending bool `json:"repairPending,omitempty"`

	// Links says of each NVLink, by number, whether it is up.
	Links  []bool  `json:"links,omitempty"`
	Fabric *Fabric `json:"fabric,omitempty"`

	ThermalSlowdown bool `json:"thermalSlowdown,omitempty"`
	PowerBrake      bool `json:"powerBrake,omitempty"`
	Celsius         *int `json:"celsius,omitempty"`
	Milliwatts      *int `json:"milliwatts,omitempty"`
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
	// Error says why registration failed.
	Error string `json:"error,omitempty"`
	// Faults make the fabric unusable; Limits make it slower or less safe.
	Faults []string `json:"faults,omitempty"`
	Limits []string `json:"limits,omitempty"`
}
