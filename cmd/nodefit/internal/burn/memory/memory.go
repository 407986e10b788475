// Package memory writes patterns to memory from every CPU and verifies them, and then measures
// the bandwidth of each NUMA node.
package memory

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"nodefit.io/nodefit/cmd/nodefit/internal/burn/machine"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/pattern"
	"nodefit.io/nodefit/cmd/nodefit/internal/burn/size"
	"nodefit.io/nodefit/internal/nodeapi"
	"nodefit.io/nodefit/internal/testreport"
	"nodefit.io/nodefit/internal/words"
	"nodefit.io/nodefit/probes"
)

// Name is the test's name.
const Name = "memory"

// Run tests up to the wanted amount of memory. If that is zero, it takes half of what is free.
func Run(ctx context.Context, m machine.Machine, wanted size.Bytes, duration time.Duration) testreport.Test {
	return newTester(m).test(ctx, wanted, duration)
}

type tester struct {
	machine.Machine
	run  machine.Runner
	bind func(buffer []byte, node int) error
	// written is called between the writing and the verifying of each pattern.
	written func(*worker)
	// trial measures the bandwidth of some workers once.
	trial func(context.Context, []*worker) (gbPerSecond float64, err error)

	result  testreport.Test
	workers []*worker
	// unbound is set if memory may have come from another node than was meant.
	unbound bool
}

func newTester(m machine.Machine) *tester {
	t := &tester{
		Machine: m, run: machine.RunPinned, bind: bindToNode, written: func(*worker) {},
		result: testreport.Test{Name: Name, Status: nodeapi.OK},
	}
	t.trial = t.copyTogether
	return t
}

func (t *tester) test(ctx context.Context, wanted size.Bytes, duration time.Duration) testreport.Test {
	defer t.release()
	areas, err := plan(t.Machine, wanted)
	if err == nil {
		err = t.allocate(areas)
	}
	if err == nil {
		err = t.verify(ctx, duration*3/4)
	}
	if err == nil && !slices.ContainsFunc(t.workers, func(w *worker) bool { return w.fault != nil }) {
		err = t.measure(ctx, areas, duration/4)
		t.noteCoverage(areas)
	}
	t.noteFaults()
	if err != nil {
		t.result.Add(testreport.CouldNotTest.On(Name, "%v", err))
	}
	return t.result
}

func (t *tester) allocate(areas []area) error {
	var address uint64
	for i := range areas {
		a, copySize := &areas[i], areas[i].copySize()
		for _, cpu := range a.cpus {
			buffer, err := allocate(a.share)
			if err != nil {
				return err
			}
			t.workers = append(t.workers, &worker{cpu: cpu, area: a, buffer: buffer, address: address, copySize: copySize})
			address += uint64(a.share)
			if len(t.Nodes) == 1 {
				continue // there is no choice, and many containers may not call mbind
			}
			if err := t.bind(buffer, a.node.ID); err != nil && !t.unbound {
				t.unbound = true
				t.result.Add(testreport.CouldNotTest.On(a.node.Name(), "memory cannot be placed on a NUMA node, so no node is measured by itself: %v", err))
			}
		}
	}
	return nil
}

// release frees the pages from many threads first, since one would take seconds for a terabyte.
func (t *tester) release() {
	var freeing sync.WaitGroup
	for _, w := range t.workers {
		freeing.Go(func() { _ = unix.Madvise(w.buffer, unix.MADV_DONTNEED) })
	}
	freeing.Wait()
	for _, w := range t.workers {
		_ = unix.Munmap(w.buffer) // fails only for what was never mapped
	}
}

func cpusOf(workers []*worker) []machine.CPU {
	cpus := make([]machine.CPU, len(workers))
	for i, w := range workers {
		cpus[i] = w.cpu
	}
	return cpus
}

func (t *tester) verify(ctx context.Context, duration time.Duration) error {
	atOnce := t.Limits.AtOnce(len(t.workers))
	turns := (len(t.workers) + atOnce - 1) / atOnce
	return t.run(ctx, cpusOf(t.workers), atOnce, func(i int) {
		w := t.workers[i]
		w.fault = catchLostPage(func() error { return w.test(ctx, duration/time.Duration(turns), t.written) })
	})
}

// noteFaults reports each node's first fault.
func (t *tester) noteFaults() {
	noted := map[string]bool{}
	for _, w := range t.workers {
		subject := w.area.node.Name()
		if t.unbound {
			subject = Name
		}
		if w.fault != nil && !noted[subject] {
			noted[subject] = true
			reason := testreport.ErrorUnderLoad
			if _, isMismatch := errors.AsType[*pattern.Mismatch](w.fault); isMismatch {
				reason = testreport.DataCorrupted
			}
			t.result.Add(reason.On(subject, "on %s: %v", w.cpu.Name(), w.fault).About(nodeapi.Part{Kind: probes.PartDIMM}))
		}
	}
}

func (t *tester) noteCoverage(areas []area) {
	var tested, total size.Bytes
	var starved []string
	patterns := t.workers[0].verified
	for i, a := range areas {
		var used size.Bytes
		for _, w := range t.workers {
			if w.area == &areas[i] {
				used += size.Bytes(len(w.used))
				patterns = min(patterns, w.verified)
			}
		}
		if used <= machine.CacheSize(a.cpus) {
			starved = append(starved, a.node.Name())
		}
		tested += used
	}
	for _, n := range t.Nodes {
		total += n.Total
	}
	if len(starved) > 0 {
		t.result.Add(testreport.CouldNotTest.On(starved[0],
			"what was free and allowed on %s fits in the CPUs' caches, so the test may never have reached memory", words.Names(starved, false)))
	}
	t.result.Add(testreport.Covered.On(Name, "%s in %s of %s, from %s, on %d of %s",
		words.Count(patterns, "pattern"), tested, total, words.Count(len(t.workers), "CPU"), len(areas), words.Count(len(t.Nodes), "NUMA node")))
}
