package burn

import (
	"context"
	"time"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/cpu"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/disk"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/gpu"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/memory"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes/host"
)

// tests lists every test, in the order in which they run. Time that one leaves unused goes to
// those after it, so a test of something that many machines lack belongs at the top.
var tests = []test{
	{gpu.Name, testGPUs},
	{cpu.Name, testCPUs},
	{memory.Name, testMemory},
	{disk.Name, testDisks},
}

type test struct {
	name string
	// run returns soon after its context ends.
	run func(ctx context.Context, in input) testreport.Test
}

// input is what a test is given.
type input struct {
	Options
	// share is the test's part of the run's duration.
	share     time.Duration
	host      *host.Host
	machine   machine.Machine
	inventory nodeapi.PartList
}

func testGPUs(ctx context.Context, in input) testreport.Test {
	return gpu.Options{Strict: in.GPUStrict, MemoryBytes: uint64(max(1, in.machine.Limits.Memory))}.Run(ctx, in.host, in.share)
}

func testCPUs(ctx context.Context, in input) testreport.Test {
	return cpu.Run(ctx, in.machine, in.share)
}

func testMemory(ctx context.Context, in input) testreport.Test {
	return memory.Run(ctx, in.machine, in.MemorySize, in.share)
}

func testDisks(ctx context.Context, in input) testreport.Test {
	setup := disk.Setup{Dirs: in.DiskDirs, FileSize: in.DiskSize, Host: in.host, Inventory: in.inventory, Limits: in.machine.Limits}
	return disk.Run(ctx, setup, in.share)
}

// Names lists the tests.
func Names() []string {
	names := make([]string, len(tests))
	for i, t := range tests {
		names[i] = t.name
	}
	return names
}
