package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"nodefit.io/nodefit/internal/cudatask"
	"nodefit.io/nodefit/probes/host"
)

const (
	maxStderr      = 4 << 10
	visibleDevices = "CUDA_VISIBLE_DEVICES"
)

var errSilent = errors.New("the child is silent")

// A launcher runs children.
type launcher struct {
	machine machine
	// patience is how long a child may print nothing before it is taken to hang. One at work
	// prints many times a second.
	patience time.Duration
}

// runAll does the tasks in order. After one that does not end, a new child does those that need other GPUs.
func (l launcher) runAll(ctx context.Context, tasks []cudatask.Task, duration time.Duration) (all []result) {
	for len(tasks) > 0 {
		results := l.run(ctx, tasks, duration)
		all = append(all, results...)
		lost := results[len(results)-1].involved()
		tasks = slices.DeleteFunc(slices.Clone(tasks[len(results):]), func(t cudatask.Task) bool {
			return slices.Contains(lost, t.GPU) || slices.Contains(lost, t.Peer)
		})
	}
	return all
}

// run runs one child. It returns the results of the tasks that were done, and then of the one
// that was not, if there is one.
func (l launcher) run(ctx context.Context, tasks []cudatask.Task, duration time.Duration) []result {
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	watchdog := time.AfterFunc(l.patience, func() { kill(errSilent) })
	defer watchdog.Stop()
	out := newTranscript(tasks, func() { watchdog.Reset(l.patience) }, kill)

	request, _ := json.Marshal(l.request(tasks, duration)) // it holds nothing that JSON cannot
	exit, err := new(host.Child).Run(ctx, host.Command{
		Path:      l.machine.program,
		Args:      []string{childName, string(request)},
		Env:       l.environment(tasks),
		MaxStderr: maxStderr,
		Watcher:   out,
	})

	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errSilent):
		return out.results(stop{hung: true, Failure: cudatask.Failure{Text: fmt.Sprintf("no answer for %v", l.patience)}})
	case errors.Is(cause, context.Canceled):
		err = errors.New("the test was interrupted")
	case cause != nil:
		err = cause
	case err == nil:
		firstLine, _, _ := strings.Cut(string(exit.Stderr), "\n")
		err = errors.New(strings.TrimSuffix(childName+" ended early: "+exit.Status+": "+firstLine, ": "))
	}
	return out.results(stop{Failure: cudatask.Failure{Text: err.Error()}})
}

func (l launcher) request(tasks []cudatask.Task, duration time.Duration) cudatask.Request {
	nodes := map[string]int{}
	for _, g := range l.machine.gpus {
		if node := g.slot.numaNode; node != nil {
			nodes[g.address] = *node
		}
	}
	d := l.machine.driver
	return cudatask.Request{Library: d.CUDA, Compilers: d.Compilers, DeviceDir: d.DeviceDir, NUMANodes: nodes, Tasks: tasks, Duration: duration}
}

// environment hides the GPUs that the tasks do not need, which CUDA would otherwise open as it
// starts. It never shows one that the user has hidden.
func (l launcher) environment(tasks []cudatask.Task) []string {
	env := append(os.Environ(), "CUDA_CACHE_DISABLE=1") // or the driver keeps compiled kernels in the home folder
	var uuids []string
	for _, g := range l.machine.gpus {
		if slices.ContainsFunc(tasks, func(t cudatask.Task) bool { return involves(t, g.address) }) {
			uuids = append(uuids, g.nvml.UUID)
		}
	}
	if _, chosen := os.LookupEnv(visibleDevices); chosen || slices.Contains(uuids, "") {
		return env
	}
	return append(env, visibleDevices+"="+strings.Join(uuids, ","))
}
