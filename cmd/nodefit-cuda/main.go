//go:build cgo

// Command nodefit-cuda puts NVIDIA GPUs to work for "nodefit burn", and prints what it measures.
// It is a child so that a hang or crash in the driver ends with it. It needs only the driver's
// libraries, which compile the kernels in the folder ptx.
//
//	nodefit-cuda REQUEST
//
// Package cudatask describes the request and the output. It exits 0 even after a Failed event.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"

	"nodefit.io/nodefit/internal/cudatask"
)

const (
	usage     = "usage: nodefit-cuda REQUEST\n\"nodefit burn --test gpu\" runs this program for you."
	exitUsage = 64
)

func main() {
	var request cudatask.Request
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &request) != nil {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(exitUsage)
	}
	// CUDA's current context, the NUMA policy and the view of /dev all belong to one thread.
	runtime.LockOSThread()
	s := session{request: request, out: json.NewEncoder(os.Stdout), gpus: map[string]*gpu{}}
	if err := s.run(); err != nil {
		s.emit(cudatask.Event{Failed: asFailure(err)})
	}
}
