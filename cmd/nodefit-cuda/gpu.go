//go:build cgo

package main

import (
	_ "embed"
	"strings"
	"unsafe"

	"nodefit.io/nodefit/internal/cudatask"
)

var (
	//go:embed ptx/memory.ptx
	memoryPTX string
	//go:embed ptx/fma.ptx
	fmaPTX string
	//go:embed ptx/tensor.ptx
	tensorPTX string
)

const (
	// tensorCapability is the target of tensor.ptx.
	tensorCapability = 75

	// Every GPU can hold 1,024 threads on each SM at once.
	groupsPerSM     = 4
	threadsPerGroup = 256
	threadsPerWarp  = 32

	// maxOwnBytes is more than a context takes for itself. Any more in use is someone else's.
	maxOwnBytes = 1536 << 20
)

// A gpu is a device that is ready for work.
type gpu struct {
	*context
	properties
	device     device
	address    string
	totalBytes uint64

	fillKernel, checkKernel kernel
	tally                   buffer
}

func openGPU(address string) (g *gpu, err error) {
	g = &gpu{address: address}
	if g.device, err = findDevice(address); err != nil {
		return nil, err
	}
	if g.properties, err = g.device.properties(); err != nil {
		return nil, err
	}
	if g.integrated {
		return nil, cudatask.Failf("the GPU has no memory of its own, so the test would fill the host's")
	}
	if strings.Contains(g.name, " MIG ") {
		return nil, cudatask.Failf("the GPU is in MIG mode")
	}
	if g.context, err = g.device.newContext(); err != nil {
		return nil, err
	}
	free, total, err := g.memory()
	if err != nil {
		return nil, err
	}
	if free+maxOwnBytes < total {
		return nil, cudatask.Failf("the GPU is in use: %d MiB of its memory is taken", (total-free)>>20)
	}
	kernels, err := g.compile(memoryPTX, "fill", "check")
	if err != nil {
		return nil, err
	}
	g.totalBytes, g.fillKernel, g.checkKernel = total, kernels[0], kernels[1]
	g.tally, err = g.allocate(uint64(unsafe.Sizeof(tally{})))
	return g, err
}

// run queues a kernel on all of the GPU's SMs.
func (g *gpu) run(k kernel, arguments ...uint64) error {
	return g.launch(k, g.sms*groupsPerSM, threadsPerGroup, arguments...)
}

// warps is how many warps run starts.
func (g *gpu) warps() int { return g.sms * groupsPerSM * threadsPerGroup / threadsPerWarp }
