package gpu

import (
	"strconv"

	"nodefit.io/nodefit/internal/cudatask"
	"nodefit.io/nodefit/internal/testreport"
)

// A unit is how a rate is shown.
type unit struct {
	name string
	size float64
}

var (
	gigabytes = unit{"GB/s", 1e9}
	teraflops = unit{"TFLOP/s", 1e12}
)

// of converts a rate, and rounds it to four digits.
func (u unit) of(rate float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(rate/u.size, 'g', 4, 64), 64) // it parses what it wrote
	return rounded
}

func (u unit) format(rate float64) string {
	return strconv.FormatFloat(u.of(rate), 'f', -1, 64) + " " + u.name
}

// A limit says how a speed is judged against the usual one: below each fraction it warns, or fails.
type limit struct {
	reason               testreport.Reason
	warnBelow, failBelow float64
}

var (
	// Sound GPUs of one model differ by up to a tenth at their power limit.
	partLimit = limit{testreport.SlowPart, 0.85, 0.7}
	// A link that has lost half of its lanes, or one generation, has a little over half of its speed.
	linkLimit = limit{testreport.SlowLink, 0.7, 0.6}
)

// kinds describes each kind of task.
var kinds = map[cudatask.Kind]struct {
	figure string
	// work is the subject of a message.
	work  string
	unit  unit
	limit limit
}{
	cudatask.Memory:   {"gpu-memory-bandwidth", "memory patterns", gigabytes, partLimit},
	cudatask.FMA:      {"gpu-fp32-rate", "FP32 matrix products", teraflops, partLimit},
	cudatask.Tensor:   {"gpu-tensor-rate", "tensor-core matrix products", teraflops, partLimit},
	cudatask.FromHost: {"gpu-copy-from-host", "copies from the host", gigabytes, linkLimit},
	cudatask.ToHost:   {"gpu-copy-to-host", "copies to the host", gigabytes, linkLimit},
	cudatask.ToPeer:   {"gpu-copy-to-peer", "copies to other GPUs", gigabytes, linkLimit},
}

// describe names a task's work in a message.
func describe(t cudatask.Task) string {
	if t.Peer != "" {
		return "copies from " + t.GPU + " to " + t.Peer
	}
	return kinds[t.Kind].work
}
