// Package cudatask defines what "nodefit burn" asks of its child nodefit-cuda, and what the child
// answers. The two are released together, so this is not a public format.
//
// The child does its tasks in order. For each it prints these events, one JSON object a line:
//
//	Opened (for each GPU that is new to it) ──▶ Started ──▶ Measured, many times ──▶ Done
//
// It exits after a Failed event, which may come at any point. The child only measures. Its parent judges.
package cudatask

import (
	"fmt"
	"time"
)

// A Request is the child's one argument.
type Request struct {
	// Library is the path of libcuda, and Compilers are those of the libraries to load before it.
	Library   string   `json:"library"`
	Compilers []string `json:"compilers,omitempty"`
	// DeviceDir is the folder that has the driver's device nodes.
	DeviceDir string `json:"deviceDir,omitempty"`
	// NUMANodes has the node of each GPU for which that matters.
	NUMANodes map[string]int `json:"numaNodes,omitempty"`
	Tasks     []Task         `json:"tasks"`
	// Duration is shared out among the tasks. Each does a least amount of work, however long that takes.
	Duration time.Duration `json:"duration,omitempty"`
}

// A Task is one kind of work for one GPU, which is named by its PCI address.
type Task struct {
	Kind Kind   `json:"kind"`
	GPU  string `json:"gpu"`
	// Peer is the GPU that a ToPeer copy goes to.
	Peer string `json:"peer,omitempty"`
}

// A Kind is a kind of work.
type Kind string

const (
	Memory   Kind = "memory"    // patterns over most of the GPU's free memory
	FMA      Kind = "fma"       // matrix products on the ordinary cores
	Tensor   Kind = "tensor"    // matrix products on the tensor cores
	FromHost Kind = "from-host" // copies
	ToHost   Kind = "to-host"
	ToPeer   Kind = "to-peer"
)

// An Event is one line of the child's output. One field besides Task is set.
type Event struct {
	// Task is an index into the request's tasks.
	Task     int      `json:"task"`
	Opened   *Device  `json:"opened,omitempty"`
	Started  *Route   `json:"started,omitempty"`
	Measured *Sample  `json:"measured,omitempty"`
	Failed   *Failure `json:"failed,omitempty"`
	// Done comes with no samples if the hardware has no tensor cores, or no link to the peer.
	Done bool `json:"done,omitempty"`
}

// A Device is what CUDA says of a GPU.
type Device struct {
	Address     string `json:"address"`
	Name        string `json:"name"`
	MemoryBytes uint64 `json:"memoryBytes"`
	// SMs counts the streaming multiprocessors, which are a GPU's cores.
	SMs int  `json:"sms"`
	ECC bool `json:"ecc,omitempty"`
}

// A Route is the way that a copy takes. It is empty for other tasks.
type Route struct {
	// AnyNUMANode says that the host's buffer could not be put on the GPU's NUMA node.
	AnyNUMANode bool `json:"anyNUMANode,omitempty"`
	// NVLink says that two GPUs have atomic operations between them, which is taken as the sign of NVLink.
	NVLink bool `json:"nvlink,omitempty"`
	// Rank is CUDA's own grade for the speed between two GPUs.
	Rank int `json:"rank,omitempty"`
}

// A Sample is one timed and checked piece of work.
type Sample struct {
	// Rate is in bytes, or floating-point operations, a second.
	Rate  float64 `json:"rate"`
	Wrong Wrong   `json:"wrong,omitzero"`
}

// Wrong describes the results that were not as they should be. A task ends at its first such sample.
type Wrong struct {
	// Count is of 16-byte blocks of data, or of groups of four elements of a matrix.
	Count uint64 `json:"count"`
	// Bits has each bit that was wrong in some 32-bit word of data.
	Bits uint32 `json:"bits,omitempty"`
	// LowestSM and HighestSM span the SMs that got a wrong product.
	LowestSM  uint32 `json:"lowestSM,omitempty"`
	HighestSM uint32 `json:"highestSM,omitempty"`
}

// A Failure says why the child could not go on.
type Failure struct {
	// Code is CUDA's, or 0 if the error is not CUDA's.
	Code Code   `json:"code,omitempty"`
	Text string `json:"text"`
	// GPU is set if the failure came while that one was being opened.
	GPU string `json:"gpu,omitempty"`
}

func (f *Failure) Error() string { return f.Text }

// Failf returns a failure that is not CUDA's.
func Failf(format string, args ...any) *Failure { return &Failure{Text: fmt.Sprintf(format, args...)} }

// A Code is a CUresult.
type Code int

// The codes that nodefit tells apart.
const (
	OutOfMemory         Code = 2
	NoDevice            Code = 100
	InvalidDevice       Code = 101
	ECCUncorrectable    Code = 214
	NVLinkUncorrectable Code = 220
	Contained           Code = 226
)
