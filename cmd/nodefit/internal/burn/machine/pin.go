package machine

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"
)

// maxCPUs is the most that a kernel can be built for.
const maxCPUs = 8192

// A Runner calls job(i) on cpus[i] for every i, up to atOnce at a time, and waits for them.
// It starts no more of them once ctx has ended, and then returns the cause.
type Runner func(ctx context.Context, cpus []CPU, atOnce int, job func(i int)) error

// RunPinned is the Runner that really uses those CPUs.
func RunPinned(ctx context.Context, cpus []CPU, atOnce int, job func(i int)) error {
	// If Go had to take turns among the jobs, their CPUs would idle. The spare ones are for the
	// probes and for signals.
	if needed := atOnce + 2; runtime.GOMAXPROCS(0) < needed {
		runtime.GOMAXPROCS(needed)
	}
	var jobs errgroup.Group
	jobs.SetLimit(atOnce)
	for i, cpu := range cpus {
		if ctx.Err() != nil {
			break
		}
		jobs.Go(func() error { return runOn(cpu, func() { job(i) }) })
	}
	if err := jobs.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// runOn hands its thread back afterwards. Ending the thread would be simpler, but would kill any
// child process that a probe had started from it.
func runOn(cpu CPU, job func()) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, only, after := unix.NewCPUSet(maxCPUs), unix.NewCPUSet(maxCPUs), unix.NewCPUSet(maxCPUs)
	only.Set(cpu.ID)
	err := unix.SchedGetaffinityDynamic(0, before)
	if err == nil {
		err = unix.SchedSetaffinityDynamic(0, only)
	}
	if err != nil {
		return fmt.Errorf("cannot run on %s: %w", cpu.Name(), err)
	}
	job()
	if unix.SchedGetaffinityDynamic(0, after) != nil || !slices.Equal(after, only) {
		return fmt.Errorf("the test was moved off %s: its cpuset changed, or the CPU went offline", cpu.Name())
	}
	if err := unix.SchedSetaffinityDynamic(0, before); err != nil {
		return fmt.Errorf("cannot leave %s: %w", cpu.Name(), err)
	}
	return nil
}

// affinity returns the CPUs that the process may run on. The kernel has already left out those
// that are offline, or outside its cpuset.
func affinity() (cpuset.CPUSet, error) {
	mask := unix.NewCPUSet(maxCPUs)
	if err := unix.SchedGetaffinityDynamic(0, mask); err != nil {
		return cpuset.New(), fmt.Errorf("cannot tell which CPUs this process may use: %w", err)
	}
	var ids []int
	for id := range maxCPUs {
		if mask.IsSet(id) {
			ids = append(ids, id)
		}
	}
	return cpuset.New(ids...), nil
}
