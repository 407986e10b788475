package testoutput

// cudaFault matches CUDA's words for the errors that come from the hardware: 214 (ECC),
// 220 (NVLink) and 226 (contained). Its other errors can come from software.
var cudaFault = compileOnUse(`uncorrectable (?:ECC|NVLink) error|over nvlink or a hardware error`)

// gpuKind is the kind of part that the agent's inventory gives a GPU.
const gpuKind = "gpu"

// allGPUs is the subject of what cannot be pinned on one GPU.
const allGPUs = "GPUs"
