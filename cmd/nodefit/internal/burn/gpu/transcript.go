package gpu

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"nodefit.io/nodefit/internal/cudatask"
)

const (
	maxLine = 16 << 10
	// maxRates is how many of a task's latest rates are kept. By then the GPU is warm.
	maxRates = 64
)

// A result is what came of one task.
type result struct {
	task cudatask.Task
	// device is the task's GPU, if the child got as far as opening it.
	device cudatask.Device
	// route is set once the work has started.
	route *cudatask.Route
	rates []float64
	wrong cudatask.Wrong
	// stop is set if the task did not end.
	stop *stop
}

// A stop says why a task did not end.
type stop struct {
	cudatask.Failure
	hung bool
}

func (r result) passed() bool { return r.stop == nil && r.wrong.Count == 0 }

// involved lists the GPUs that may be the cause of what went wrong, the likelier first.
func (r result) involved() []string {
	switch {
	case r.stop != nil && r.stop.GPU != "":
		return []string{r.stop.GPU}
	case r.task.Peer != "":
		return []string{r.task.GPU, r.task.Peer}
	}
	return []string{r.task.GPU}
}

// A transcript reads a child's output as it arrives, so that what came before a hang or a crash
// is kept. Its size does not grow with the output.
type transcript struct {
	// onEvent is called for each good line, and onError for one that cannot be understood.
	onEvent func()
	onError func(error)

	mu      sync.Mutex
	partial []byte // a line that has not ended yet
	all     []result
	done    int // how many tasks are done, and so the index of the one in hand
	devices map[string]cudatask.Device
	broken  bool
}

func newTranscript(tasks []cudatask.Task, onEvent func(), onError func(error)) *transcript {
	t := &transcript{onEvent: onEvent, onError: onError, devices: map[string]cudatask.Device{}}
	for _, task := range tasks {
		t.all = append(t.all, result{task: task})
	}
	return t
}

// Write implements [io.Writer], and never fails.
func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for piece := range bytes.Lines(data) {
		if t.broken {
			break
		}
		t.partial = append(t.partial, piece...)
		if !bytes.HasSuffix(piece, []byte("\n")) && len(t.partial) <= maxLine {
			continue
		}
		var event cudatask.Event
		if len(t.partial) > maxLine || json.Unmarshal(t.partial, &event) != nil || !t.record(event) {
			t.broken = true
			t.onError(fmt.Errorf("%s printed %.80q, which makes no sense here", childName, t.partial))
			break
		}
		t.partial = t.partial[:0]
		t.onEvent()
	}
	return len(data), nil
}

// record reports whether the event can come at this point.
func (t *transcript) record(e cudatask.Event) bool {
	if e.Task != t.done || t.done == len(t.all) || t.all[t.done].stop != nil {
		return false
	}
	r := &t.all[t.done]
	ofTask := func(address string) bool { return address == r.task.GPU || address == r.task.Peer }
	switch {
	case e.Opened != nil && ofTask(e.Opened.Address):
		t.devices[e.Opened.Address] = *e.Opened
	case e.Started != nil:
		r.route = e.Started
	case e.Measured != nil && r.route != nil:
		r.rates = append(r.rates[max(0, len(r.rates)-maxRates+1):], e.Measured.Rate)
		if e.Measured.Wrong.Count > 0 {
			r.wrong = e.Measured.Wrong
		}
	case e.Failed != nil && (e.Failed.GPU == "" || ofTask(e.Failed.GPU)):
		r.stop = &stop{Failure: *e.Failed}
	case e.Done:
		t.done++
	default:
		return false
	}
	return true
}

// results returns those of the tasks that were done, and of the next one if there is one. That
// gets the given stop, unless the child gave a reason itself.
func (t *transcript) results(otherwise stop) []result {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.done < len(t.all) && t.all[t.done].stop == nil {
		t.all[t.done].stop = &otherwise
	}
	results := slices.Clone(t.all[:min(t.done+1, len(t.all))])
	for i, r := range results {
		results[i].device = t.devices[r.task.GPU]
	}
	return results
}
