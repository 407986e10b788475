//go:build cgo

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"nodefit.io/nodefit/internal/cudatask"
	"nodefit.io/nodefit/probes/gpu/nvdev"
)

// uvmNode is a device node that CUDA needs and NVML does not.
const uvmNode = "nvidia-uvm"

// A session does the tasks of one request.
type session struct {
	request cudatask.Request
	out     *json.Encoder
	gpus    map[string]*gpu

	// task is the index of the task in hand, and deadline is when its share of the time ends.
	task     int
	deadline time.Time
}

func (s *session) run() error {
	end := time.Now().Add(s.request.Duration)
	if err := s.startDriver(); err != nil {
		return err
	}
	for i, task := range s.request.Tasks {
		s.task = i
		s.deadline = time.Now().Add(time.Until(end) / time.Duration(len(s.request.Tasks)-i))
		if err := s.do(task); err != nil {
			return err
		}
		s.emit(cudatask.Event{Done: true})
	}
	return nil
}

func (s *session) startDriver() error {
	if err := loadDriver(s.request.Library, s.request.Compilers); err != nil {
		return err
	}
	hidden := nvdev.Show(s.request.DeviceDir, uvmNode)
	err := initDriver()
	if err == nil {
		return nil
	}
	// CUDA's codes for these two causes say nothing of them.
	if hidden != nil {
		return fmt.Errorf("%w; %w", err, hidden)
	}
	if _, missing := os.Stat("/dev/" + uvmNode); missing != nil {
		return fmt.Errorf("%w; /dev/%s is missing", err, uvmNode)
	}
	return err
}

func (s *session) do(task cudatask.Task) error {
	g, err := s.open(task.GPU)
	if err != nil {
		return err
	}
	switch task.Kind {
	case cudatask.Memory:
		return s.testMemory(g)
	case cudatask.FMA:
		return s.testProducts(g, fmaPTX)
	case cudatask.Tensor:
		if g.capability < tensorCapability {
			return nil
		}
		return s.testProducts(g, tensorPTX)
	case cudatask.FromHost:
		return s.testHostCopies(g, g.copyFromHost)
	case cudatask.ToHost:
		return s.testHostCopies(g, g.copyToHost)
	case cudatask.ToPeer:
		peer, err := s.open(task.Peer)
		if err != nil {
			return err
		}
		return s.testPeerCopies(g, peer)
	}
	return cudatask.Failf("there is no task %q", task.Kind)
}

// open opens a GPU the first time that it is needed.
func (s *session) open(address string) (*gpu, error) {
	if g := s.gpus[address]; g != nil {
		return g, nil
	}
	g, err := openGPU(address)
	if err != nil {
		failure := asFailure(err)
		failure.GPU = address
		return nil, failure
	}
	s.gpus[address] = g
	s.emit(cudatask.Event{Opened: &cudatask.Device{Address: address, Name: g.name, MemoryBytes: g.totalBytes, SMs: g.sms, ECC: g.ecc}})
	return g, nil
}

// start says that the GPU is about to be given work. From here on, a hang is held against it.
func (s *session) start(route cudatask.Route) { s.emit(cudatask.Event{Started: &route}) }

// measure takes at least so many samples, and more while the task has time. It stops at a wrong result.
func (s *session) measure(least int, take func(n int) (cudatask.Sample, error)) error {
	for n := 0; n < least || time.Now().Before(s.deadline); n++ {
		sample, err := take(n)
		if err != nil {
			return err
		}
		s.emit(cudatask.Event{Measured: &sample})
		if sample.Wrong.Count > 0 {
			break
		}
	}
	return nil
}

func (s *session) emit(event cudatask.Event) {
	event.Task = s.task
	if err := s.out.Encode(event); err != nil {
		fmt.Fprintln(os.Stderr, "nodefit-cuda:", err)
		os.Exit(1)
	}
}

// asFailure keeps all of an error's text, and CUDA's code if there is one.
func asFailure(err error) *cudatask.Failure {
	var failure cudatask.Failure
	if inner, ok := errors.AsType[*cudatask.Failure](err); ok {
		failure = *inner
	}
	failure.Text = err.Error()
	return &failure
}
