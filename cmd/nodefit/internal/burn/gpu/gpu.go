// Package gpu is the "gpu" test of "nodefit burn". Children, each a run of nodefit-cuda, put the
// GPUs to work and print what they measure. This package starts them, and judges.
//
//	choose the GPUs ──▶ load ──▶ load again ──▶ copies ──▶ copies again ──▶ judge
//	                          (the slow ones)            (the slow ones)
//
// Terms:
//
//	load    memory patterns and matrix products. All GPUs at once, each in a child of its own
//	copies  to and from the host and between GPUs. One at a time, since they share links
//	task    one kind of work for one GPU, or for a pair
//	speed   the rate at which a task was done
//	gap     a speed that is well below those that should equal it
//	SM      a streaming multiprocessor, which is one of a GPU's cores
package gpu

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"nodefit.io/nodefit/internal/cudatask"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/samples"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/probes/host"
)

// Name is the test's name.
const Name = "gpu"

const (
	// These parts of the duration go to the load, and to loading slow GPUs again. The rest is
	// left for the copies, which are a fixed amount of work.
	loadShare   = 0.6
	reloadShare = 0.2

	// defaultPatience allows for a driver that has to wake eight GPUs.
	defaultPatience = 90 * time.Second
	// maxOvertime is how far past its duration the test may run.
	maxOvertime = 5 * time.Minute
)

var errOvertime = errors.New("the test ran out of time")

// Options change how the test runs. The zero value has the defaults.
type Options struct {
	// Strict lets the test fail. Without it, what would fail only warns.
	Strict bool
	// MemoryBytes is how much of the host's memory the test may use. Zero is no limit.
	MemoryBytes uint64

	// Tests set these. ownRoot is this process's root folder, and patience is how long a child may be silent.
	ownRoot  string
	patience time.Duration
}

// Run tests the host's GPUs for about the given duration. It returns soon after ctx ends.
func (o Options) Run(ctx context.Context, h *host.Host, duration time.Duration) testreport.Test {
	ctx, cancel := context.WithTimeoutCause(ctx, duration+maxOvertime, errOvertime)
	defer cancel()

	m, findings := survey(ctx, h, o)
	if len(m.gpus) == 0 && len(findings) == 0 {
		return testreport.Test{Name: Name, Status: nodeapi.Absent}
	}
	results := measure(ctx, m, launcher{machine: m, patience: cmp.Or(o.patience, defaultPatience)}, duration)
	m = m.withModels(results)
	speeds := speedsOf(m, results)

	test := testreport.Test{Name: Name, Status: nodeapi.OK, Figures: figuresOf(m, speeds, !o.Strict)}
	for _, f := range slices.Concat(judgeResults(m, results), judgeSpeeds(m, speeds), findings) {
		if f.Severity == testreport.Fail && !o.Strict {
			f.Severity = testreport.Warn
		}
		test.Add(f)
	}
	return test
}

// measure does every task, and those that came out slow a second time.
func measure(ctx context.Context, m machine, l launcher, duration time.Duration) []result {
	share := func(part float64) time.Duration { return time.Duration(part * float64(duration)) }

	load := runPerGPU(ctx, l, loadTasks(m.addresses()), share(loadShare))
	load = append(load, runPerGPU(ctx, l, slowTasks(speedsOf(m, load)), share(reloadShare))...)

	// A GPU with bad memory would make its links and its peers look bad too.
	sound := slices.DeleteFunc(m.addresses(), func(address string) bool {
		return slices.ContainsFunc(load, func(r result) bool { return r.task.GPU == address && !r.passed() })
	})
	copies := l.runAll(ctx, copyTasks(sound), 0)
	copies = append(copies, l.runAll(ctx, slowTasks(speedsOf(m, copies)), 0)...)
	return append(load, copies...)
}

func loadTasks(gpus []string) (tasks []cudatask.Task) {
	for _, address := range gpus {
		for _, kind := range []cudatask.Kind{cudatask.Memory, cudatask.FMA, cudatask.Tensor} {
			tasks = append(tasks, cudatask.Task{Kind: kind, GPU: address})
		}
	}
	return tasks
}

func copyTasks(gpus []string) []cudatask.Task {
	var withHost, withPeers []cudatask.Task
	for _, address := range gpus {
		withHost = append(withHost, cudatask.Task{Kind: cudatask.FromHost, GPU: address}, cudatask.Task{Kind: cudatask.ToHost, GPU: address})
		for _, peer := range gpus {
			if peer != address {
				withPeers = append(withPeers, cudatask.Task{Kind: cudatask.ToPeer, GPU: address, Peer: peer})
			}
		}
	}
	return append(withHost, withPeers...)
}

// runPerGPU gives each GPU a child, so that one which hangs or crashes does not stop the others.
func runPerGPU(ctx context.Context, l launcher, tasks []cudatask.Task, duration time.Duration) []result {
	groups := samples.GroupBy(tasks, func(t cudatask.Task) string { return t.GPU })
	results := make([][]result, len(groups))
	var children sync.WaitGroup
	for i, group := range groups {
		children.Go(func() { results[i] = l.runAll(ctx, group, duration) })
	}
	children.Wait()
	return slices.Concat(results...)
}
